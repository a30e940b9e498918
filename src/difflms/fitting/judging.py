"""Runs a task's algorithms, and judges what they predicted."""

import warnings
from collections.abc import Mapping
from functools import partial

import numpy as np

from difflms.fitting.rivals import Rivals
from difflms.fitting.running import Pass, fixed_weights
from difflms.fitting.scoring import score
from difflms.fitting.task import Outcome, Task
from difflms.fitting.workers import Progress, work
from difflms.results.fitted import Assessment, Fit, Fitted


def run_task(task: Task, progress: Progress = None, *, lazy: bool = False) -> Fit:
    """The whole fit. If `lazy`, baselines and suspects wait until they are asked for."""
    passes = {}
    for name, setup in task.setups.items():
        with task.blaming(name):
            passes[name] = Pass(task, setup)
    rivals = None if lazy else Rivals(task, [name for name, each in passes.items() if each.gives_alone])
    work([*(each.steps() for each in passes.values()), *(rivals.jobs if rivals else ())], task.target.size, progress)
    return judge(task, {name: each.outcome() for name, each in passes.items()}, rivals)


def judge(task: Task, outcomes: Mapping[str, Outcome], rivals: Rivals | None = None) -> Fit:
    """The fit that follows from outcomes, which live nodes may have made. Its `summary()` is the JSON."""
    fitted = {name: _fitted(task, name, outcome) for name, outcome in outcomes.items()}
    assess = rivals.assessment(outcomes) if rivals else partial(_assess, task, outcomes)
    return Fit(task.scenario.network, task.times, task.features.terms, fitted, assess, task.notes, task.algorithms)


def _fitted(task: Task, name: str, outcome: Outcome) -> Fitted:
    predictions, estimates = np.ascontiguousarray(outcome.predictions, task.target.dtype), outcome.estimates
    scored = score(task.target, predictions, estimates)
    if count := np.count_nonzero(scored.diverged):
        estimates = np.where(scored.diverged[:, None], np.nan, estimates)
        advice = 'use a smaller step, or adaptation = "nlms" or "rls"'
        warnings.warn(f"{name!r} diverged at {count} of {len(estimates)} nodes; {advice}", RuntimeWarning, stacklevel=6)
    weights = fixed_weights(task.setups[name]) if outcome.weights is None else outcome.weights
    return Fitted(
        **vars(scored), predictions=predictions, estimates=task.features.coefficients(estimates), weights=weights
    )


def _assess(task: Task, outcomes: Mapping[str, Outcome]) -> Assessment:
    task.require_unchanged()
    rivals = Rivals(task, [name for name in task.setups if name not in outcomes or outcomes[name].alone])
    work(rivals.jobs, task.target.size)
    return rivals.assessment(outcomes)
