"""The noise-free learning curve in a few dozen strides, however many iterations it spans, and its gradient.

A stride of 1 + 2ᵏ iterations is one exact iteration followed by B^(2ᵏ). The S of the iterations that it skips is
counted, by the trapezoid rule, in the one that it takes. With strides of 1 the curve is exact.
"""

from collections.abc import Sequence

import numpy as np

from difflms.problem.checks import Array
from difflms.theory.operators import IDENTITY, adjoint
from difflms.theory.recursion import Recursion
from difflms.tuning.slopes import Slopes


def strides_through(times: Array, between: int) -> list[int]:
    """Strides that pass the last of the rising `times`, with at least `between` from each time to the next."""
    strides, now = [], 0
    for previous, time in zip([0, *times], times, strict=False):
        most = int(max(time - previous, time / 8) / between)
        while now < time:
            strides.append(1 if most < 2 else 1 + (1 << ((most - 1).bit_length() - 1)))
            now += strides[-1]
    return strides


class Walk:
    """`msd` at `times`, as a share of its start, from an error P = 11ᵀ ⊗ I / M. `recursion` has no noise.

    A `retraceable` walk keeps what `gradient` needs.
    """

    @np.errstate(over="ignore", invalid="ignore")
    def __init__(self, recursion: Recursion, strides: Sequence[int], retraceable: bool = False) -> None:
        self.recursion, self.strides, self.times = recursion, strides, np.cumsum([0, *strides])
        self._counts = (np.add([1, *strides[:-1]], strides) / 2).tolist()
        self._after = np.array(recursion.after.times(recursion.identity))
        self._powers = [recursion.B()]
        while 1 + (1 << len(self._powers)) <= max(strides):
            self._powers.append(self._powers[-1] @ self._powers[-1])
        self._leaps = {s: self._after if s == 1 else self._power(s) @ self._after for s in dict.fromkeys(strides)}
        P, before = recursion.ones, recursion.before
        self._trace, self._trail, traces = P.trace(axis1=1, axis2=2).sum(), [], []
        for stride, count in zip(strides, self._counts, strict=True):
            Q = P if before is IDENTITY else before.around(P)
            half = self._leaps[stride] @ recursion.adapt(Q, count)
            if retraceable:
                self._trail.append((P, Q, half))
            P = half @ adjoint(self._leaps[stride])
            traces.append(np.einsum("gii->", P).real)
        self.msd = np.array([self._trace, *traces]) / self._trace

    def _power(self, stride: int) -> Array:
        return self._powers[(stride - 1).bit_length() - 1]

    def gradient(self, msd_bar: Array) -> list[Array]:
        """That of Σ msd_bar · msd, as `Slopes.gradient` gives it."""
        slopes, first = Slopes(self.recursion), self._powers[0]
        P_bar, identity = np.zeros_like(first), np.eye(first.shape[1]) / self._trace
        leap_bars = {stride: np.zeros_like(first) for stride in self._leaps}
        for i in reversed(range(np.flatnonzero(msd_bar)[-1])):
            (P, Q, half), leap = self._trail[i], self._leaps[self.strides[i]]
            P_bar = P_bar + msd_bar[i + 1] * identity if msd_bar[i + 1] else P_bar
            leap_bars[self.strides[i]] += P_bar @ half
            Q_bar = slopes.through_adapt(Q, adjoint(leap) @ P_bar @ leap, self._counts[i])
            P_bar = slopes.through_before(P, Q_bar)
        self._through_leaps(slopes, {stride: 2 * bar for stride, bar in leap_bars.items()})
        return slopes.gradient()

    def _through_leaps(self, slopes: Slopes, leap_bars: dict[int, Array]) -> None:
        if 1 in leap_bars:
            slopes.after += leap_bars[1].real
        power_bar = np.zeros_like(self._powers[0])
        for k, power in reversed(list(enumerate(self._powers))):
            if power_bar.any():
                power_bar = power_bar @ adjoint(power) + adjoint(power) @ power_bar
            if (leap_bar := leap_bars.get(1 + (1 << k))) is not None:
                power_bar = power_bar + leap_bar @ adjoint(self._after)
                slopes.after += (adjoint(power) @ leap_bar).real
        slopes.through_transition(power_bar)
