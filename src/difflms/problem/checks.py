"""Turns what users pass into read-only arrays, or into an error that names the cause."""

import cmath
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difflms.errors import InputError
from difflms.problem.limits import MAX_MAGNITUDE

Array = NDArray[Any]


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def numbers(value: Any, name: str, *, allow_complex: bool = False) -> Array:
    """A finite float64 (or complex128) copy of `value`. Complex numbers may be strings: "1+2j" or "1+2i"."""
    try:
        array = np.array(value)
        if array.dtype.kind in "USO" and value is not None:
            array = np.reshape([complex(re.sub("i$", "j", str(x).replace(" ", ""))) for x in array.flat], array.shape)
            array = array if array.imag.any() else array.real
        array = array.astype(complex if array.dtype.kind == "c" else float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name}: expected a number or a rectangular array of numbers, got {value!r:.60}") from None
    if array.dtype.kind == "c" and not allow_complex:
        if array.imag.any():
            raise InputError(f"{name}: must be real, but has a complex entry")
        array = array.real.copy()
    if not (np.abs(array) <= MAX_MAGNITUDE).all():
        require(np.isfinite(array), array, name, "must be finite")
        require(np.abs(array) <= MAX_MAGNITUDE, array, name, f"must be at most {MAX_MAGNITUDE:g} in size")
    return frozen(array)


def require(holds: Any, array: Array, name: str, demand: str) -> None:
    """Raise for the first entry of `array` at which `holds` is false."""
    if not np.asarray(holds).all():
        at = [int(i) for i in np.argwhere(np.logical_not(holds))[0]]
        raise InputError(f"{name}: {demand}, but {f'entry {at}' if at else 'it'} is {array[tuple(at)]:g}")


def all_finite(vector: Array) -> bool:
    """A short vector is first tried by its sum, which takes a fraction of the time of a NumPy reduction."""
    return (len(vector) <= 64 and cmath.isfinite(sum(vector.tolist()))) or bool(np.isfinite(vector).all())


def in_order(value: Any, name: str) -> Any:
    """Refuses values labelled by node, whose labels an array would drop in silence."""
    labelled = hasattr(value, "iloc") and list(value.index) != list(range(len(value)))
    if labelled or isinstance(value, Mapping):
        raise InputError(
            f"{name}: values go by position, not by label; list them in the order of network.names, "
            "as in [values[name] for name in network.names]"
        )
    return value


def switch(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise InputError(f"{name}: expected True or False, got {value!r:.60}")
    return bool(value)


def non_negative(value: Any, name: str) -> Array:
    array = numbers(in_order(value, name), name)
    require(array >= 0, array, name, "cannot be negative")
    return array


def probabilities(value: Any, name: str) -> Array:
    array = numbers(in_order(value, name), name)
    require((array >= 0) & (array <= 1), array, name, "must be between 0 and 1")
    return array


def single(array: Array, name: str) -> float:
    if array.ndim:
        raise InputError(f"{name}: expected one number, got shape {array.shape}")
    return float(array)


def whole(value: Any, name: str, low: int, high: int) -> int:
    is_integer = isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_integer or not low <= value <= high:
        raise InputError(f"{name}: expected a whole number from {low} to {high:,}, got {value!r}")
    return int(value)


def per_node(array: Array, nodes: int, name: str) -> Array:
    if array.shape not in ((), (nodes,)):
        raise InputError(f"{name}: expected a number or one per node, shape ({nodes},), got shape {array.shape}")
    return frozen(np.full(nodes, array))


def is_sparse(value: Any) -> bool:
    """Whether `value` is a SciPy sparse matrix, without importing SciPy."""
    return hasattr(value, "tocoo")
