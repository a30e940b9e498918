"""The frame that `theory` and `design` share: work through an experiment or its sweep, print, and store."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from difflms.cli.console import print_json, progress, say
from difflms.errors import InputError


def find(
    kind: str, flags: str, work: Callable[..., Any], source: str, out: Path | None, mat: bool, as_json: bool
) -> None:
    """`work(experiment, progress=...)` gives the findings. `flags` repeats the options that decide them."""
    from difflms.files.experiment import load_experiment
    from difflms.files.findings import findings_dataset
    from difflms.files.folder import OutputFolder
    from difflms.report.output import FINDINGS_FILES, REPORT, store

    if mat and out is None:
        raise InputError("--mat needs --out, the folder to store it in")
    experiment = load_experiment(source)
    if experiment.spec.sweep:
        if out is not None:
            raise InputError(f"{experiment.name}: --out stores one experiment; for a [sweep] use --json, or `run`")
        _sweep(kind, work, experiment, as_json)
        return
    folder = None if out is None else OutputFolder(out, kind, experiment.digest + flags, FINDINGS_FILES)
    with progress(kind.capitalize()) as advance:
        findings = work(experiment, progress=advance)
    try:
        print_json(_json(kind, findings)) if as_json else print(_text(kind, findings), flush=True)
    finally:  # a pipe that closed early must not cost the result
        if folder is not None:
            result = findings_dataset(findings, experiment, folder.path)
            result.attrs |= {"title": Path(source).stem, "command": f"difflms {kind} experiment.toml{flags}"}
            store(result, folder.claim(), mat=mat)
            say(f"Stored in {folder.path}; open {folder.path / REPORT}")


def _sweep(kind: str, work: Callable[..., Any], experiment: Any, as_json: bool) -> None:
    from difflms.files.experiment.sweep import axes_of, combinations, described, points_of
    from difflms.report.table import printable
    from difflms.studies.designs import stage

    axes, shown = axes_of(experiment), list[Any]()
    settings = list(combinations(axes))
    with progress(kind.capitalize()) as advance:
        for values, point in zip(settings, points_of(experiment, axes), strict=True):
            findings = work(point, progress=stage(advance, len(shown), len(settings)))
            if as_json:
                shown.append({"values": values} | _json(kind, findings))
            else:
                shown.append(f"{printable(described(values))}\n{_text(kind, findings)}")
    print_json({"network": shown[0]["network"], "points": shown}) if as_json else print(*shown, sep="\n\n", flush=True)


def _json(kind: str, findings: Any) -> dict[str, Any]:
    from difflms.files.findings import design_json, theory_json

    return design_json(findings) if kind == "design" else theory_json(findings)


def _text(kind: str, findings: Any) -> str:
    from difflms.files.findings import design_summary, theory_summary
    from difflms.report import findings_text as text
    from difflms.report.table import printable

    if kind == "design":
        summary = design_summary(findings)
        tables, conclusion = [text.design_table(summary)], text.design_conclusion(summary)
    else:
        summary = theory_summary(findings)
        tables, conclusion = [text.theory_table(summary)], text.theory_conclusion(summary)
        tables += filter(None, [text.budget_table(summary)])
    network = findings.scenario.network
    heading = text.setting(network.nodes, network.edges, findings.scenario.model.target)
    return "\n\n".join([heading, *(table.text() for table in tables), printable(conclusion)])
