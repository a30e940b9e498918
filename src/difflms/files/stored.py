"""Stored results. Whatever made it, a result is an xarray Dataset whose attribute `kind` names the command."""

import io
import os
import re
from collections.abc import Container, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from difflms import __version__
from difflms.errors import InputError
from difflms.files.folder import FORMAT_VERSION, atomically, require_known_format
from difflms.problem.checks import Array
from difflms.problem.network import Network

Dataset = Any
Variables = dict[str, tuple[Any, Any]]  # each name's dimensions and values

RESULTS = "results.nc"
MAT = "results.mat"
MATLAB_NAME = 63
# A spreadsheet takes a cell that starts with one of these for a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def labels(names: Sequence[Any]) -> Array:
    """Names as a coordinate: integers if all are, and otherwise text, in which HDF5 cannot keep a NUL."""
    if all(isinstance(name, int) and abs(name) < 2**63 for name in names):
        return np.array(names, np.int64)
    return np.array([str(name).replace("\0", "\\0") for name in names], object)


def identity(kind: str) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "difflms_version": __version__, "kind": kind}


def labelled(kind: str, network: Network, variables: Variables, **attributes: Any) -> Dataset:
    """A result, with its network on the dimensions `node` and `link`, and the versions of format and package."""
    import xarray

    coordinates = {
        "node": ("node", labels(network.names)),
        "sender": ("link", network.sender.astype(np.int32)),
        "receiver": ("link", network.receiver.astype(np.int32)),
    }
    if network.positions is not None:
        coordinates |= {"x": ("node", network.positions[:, 0]), "y": ("node", network.positions[:, 1])}
    shape = {"directed": int(network.directed), "geographic": int(network.geographic)}
    return xarray.Dataset(variables, coordinates, identity(kind) | attributes | shape)


def network_of(result: Dataset) -> Network:
    return Network.from_edges(
        result["node"].values.tolist(),
        np.c_[result["sender"].values, result["receiver"].values],
        directed=bool(result.attrs["directed"]),
        positions=np.c_[result["x"].values, result["y"].values] if "x" in result.coords else None,
        geographic=bool(result.attrs["geographic"]),
    )


def save_netcdf(result: Dataset, path: Path) -> None:
    """netCDF has no complex type that every reader knows, so NAME is stored as NAME_real and NAME_imag."""
    from xarray.backends import H5NetCDFStore

    for name in [name for name, values in result.data_vars.items() if values.dtype.kind == "c"]:
        result = result.assign({f"{name}_real": result[name].real, f"{name}_imag": result[name].imag}).drop_vars(name)
    content = io.BytesIO()  # HDF5 takes the process down if its own write fails, as on a full disk
    # Not `to_netcdf`, which asks any open Dask client for a lock, and fails to get one on a buffer.
    with H5NetCDFStore.open(content, mode="w", lock=False) as store:
        result.dump_to_store(store)
    with atomically(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def load(path: str | os.PathLike[str]) -> Dataset:
    """A stored result as an xarray Dataset. `path` is a folder that `--out` wrote, or a .nc file."""
    import xarray

    file = Path(path) / RESULTS if os.path.isdir(path) else Path(path)
    try:
        result = xarray.load_dataset(file, engine="h5netcdf", phony_dims="sort")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        code = getattr(error, "errno", None)
        cause = os.strerror(code) if code else "it is cut short, or is not a netCDF-4 file"
        raise InputError(f"cannot read {file}: {cause}") from None
    result.attrs = {key: v.item() if isinstance(v, np.generic) else v for key, v in result.attrs.items()}
    require_known_format(result.attrs.get("format_version"), file)
    for name in [str(name).removesuffix("_imag") for name in result.data_vars if str(name).endswith("_imag")]:
        result[name] = result[f"{name}_real"] + 1j * result[f"{name}_imag"]
        result = result.drop_vars([f"{name}_real", f"{name}_imag"])
    return result


def save_mat(result: Dataset, path: Path) -> None:
    """Each variable, coordinate and attribute under its own name. Text becomes cell arrays."""
    from scipy.io import savemat

    arrays: dict[str, Array] = {}
    for name, variable in result.variables.items():
        values = variable.values.astype(str).astype(object) if variable.dtype.kind in "OUM" else variable.values
        arrays[_matlab_name(name, arrays)] = values
    with atomically(path) as scratch:
        savemat(scratch, result.attrs | arrays, oned_as="column")


def _matlab_name(name: str, taken: Container[str]) -> str:
    """MATLAB's names are short, and have letters, digits and underscores only, which a swept key need not."""
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    endings = chain([""], (f"_{number}" for number in count(2)))
    return next(found for end in endings if (found := plain[: MATLAB_NAME - len(end)] + end) not in taken)


def save_csv(columns: Mapping[str, Any], path: Path) -> None:
    """Columns by heading. NaN is an empty cell, and text that looks like a formula gets a leading apostrophe."""
    import pyarrow
    import pyarrow.csv

    def as_text(cell: str) -> str:
        return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell

    def column(values: Array) -> Any:
        cells = [as_text(str(cell)) for cell in values] if values.dtype.kind in "OU" else values
        return pyarrow.array(cells, from_pandas=True)

    table = pyarrow.table([column(np.asarray(values)) for values in columns.values()], list(map(as_text, columns)))
    with atomically(path) as scratch, scratch.open("wb") as stream:
        pyarrow.csv.write_csv(table, stream)
