"""Runs a task's algorithms, and judges what they predicted against the baselines."""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from difflms.fitting.baselines import Hindsight
from difflms.fitting.frozen import frozen_spells
from difflms.fitting.noisy import noisy_spells
from difflms.fitting.running import Pass, fixed_weights
from difflms.fitting.scoring import score
from difflms.fitting.task import Outcome, Task
from difflms.parts.setup import Setup
from difflms.problem.checks import Array
from difflms.results.fitted import Assessment, Fit, Fitted, Suspect

Progress = Callable[[float], None] | None
# Below this many cells, threads cost more than they save.
THREAD_CELLS = 200_000
POLL_SECONDS = 0.1


def run_task(task: Task, progress: Progress = None, *, lazy: bool = False) -> Fit:
    """The whole fit. If `lazy`, baselines and suspects wait until they are asked for."""
    passes = {}
    for name, setup in task.setups.items():
        with task.blaming(name):
            passes[name] = Pass(task, setup)
    rivals = None if lazy else _Rivals(task)
    _work([each.steps() for each in [*passes.values(), *(rivals.work if rivals else ())]], task, progress)
    return _fit(task, {name: each.outcome() for name, each in passes.items()}, rivals)


def judge(task: Task, outcomes: Mapping[str, Outcome]) -> Fit:
    """The fit that follows from outcomes made elsewhere, such as by live nodes. Its `summary()` is the JSON."""
    return _fit(task, outcomes, None)


def _fit(task: Task, outcomes: Mapping[str, Outcome], rivals: "_Rivals | None") -> Fit:
    fitted = {name: _fitted(task, name, outcome) for name, outcome in outcomes.items()}
    assess: Any = partial(_assess, task, outcomes)
    fit = Fit(task.scenario.network, task.times, task.features.terms, fitted, assess, task.notes, task.algorithms)
    if rivals:
        vars(fit)["assessment"] = rivals.assessment(outcomes)
    return fit


def _fitted(task: Task, name: str, outcome: Outcome) -> Fitted:
    predictions = np.ascontiguousarray(outcome.predictions, task.target.dtype)
    scored, setup = score(task.target, predictions, outcome.estimates), task.setups[name]
    estimates = outcome.estimates
    if count := np.count_nonzero(scored.diverged):
        estimates = np.where(scored.diverged[:, None], np.nan, estimates)
        advice = 'use a smaller step, or adaptation = "nlms" or "rls"'
        warnings.warn(f"{name!r} diverged at {count} of {len(estimates)} nodes; {advice}", RuntimeWarning, stacklevel=6)
    weights = fixed_weights(setup) if outcome.weights is None else outcome.weights
    return Fitted(
        **vars(scored), predictions=predictions, estimates=task.features.coefficients(estimates), weights=weights
    )


def _assess(task: Task, outcomes: Mapping[str, Outcome]) -> Assessment:
    task.require_unchanged()
    rivals = _Rivals(task)
    _work([each.steps() for each in rivals.work], task, None)
    return rivals.assessment(outcomes)


class _Rivals:
    """The baselines. Algorithms that differ only in how they cooperate share one run without cooperation."""

    def __init__(self, task: Task) -> None:
        self.task, self.hindsight = task, Hindsight(task)
        self.filters = {name: _filter(setup) for name, setup in task.setups.items()}
        setups = {self.filters[name]: setup for name, setup in task.setups.items()}
        self.alone = {
            key: Pass(task, replace(setup, strategy="alone", a1=None, c=None, a2=None)) for key, setup in setups.items()
        }
        self.work: list[Pass | Hindsight] = [*self.alone.values(), self.hindsight]

    def assessment(self, outcomes: Mapping[str, Outcome]) -> Assessment:
        task, hindsight = self.task, self.hindsight
        lone = {key: each.outcome() for key, each in self.alone.items()}
        alone = {key: score(task.target, each.predictions, each.estimates) for key, each in lone.items()}
        sampler, zeros = hindsight.sampler, np.zeros(task.scenario.nodes)
        return Assessment(
            last_value=score(task.target, hindsight.last_value),
            alone={name: alone[key] for name, key in self.filters.items()},
            pooled=score(task.target, hindsight.pooled),
            pooled_estimate=task.features.coefficients(hindsight.estimate),
            suspects=_suspects(task, [lone[key].predictions for key, scored in alone.items() if scored.mse >= 0]),
            intercepts={n: sampler.intercepts(each.estimates) if sampler else zeros for n, each in outcomes.items()},
        )


def _suspects(task: Task, lone: Sequence[Array]) -> tuple[Suspect, ...]:
    """From the readings, or their real parts; with inputs, also from how well a lone filter predicts them."""
    target, predictions = np.ascontiguousarray(task.target.real), None
    if task.features.inputs and lone:
        predictions = lone[0].real.copy()
        for column in np.moveaxis(task.inputs, 2, 0) if task.gaps else ():
            if not (lacking := np.isnan(column)).all():  # a poor prediction from too few inputs is no sensor's fault
                predictions[lacking] = np.nan
    spells = [(*spell, "frozen") for spell in frozen_spells(target)]
    spells += [(*spell, "noisy") for spell in noisy_spells(target, predictions)]
    names, times = task.scenario.network.names, task.times
    return tuple(Suspect(names[k], reason, times[start], times[end]) for k, start, end, reason in sorted(spells))


def _filter(setup: Setup) -> Any:
    options = tuple((name, np.asarray(value).tobytes()) for name, value in setup.law.options.items())
    return setup.law.part, setup.step.tobytes(), options


def _work(jobs: Sequence[Iterator[float]], task: Task, progress: Progress) -> None:
    """Go through the jobs, two at a time if they are long. An interruption stops each at its next step."""
    done, stopped = [0.0] * len(jobs), threading.Event()

    def report() -> None:
        if progress:
            progress(sum(done) / len(jobs))

    def finish(i: int, tick: Callable[[], None]) -> None:
        for fraction in jobs[i]:
            done[i] = fraction
            if stopped.is_set():
                return
            tick()

    if len(jobs) == 1 or task.target.size < THREAD_CELLS:
        for i in range(len(jobs)):
            finish(i, report)
        return
    with ThreadPoolExecutor(2) as pool:
        try:
            futures = [pool.submit(finish, i, lambda: None) for i in range(len(jobs))]
            while wait(futures, POLL_SECONDS).not_done:
                report()
            for future in futures:
                future.result()
        finally:
            stopped.set()
