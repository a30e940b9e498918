"""Checks the arrays that users bring, and copies them only if their type or order has to change."""

from typing import Any

import numpy as np

from difflms.errors import InputError
from difflms.problem.checks import Array
from difflms.problem.limits import MAX_ITERATIONS, MAX_SIZE

# Squares of larger numbers, summed, overflow.
LARGEST = 1e150


def samples(u: Any, d: Any, nodes: int, names: tuple[str, str] = ("u", "d")) -> tuple[Array, Array]:
    """u[T, N, M] and d[T, N], contiguous, and both float64 or both complex128."""
    u, d = _numeric(u, names[0]), _numeric(d, names[1])
    if d.ndim != 2 or d.shape[1] != nodes or not 0 < len(d) <= MAX_ITERATIONS:
        hint = "; pass the transpose" if d.ndim == 2 and len(d) == nodes else ""
        raise InputError(f"{names[1]}: expected shape (T, {nodes}), a column per node, got shape {d.shape}{hint}")
    if u.shape == d.shape:
        u = u[:, :, None]
    if u.shape[:-1] != d.shape or u.shape[-1] > MAX_SIZE:
        raise InputError(f"{names[0]}: expected shape ({len(d)}, {nodes}, M) to go with {names[1]}, got {u.shape}")
    kind = complex if "c" in (u.dtype.kind, d.dtype.kind) else float
    return _bounded(np.ascontiguousarray(u, kind), names[0]), _bounded(np.ascontiguousarray(d, kind), names[1])


def _numeric(value: Any, name: str) -> Array:
    try:
        array = np.asarray(value)
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        array = np.array("")
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name}: expected a rectangular array of numbers, with NaN for missing, got {value!r:.60}")
    return np.where(np.ma.getmaskarray(value), np.nan, array) if hasattr(value, "fill_value") else array


def _bounded(array: Array, name: str) -> Array:
    parts = array.reshape(-1).view(float)
    if np.fmax.reduce(parts, initial=0) > LARGEST or np.fmin.reduce(parts, initial=0) < -LARGEST:
        at = [int(i) for i in np.argwhere((abs(array.real) > LARGEST) | (abs(array.imag) > LARGEST))[0]]
        raise InputError(f"{name}: entry {at} is {array[tuple(at)]:g}, which is too large; NaN marks a missing sample")
    return array
