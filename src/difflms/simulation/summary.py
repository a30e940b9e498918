"""From sums over trials to the figures that users read."""

from collections.abc import Mapping

import numpy as np

from difflms.parts.setup import Setup
from difflms.problem.checks import Array
from difflms.problem.scenario import Scenario
from difflms.results.decibels import db, stderr_db
from difflms.results.simulated import Simulated

# A trial has diverged if it ends this many times above any error that a stable filter could have.
DIVERGED = 1e4
# The curve still moves if the halves of the steady window differ by this many dB, and by four standard errors.
MOVING_DB = 0.1
# With too few trials for a standard error, they must differ by this many.
MOVING_ALONE_DB = 2.0


def window(iterations: int) -> int:
    """The length of the steady window: the last fifth."""
    return -(-iterations // 5)


def divergence_limit(scenario: Scenario, iterations: int) -> float:
    """The MSD past which a trial has diverged, from the size of the target and of all that disturbs the estimate."""
    model, channel, links, M = scenario.model, scenario.channel, scenario.links, scenario.size
    targets = [model.target, *(change.target for change in model.changes if change.target is not None)]
    scale = max(np.vdot(target, target).real for target in targets)
    link_noise = channel.noise("estimate").trace.max() + channel.noise("intermediate").trace.max()
    # Nothing pulls back a random walk along a direction that the regressors do not excite.
    scale += iterations * (M * model.drift_var + link_noise) + M * (links.quantizer_range or 0) ** 2
    if model.source:
        return DIVERGED**2 * (scale or 1.0)  # the function's noise and targets are unknown
    noises = [scenario.noise_var, *(change.noise_var for change in model.changes if change.noise_var is not None)]
    noise, power = max(map(np.max, noises)) + channel.measurement.max(), scenario.regressor_cov.trace
    return float(DIVERGED * (scale + M**2 * noise / power[power > 0].min(initial=np.inf)))


def summarise(
    mean: Mapping[str, Array], stderr: Mapping[str, Array], trials: int, setup: Setup, scenario: Scenario, bits: float
) -> Simulated:
    """`mean` and `stderr` are over trials, of what `Errors` measured; `bits` is what the kernel did not count."""
    N, iterations = scenario.nodes, len(mean["msd_curve"])
    span, diverged = window(iterations), round(mean["diverged"][0] * trials)
    spoilt = np.inf if diverged else 0.0

    def level(name: str, count: int) -> Array:
        return np.where(np.isnan(mean[name]), np.inf, db(mean[name] / count))

    def steady(name: str, count: int) -> tuple[Array, Array]:
        return np.full(len(mean[name]), np.inf) if diverged else level(name, count), stderr_db(
            mean[name], stderr[name]
        ) + spoilt

    (msd, msd_stderr), (emse, emse_stderr) = steady("msd", span * N), steady("emse", span * N)
    node_msd, node_stderr = steady("node_msd", span)
    fixed = {name: a for name in ("a1", "c", "a2") if isinstance(a := getattr(setup, name), np.ndarray)}
    with np.errstate(all="ignore"):
        error = mean["error"] / (np.nan if diverged else span)
        return Simulated(
            network=scenario.network,
            strategy=setup.strategy,
            trials=trials,
            diverged=diverged,
            trend="rising" if diverged else _trend(mean["growth"][0], stderr["growth"][0], trials, span),
            msd_db=float(msd[0]),
            msd_stderr_db=float(msd_stderr[0]),
            emse_db=float(emse[0]),
            emse_stderr_db=float(emse_stderr[0]),
            node_msd_db=node_msd,
            node_msd_stderr_db=node_stderr,
            node_emse_db=steady("node_emse", span)[0],
            msd_curve_db=level("msd_curve", N),
            msd_curve_stderr_db=stderr_db(mean["msd_curve"], stderr["msd_curve"]),
            emse_curve_db=level("emse_curve", N),
            mean_error=error,
            mean_error_stderr=stderr["error"] / span,
            bias_norm=float(np.sqrt(np.vdot(error, error).real / N)),
            bits=bits + (float(mean["bits"][0]) / (iterations * N) if "bits" in mean else 0.0),
            link_weights=fixed | {name: mean[f"{name}.mean"] / span for name in ("a1", "a2") if f"{name}.mean" in mean},
            history={
                name.removeprefix("history."): values.reshape(iterations, -1, *values.shape[1:])
                for name, values in mean.items()
                if name.startswith("history.")
            },
        )


def _trend(growth: float, stderr: float, trials: int, span: int) -> str:
    if span < 2:
        return "falling"  # too short a run to show otherwise
    nepers = np.log(10) / 10
    noise = MOVING_ALONE_DB * nepers if trials < 4 else max(MOVING_DB * nepers, 4 * stderr)
    return "settled" if abs(growth) <= noise else "falling" if growth < 0 else "rising"
