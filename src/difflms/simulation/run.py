"""`simulate`."""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import reduce

from difflms.parts.algorithm import Algorithm
from difflms.problem.checks import whole
from difflms.problem.limits import MAX_TRIALS
from difflms.problem.scenario import Scenario
from difflms.results.runs import Runs
from difflms.simulation.job import Job


def simulate(
    scenario: Scenario,
    algorithms: Algorithm | Mapping[str, Algorithm],
    iterations: int = 1000,
    trials: int = 100,
    seed: int = 0,
    *,
    threads: int | None = None,
    record: str | Sequence[str] = (),
    progress: Callable[[float], None] | None = None,
) -> Runs:
    """Run every algorithm on the same samples, from w = 0, and average over trials.

    algorithms: a mapping from names to algorithms; a single algorithm is named after its strategy.
    threads: by default, every core. The results do not depend on it.
    record: state to keep at every iteration, in each result's `history`: "estimate", "weights" for an adaptive
        rule, or any state that a part declares, such as the adaptive rule's "variance".
    progress: called now and then with the fraction done.
    """
    job = Job(scenario, algorithms, iterations, seed, record)
    with closing(job.tallies(0, whole(trials, "trials", 1, MAX_TRIALS), threads, progress)) as tallies:
        return job.result(reduce(operator.add, tallies))
