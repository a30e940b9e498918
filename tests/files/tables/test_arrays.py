import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from difflms.errors import InputError
from difflms.files.tables import read_arrays

U = np.arange(24).reshape(4, 3, 2) * (1 + 2j)
D = np.where(U[:, :, 0].real == 2, np.nan, U[:, :, 0].real)


def save_hdf5(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            stored = np.rec.fromarrays([array.real, array.imag], names="real,imag") if name == "u" else array
            file.create_dataset(name, data=stored.T).attrs["MATLAB_class"] = "double"
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize(
    ("name", "save"),
    [("a.npz", lambda path, arrays: np.savez(path, **arrays)), ("a.mat", savemat), ("a.mat", save_hdf5)],
)
def test_arrays_come_back_as_they_were_saved(tmp_path, name, save):
    save(tmp_path / name, {"u": U, "d": D})
    u, d = read_arrays(tmp_path / name)
    assert_array_equal(u, U)
    assert_array_equal(d, D)


def test_a_last_axis_that_matlab_dropped_is_restored(tmp_path):
    savemat(tmp_path / "a.mat", {"u": U[:, :, 0], "d": D})
    assert read_arrays(tmp_path / "a.mat")[0].shape == (4, 3, 1)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"u": U}, "no array called 'd'; it holds u"),
        ({"u": U, "d": D.T}, r"got shapes \(4, 3, 2\) and \(3, 4\)"),
        ({"u": U, "d": D + np.inf}, r"d\[0, 0\] is infinite"),
        ({"u": U, "d": D.astype(str)}, "must hold numbers"),
        ({"u": U, "d": D.astype(object)}, "cannot be read as NumPy arrays"),
    ],
)
def test_wrong_or_pickled_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_arrays(tmp_path / "a.npz")
