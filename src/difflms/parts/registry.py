"""The built-in parts, by the names that users type."""

from collections.abc import Callable
from typing import Any

from difflms.parts import fixed
from difflms.parts.interface import Combiner, Law

FIXED_RULES: dict[str, Callable[..., Any]] = {
    "uniform": fixed.uniform,
    "metropolis": fixed.metropolis,
    "max-degree": fixed.max_degree,
    "laplacian": fixed.laplacian,
    "relative-degree": fixed.relative_degree,
    "relative-degree-variance": fixed.relative_degree_variance,
    "relative-variance": fixed.relative_variance,
    "hastings": fixed.hastings,
}
COMBINERS: dict[str, Combiner] = {}
LAWS: dict[str, Law] = {"lms": Law(function=(lambda f: setattr(f, "__name__", "lms") or f)(lambda node, sample: None))}
