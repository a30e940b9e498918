"""Fills the folder that `--out` names, for a result of any kind."""

from importlib import import_module
from pathlib import Path

from difflms.errors import unknown
from difflms.files.folder import write_text
from difflms.files.stored import MAT, RESULTS, Dataset, save_mat, save_netcdf
from difflms.report.page import REPORT

# For each kind of result, the module whose `write_report(result, folder)` draws it.
REPORTERS = {
    "run": "difflms.report.run",
    "fit": "difflms.report.fit",
}
EXPERIMENT = "experiment.toml"
COMMON_FILES = (RESULTS, MAT, REPORT, EXPERIMENT)


def figure_files(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}.{suffix}" for name in names for suffix in ("png", "pdf"))


RUN_FILES = (*COMMON_FILES, "curves.csv", "nodes.csv", *figure_files("curves", "network", "nodes"))
FIT_FILES = (*COMMON_FILES, "predictions.csv", "nodes.csv", *figure_files("errors", "network", "nodes"))


def store(result: Dataset, folder: Path, *, mat: bool = False) -> None:
    """`folder` is what `OutputFolder.claim` gave. The result is written first, so that all else can be redrawn."""
    save_netcdf(result, folder / RESULTS)
    if result.attrs.get("experiment"):
        write_text(folder / EXPERIMENT, result.attrs["experiment"])
    redraw(result, folder, mat=mat)


def redraw(result: Dataset, folder: Path, *, mat: bool = False) -> None:
    if (kind := result.attrs.get("kind")) not in REPORTERS:
        raise unknown("kind of result", kind, REPORTERS)
    if mat or (folder / MAT).exists():
        save_mat(result, folder / MAT)
    import_module(REPORTERS[kind]).write_report(result, folder)
