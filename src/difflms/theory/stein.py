"""Solves P = B P B* + C by squaring: P += B P B*; B = B B."""

from dataclasses import dataclass, replace

import numpy as np

from difflms.problem.checks import Array
from difflms.theory.operators import adjoint, inner

# From this size, products run in single precision if the series is short enough to lose only a few millionths.
SINGLE_FROM = 400
SINGLE_SQUARINGS = 10
SINGLE_PRECISION, DOUBLE_PRECISION = 5e-6, 1e-12
# A mode that decays by less than this per iteration cannot be told from one that stays.
STILL = 2e-14
PANELS = 4
PROBES = 16
# Adding this and taking it away rounds entries to multiples of 1e-10.
SWAMP = 2.0**-10


@dataclass(frozen=True, eq=False)
class Stein:
    """The equation for one B, (G, n, n), made ready for many right-hand sides.

    The Cayley transform B' = (I − qB)⁻¹ (B − qI) leaves the solution alone, if C becomes J C J* with
    J = √(1 − q²) (I − qB)⁻¹, and turns a spectral radius of 1 − δ into about 1 − √δ. `powers` are B', B'², B'⁴, ...
    `unlearnt` projects on the modes that B leaves as they are, if there are any; the equation is solved without them.
    """

    J: Array | None
    powers: list[Array]
    unlearnt: Array | None = None

    @property
    def single(self) -> bool:
        return self.powers[0].real.dtype == np.float32

    @property
    def precision(self) -> float:
        return SINGLE_PRECISION if self.single else DOUBLE_PRECISION

    @property
    def transposed(self) -> "Stein":
        """The equation Σ = B* Σ B + C."""
        return Stein(None if self.J is None else adjoint(self.J), [adjoint(B) for B in self.powers])

    def solve(self, C: Array) -> Array:
        """P, for a Hermitian C."""
        if not self.single:
            return self._sum(C)
        scale = abs(C.diagonal(axis1=1, axis2=2)).max() or np.float64(1)
        single = np.divide(C, scale, out=np.empty(C.shape, "F" if np.iscomplexobj(C) else "f"), casting="same_kind")
        return self._sum(single) * scale

    def _sum(self, C: Array) -> Array:
        P = C if self.J is None else _around(self.J, C)
        for B in self.powers:
            term = _around(B, P)
            P = np.add(term, P, out=term)
        return P


def _around(B: Array, P: Array) -> Array:
    """B P B*. A large one is computed on one side of its diagonal only."""
    left, size = B @ P, B.shape[-1]
    if size < SINGLE_FROM:
        return left @ adjoint(B)
    result = np.empty_like(left)
    for i in range(PANELS):
        low, high = size * i // PANELS, size * (i + 1) // PANELS
        result[:, low:high, :high] = left[:, low:high] @ adjoint(B[:, :high])
        result[:, :low, low:high] = adjoint(result[:, low:high, :low])
    return result


def prepare(B: Array, decay: float, single: bool = True) -> Stein | None:
    """None if the powers of B grow or oscillate for ever. `decay` is a guess of 1 − ρ(B); only speed depends on it."""
    root = min(np.sqrt(max(decay, STILL)), 1.0)
    q, J, shifted = (1 - root) / (1 + root), None, B
    if q > 0.4:
        scale = np.sqrt(1 - q**2)
        try:
            J = np.linalg.inv(_plus_identity(-q / scale * B, 1 / scale))
        except np.linalg.LinAlgError:
            return None
        shifted = _plus_identity(scale / q * J, -1 / q)
    with np.errstate(over="ignore", invalid="ignore"):
        if single and B.shape[-1] >= SINGLE_FROM and (powers := _single_powers(shifted)):
            return Stein(None if J is None else _single(J), powers)
        powers, limit = _powers(shifted, STILL / root)
    if limit is None:
        return Stein(J, powers) if powers else None
    if abs(B @ limit - limit).max() > 1e-6:
        return None
    rest = prepare(B - limit, decay, single=False)
    return rest and replace(rest, unlearnt=limit)


def _plus_identity(matrices: Array, factor: float) -> Array:
    np.einsum("gii->gi", matrices)[...] += factor
    return matrices


def _single(matrix: Array) -> Array:
    # Tiny entries are dropped: their products would be subnormal, which is very slow on some processors.
    single = matrix.astype("F" if np.iscomplexobj(matrix) else "f", order="C", copy=False)
    parts = single.view("f")
    parts += SWAMP
    parts -= SWAMP
    return single


def _single_powers(B: Array) -> list[Array] | None:
    """Whether another power is needed is judged from what it would do to a few random vectors."""
    powers, probes = [_single(B)], np.random.default_rng(0).standard_normal((B.shape[-1], PROBES), np.float32)
    while not (size := np.linalg.norm(powers[-1] @ (powers[-1] @ probes)) ** 2 / PROBES) < 10 * SINGLE_PRECISION:
        if len(powers) > SINGLE_SQUARINGS or not size < 1e12:
            return None
        powers.append(_single(powers[-1] @ powers[-1]))
    return powers


def _powers(B: Array, still: float) -> tuple[list[Array], Array | None]:
    """B, B², B⁴, ... until they vanish; or none of them, with their limit if they have one."""
    powers, size = [B], inner(B, B)
    while not size**2 < DOUBLE_PRECISION:
        square = powers[-1] @ powers[-1]
        previous, size, slack = size, inner(square, square), still * 2 ** len(powers)
        if not size < 1e100 or slack > 1:
            return [], None
        if size > 0.5 and abs(size - previous) < 4 * slack * size and abs(square - powers[-1]).max() < min(slack, 1e-3):
            return [], square
        powers.append(square)
    return powers, None
