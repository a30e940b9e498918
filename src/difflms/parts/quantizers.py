"""Uniform quantisers with subtractive dither. `dither` is uniform on (−½, ½) in each real part, or zero."""

from typing import Any

from difflms.lanes import absolute, clip, floor, largest, maximum, rint, where
from difflms.lanes.functions import partwise
from difflms.lanes.values import Complex

FLOAT_BITS = 64
# What a message spends on saying its range, as a single-precision number, or the length of its words.
RANGE_BITS = 32
LENGTH_BITS = 8


def peak(x: Any) -> Any:
    """The largest magnitude among the real and imaginary parts of a vector."""
    size = partwise(absolute, x)
    return largest(maximum(size.real, size.imag) if isinstance(x[0], Complex) else size)


def by_step(x: Any, dither: Any, step: Any) -> tuple[Any, Any]:
    """Δ (round(x/Δ + r) − r), and the bits of the shortest signed word that holds every code."""
    codes = partwise(rint, x * (1 / step) + dither)
    exponent = ((2 * peak(codes) + 1).convert("bitcast", "i64") >> 52).convert("trunc", "i32")
    return (codes - dither) * step, (exponent - 1022).convert("sitofp", "double")


def by_bits(x: Any, dither: Any, levels: Any, reach: Any) -> Any:
    """The nearest of `levels` values spread evenly over ±`reach`. Within that range, dither causes no overload."""
    step = 2 * reach / (levels - 1)
    scaled = x * where(step > 0, 1 / step, 0.0) + dither
    return (partwise(lambda y: clip(floor(y), -levels / 2, levels / 2 - 1) + 0.5, scaled) - dither) * step


def sent_range(x: Any) -> Any:
    """A vector's peak, rounded up to the single-precision number that travels with it."""
    return (peak(x) * (1 + 2.0**-23)).convert("fptrunc", "float").convert("fpext", "double")
