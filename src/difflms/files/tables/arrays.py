"""Arrays stored by NumPy or MATLAB."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from difflms.errors import InputError
from difflms.files.tables.sources import File, reading, require_room, single_file
from difflms.problem.checks import Array, is_sparse


def read_arrays(path: str | Path) -> tuple[Array, Array]:
    """`u[T, N, M]` and `d[T, N]` from a .npz or .mat file, as float64 or complex128. NaN marks a missing sample."""
    file = single_file(Path(path))
    if file.suffix not in (".npz", ".mat"):
        raise InputError(f"{path}: expected a .npz or .mat file that holds u[T, N, M] and d[T, N]")
    variables = load_variables(file)
    u, d = (_samples(variables, name, path) for name in "ud")
    if u.ndim == 2 and u.shape == d.shape:  # MATLAB drops a last axis of length 1
        u = u[:, :, None]
    if u.ndim != 3 or u.shape[:2] != d.shape or not u.size:
        raise InputError(f"{path}: expected u[T, N, M] and d[T, N], none empty, got shapes {u.shape} and {d.shape}")
    return u, d


def _samples(variables: dict[str, Any], name: str, path: object) -> Array:
    array = variables.get(name, variables.get(name.upper()))
    if array is None:
        raise InputError(f"{path}: has no array called {name!r}; it holds {', '.join(variables) or 'nothing'}")
    array = array.toarray() if is_sparse(array) else np.asarray(array)
    if array.dtype.kind not in "biufc":
        raise InputError(f"{path}: {name} must hold numbers, but holds {array.dtype}")
    if (endless := np.isinf(array)).any():
        raise InputError(f"{path}: {name}{np.argwhere(endless)[0].tolist()} is infinite; write NaN if it is missing")
    return np.ascontiguousarray(array, complex if array.dtype.kind == "c" else float)


def load_variables(file: File) -> dict[str, Any]:
    """The named arrays of a .npz or .mat file. Nothing is unpickled."""
    stream = io.BytesIO(data := file.load())
    if file.suffix == ".npz":
        with reading(file.name, "NumPy arrays"):
            require_room(file.name, sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist()) // 2)
            return dict(np.load(io.BytesIO(data), allow_pickle=False))
    with reading(file.name, "a MATLAB file"):
        if data.startswith(b"MATLAB 7.3"):
            import h5py

            with h5py.File(stream) as stored:
                return {name: _from_hdf5(entry) for name, entry in stored.items() if "MATLAB_class" in entry.attrs}
        from scipy.io import loadmat

        return {name: value for name, value in loadmat(stream).items() if not name.startswith("__")}


def _from_hdf5(entry: Any) -> Any:
    """A matrix of MATLAB's format 7.3, which stores axes in reverse and complex numbers as pairs."""
    if "MATLAB_sparse" in entry.attrs:
        from scipy.sparse import csc_array

        values, rows, starts = (np.asarray(entry.get(part, [])) for part in ("data", "ir", "jc"))
        return csc_array((values, rows, starts), shape=(int(entry.attrs["MATLAB_sparse"]), len(starts) - 1))
    if not hasattr(entry, "shape"):
        return np.array(None)
    require_room(entry.name, entry.nbytes // 2)
    array = np.asarray(entry).T
    return array["real"] + 1j * array["imag"] if array.dtype.names else array
