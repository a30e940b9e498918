"""Theory beside a simulation."""

from dataclasses import replace

from difflms.results.analysis import Analysis
from difflms.results.runs import Runs


def with_theory(runs: Runs, small_step: bool = False, *, curves: bool = True) -> Runs:
    """`runs` with its `theory` filled in, unless it already has the one asked for."""
    if runs.theory and all(t.small_step == small_step for t in runs.theory.values() if isinstance(t, Analysis)):
        return runs
    from difflms.theory.companion import theory_beside

    theory = {
        name: theory_beside(runs.scenario, algorithm, runs.iterations if curves else None, small_step=small_step)
        for name, algorithm in runs.algorithms.items()
    }
    return replace(runs, theory=theory)
