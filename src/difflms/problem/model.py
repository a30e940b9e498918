"""What the nodes observe."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from difflms.errors import InputError
from difflms.problem.checks import Array, frozen, in_order, non_negative, numbers, probabilities, single, switch, whole
from difflms.problem.covariance import checked_matrices
from difflms.problem.limits import MAX_ITERATIONS, MAX_SIZE


@dataclass(frozen=True, eq=False)
class Change:
    """A new target, new noise variances or both, in force once `at` samples have been taken."""

    at: int
    target: Any = None
    noise_var: Any = None

    def __post_init__(self) -> None:
        if self.target is None and self.noise_var is None:
            raise InputError(f"changes: the change at {self.at} gives neither target nor noise_var")
        vars(self)["at"] = whole(self.at, "changes: at", 1, MAX_ITERATIONS)
        if self.target is not None:
            vars(self)["target"] = numbers(self.target, "changes: target", allow_complex=True)
        if self.noise_var is not None:
            vars(self)["noise_var"] = non_negative(self.noise_var, "changes: noise_var")


@dataclass(frozen=True, eq=False)
class Model:
    """Node k sees d_k = u_k w° + v_k (ZS 1), with u_k a Gaussian row and v_k noise.

    target: w°, with M entries.
    regressor_cov: R_k = E u_k* u_k: a number, one per node, M × M, or N × M × M.
    noise_var: σ_k², a number or one per node. Either of these two is None where it is not known.
    drift_var: the variance per entry of the random step that the target takes before each sample.
    complex: whether data is circular complex; by default, whether `target` or `regressor_cov` is.
    impulse_probability, impulse_var: with this probability, noise of this variance is added to a sample.
    delay_line: makes u_k the last M values of an AR(1) source with this pole and the power `regressor_cov`.
    rotation: radians by which the target turns before each sample: each entry in the complex plane, or each
        pair of real entries in its plane.
    changes: jumps of the target or of the noise levels.
    source: `source(trial, generator)` gives a whole trial in place of the above: u[T, N, M] and d[T, N], and
        optionally the target at each time, [T, M]. NaN marks a missing sample.
    """

    target: Any
    regressor_cov: Any = 1.0
    noise_var: Any = None
    drift_var: float = 0.0
    _: KW_ONLY
    complex: bool | None = None
    impulse_probability: Any = 0.0
    impulse_var: Any = 0.0
    delay_line: float | None = None
    rotation: float = 0.0
    changes: Sequence[Change] = ()
    source: Callable[[int, np.random.Generator], tuple[Any, ...]] | None = None

    def __post_init__(self) -> None:
        target = numbers(self.target, "target", allow_complex=True)
        if target.ndim != 1:
            raise InputError(f"target: expected a list of M numbers, got shape {target.shape}")
        whole(len(target), "target: the number of entries", 1, MAX_SIZE)
        cov = self.regressor_cov
        cov = in_order(cov, "regressor_cov") if getattr(cov, "ndim", 1) == 1 else cov
        cov = None if cov is None else numbers(cov, "regressor_cov", allow_complex=True)
        is_complex = any(x is not None and np.iscomplexobj(x) for x in (target, cov))
        is_complex = is_complex if self.complex is None else switch(self.complex, "complex")
        if cov is not None and cov.ndim < 2:
            cov = non_negative(cov, "regressor_cov")
        elif cov is not None:
            cov = checked_matrices(cov, len(target), is_complex, "regressor_cov")
        vars(self).update(
            target=_vector(target, len(target), is_complex, "target"),
            regressor_cov=cov,
            complex=is_complex,
            noise_var=None if self.noise_var is None else non_negative(self.noise_var, "noise_var"),
            drift_var=single(non_negative(self.drift_var, "drift_var"), "drift_var"),
            impulse_probability=probabilities(self.impulse_probability, "impulse_probability"),
            impulse_var=non_negative(self.impulse_var, "impulse_var"),
            rotation=single(numbers(self.rotation, "rotation"), "rotation"),
        )
        self._check_changes()
        self._check_delay_line()
        self._check_combinations()

    @property
    def size(self) -> int:
        """M."""
        return len(self.target)

    def _check_changes(self) -> None:
        if not all(isinstance(change, Change) for change in self.changes):
            raise InputError("changes: expected a list of Change(at, target=..., noise_var=...)")
        if len({change.at for change in self.changes}) < len(self.changes):
            raise InputError("changes: two are at the same time; one change can give both target and noise_var")
        for change in self.changes:
            if change.target is not None:
                _vector(change.target, self.size, bool(self.complex), f"changes: the target at {change.at}")
        vars(self)["changes"] = tuple(sorted(self.changes, key=lambda change: change.at))

    def _check_delay_line(self) -> None:
        if self.delay_line is None:
            return
        vars(self)["delay_line"] = pole = single(numbers(self.delay_line, "delay_line"), "delay_line")
        if abs(pole) >= 1:
            raise InputError(f"delay_line: the source's pole must be between -1 and 1, got {pole:g}")
        if self.regressor_cov is None or self.regressor_cov.ndim > 1:
            raise InputError("delay_line: regressor_cov must be the source's power, a number or one per node")

    def _check_combinations(self) -> None:
        if self.impulse_probability.any() != self.impulse_var.any():
            raise InputError("impulse_probability and impulse_var go together: give both")
        if self.rotation and not self.complex and self.size < 2:
            raise InputError("rotation: a real target needs at least two entries to turn")
        if self.source is None:
            return
        try:
            inspect.signature(self.source).bind(0, None)
        except TypeError:
            raise InputError(f"source: expected a function of trial and generator, got {self.source!r:.60}") from None
        effects = {
            "drift_var": self.drift_var,
            "impulse_var": self.impulse_var.any(),
            "delay_line": self.delay_line is not None,
            "rotation": self.rotation,
            "changes": self.changes,
        }
        for name, given in effects.items():
            if given:
                raise InputError(f"source makes all the data, so {name} would do nothing; put it in the function")


def _vector(values: Array, size: int, is_complex: bool, name: str) -> Array:
    if values.shape != (size,):
        raise InputError(f"{name}: expected shape ({size},), got shape {values.shape}")
    if not is_complex and values.imag.any():
        raise InputError(f"{name}: has complex entries, but the data is real; set complex to true")
    return frozen(values.astype(complex) if is_complex else values.real.copy())
