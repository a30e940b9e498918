"""Learning curves, by running the recursion."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from difflms.problem.checks import Array
from difflms.theory.operators import IDENTITY, adjoint, unstacked
from difflms.theory.recursion import Recursion

# A curve is checked for having settled once in this many iterations.
STRETCH = 32


def own_moments(recursion: Recursion, P: Array, g: Array, exact: bool = True) -> Iterator[Array]:
    """P_kk per filter after each update, from the second moment P and the mean g."""
    sharing, own, before, after = recursion.sharing, recursion.own, recursion.before, recursion.after
    noise = recursion.step_products * (sharing.of_noise + sharing.of_measurement_link)
    V1, V2 = (own.matrix(sum(recursion.link_noise(each).values(), np.zeros(1))) for each in recursion.exchanges)
    drift = recursion.drift_var * recursion.ones
    early, late = (drift + V1, sharing.pairs.matrix(noise)) if exact else (drift, sharing.pairs.add(noise, V1))
    late, has_early = after.around(late) + V2, early.any()
    while True:
        Q = P if before is IDENTITY else before.around(P)
        X = recursion.adapt(Q + early if has_early else Q, exact)
        if sharing.biased:
            f, b = before.times(g), recursion.b
            moved = recursion.F.times(f)
            S = recursion.step_products * sharing.of_regressor_link(unstacked(f * exact, recursion.filters))
            X = sharing.pairs.add(S, X + (moved + b) @ adjoint(b) + b @ adjoint(moved))
            g = after.times(moved + b)
        P = (X if after is IDENTITY else after.around(X)) + late
        yield own.of(P)


def learning_curves(recursion: Recursion, iterations: int, exact: bool, steady: Array, tolerance: float) -> Array:
    """Σ_k Tr(Ω_k P_kk) for the MSD and the EMSE, (2, iterations + 1), from w = 0.

    Once both have stayed within `tolerance` of their values at `steady`, the blocks P_kk, those values fill the rest.
    """
    weights = np.stack([recursion.weight(emse).conj().ravel() for emse in (False, True)])
    g = recursion.initial_error
    P, limit = g @ adjoint(g), (weights @ steady.ravel()).real[:, None]
    curves = np.repeat(limit, iterations + 1, axis=1)
    curves[:, 0] = (weights @ recursion.own.of(P).ravel()).real
    moments = own_moments(recursion, P, g, exact)
    for done in range(0, iterations, STRETCH):
        blocks = np.array(list(islice(moments, min(STRETCH, iterations - done))))
        stretch = curves[:, done + 1 : done + 1 + STRETCH] = (weights @ blocks.reshape(len(blocks), -1).T).real
        if (abs(stretch - limit) <= tolerance * limit + 1e-290).all():
            break
    return np.maximum(curves, 0)
