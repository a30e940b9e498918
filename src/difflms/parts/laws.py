"""Gradient adaptation laws. Each returns the change that one sample makes to the node's estimate."""

from typing import Any

from difflms.lanes import abs2, conj, maximum, norm2, sign, sqrt, where
from difflms.parts.interface import adaptation
from difflms.parts.options import within


@adaptation
def lms(node: Any, sample: Any) -> Any:
    """μ u* e (ZS 4)."""
    return node.step * sample.error * conj(sample.u)


@adaptation(state={"power": 0.0, "mass": 0.0}, check=within(regularization="[0, inf)", smoothing="(0, 1]"))
def nlms(node: Any, sample: Any, regularization: Any = 0.01, smoothing: Any = 0.01) -> Any:
    """μ u* e / (ε + ‖u‖²), where ε is `regularization` times the recent mean of ‖u‖², and so has no units."""
    energy = norm2(sample.u)
    node.power += smoothing * (energy - node.power)
    node.mass += smoothing * (1 - node.mass)
    divisor = regularization * node.power + node.mass * energy
    return where(divisor > 0, node.step * node.mass / divisor, 0.0) * sample.error * conj(sample.u)


@adaptation
def sign_error(node: Any, sample: Any) -> Any:
    """μ u* e / |e|."""
    return node.step * sign(sample.error) * conj(sample.u)


@adaptation(check=within(threshold="(0, inf)"))
def huber(node: Any, sample: Any, threshold: Any = 1.0) -> Any:
    """μ u* e, with |e| limited to `threshold`, which is in the units of d."""
    size = sqrt(maximum(threshold * threshold, abs2(sample.error)))
    return node.step * threshold / size * sample.error * conj(sample.u)


@adaptation
def bias_compensated(node: Any, sample: Any) -> Any:
    """μ (u* e + U_lk φ_k), which cancels the pull towards zero of link noise on shared regressors (ZS 41)."""
    return node.step * (sample.error * conj(sample.u) + sample.bias)
