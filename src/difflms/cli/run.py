from pathlib import Path
from typing import Annotated, Any

import typer

from difflms.cli.console import ExperimentArgument, JsonOption, MatOption, OutOption, print_json, progress, say
from difflms.errors import InputError


def run(
    source: ExperimentArgument,
    trials: Annotated[int | None, typer.Option(min=1, metavar="N", help="In place of the file's trials.")] = None,
    iterations: Annotated[int | None, typer.Option(min=1, metavar="N", help="In place of its iterations.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="In place of its seed.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="By default, every core.")] = None,
    no_theory: Annotated[bool, typer.Option("--no-theory", help="Leave the theory out.")] = False,
    small_step: Annotated[bool, typer.Option("--small-step", help="Show the papers' small-step theory.")] = False,
    out: OutOption = None,
    mat: MatOption = False,
    as_json: JsonOption = False,
) -> None:
    """Simulate an experiment, with the theory beside it."""
    from difflms.files.experiment import load_experiment
    from difflms.files.folder import OutputFolder
    from difflms.files.runs import run_dataset, run_json
    from difflms.report.output import REPORT, RUN_FILES, store
    from difflms.studies.run import run_experiment

    if no_theory and small_step:
        raise InputError("give --no-theory or --small-step, not both")
    if mat and out is None:
        raise InputError("--mat needs --out, the folder to store it in")
    changed = {"trials": trials, "iterations": iterations, "seed": seed}
    experiment = load_experiment(source).with_values({k: v for k, v in changed.items() if v is not None})
    if experiment.spec.sweep:
        raise InputError(f"{experiment.name}: this version cannot run a [sweep]")
    folder = None if out is None else OutputFolder(out, "run", experiment.digest, RUN_FILES, experiment.spec.trials)

    with progress("Running") as advance:
        runs = run_experiment(
            experiment, threads=threads, theory=not no_theory, small_step=small_step, progress=advance
        )
    try:
        if as_json:
            print_json(run_json(runs))
        else:
            _print_table(runs)
    finally:  # a pipe that closed early must not cost the result
        if folder is not None:
            result = run_dataset(runs, experiment.text(folder.path))
            flags = " --no-theory" * no_theory + " --small-step" * small_step
            result.attrs |= {"title": Path(source).stem, "command": f"difflms run experiment.toml{flags}"}
            store(result, folder.claim(), mat=mat)
            say(f"Stored in {folder.path}; open {folder.path / REPORT}")


def _print_table(runs: Any) -> None:
    from difflms.files.runs import run_summary
    from difflms.report.summary import conclusion, run_table, setting
    from difflms.report.table import printable

    network, summary = runs.scenario.network, run_summary(runs)
    heading = setting(network.nodes, network.edges, runs.scenario.model.target, runs.trials, runs.iterations, runs.seed)
    print(heading, run_table(summary, runs.trials).text(), printable(conclusion(summary)), sep="\n\n", flush=True)
