"""Runs one whole experiment."""

from difflms.files.experiment import Experiment
from difflms.parts.setup import blaming
from difflms.results.runs import Runs
from difflms.simulation.beside import with_theory
from difflms.simulation.job import Job
from difflms.simulation.run import simulate
from difflms.studies.designs import Progress, all_algorithms, given_algorithms, stage


def run_experiment(
    experiment: Experiment,
    *,
    threads: int | None = None,
    theory: bool = True,
    small_step: bool = False,
    progress: Progress = None,
) -> Runs:
    """Work out the experiment's designs, simulate all its algorithms, and put the theory beside them."""
    spec, scenario = experiment.spec, experiment.scenario
    algorithms = given_algorithms(experiment)
    if len(algorithms) < len(experiment.algorithms):
        with blaming(experiment.name):  # designing takes a while, so first refuse what could not then be simulated
            Job(scenario, algorithms, spec.iterations, spec.seed).check(spec.trials, threads)
        algorithms, progress = all_algorithms(experiment, stage(progress, 0, 2)), stage(progress, 1, 2)
    with blaming(experiment.name):
        runs = simulate(
            scenario, algorithms, spec.iterations, spec.trials, spec.seed, threads=threads, progress=progress
        )
    return with_theory(runs, small_step) if theory else runs
