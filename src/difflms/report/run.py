"""What a simulation leaves behind: figures, tables and the report. Matplotlib is imported with this module."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from difflms.errors import InputError, unknown
from difflms.files.folder import OutputFolder, write_text
from difflms.files.runs import run_columns, run_dataset
from difflms.files.stored import Dataset, network_of, save_csv, save_mat, save_netcdf
from difflms.report import maps
from difflms.report.charts import draw_budget, draw_profiles
from difflms.report.curves import BAND_STDERRS, draw_curves
from difflms.report.figures import new_figure, save_figure, style
from difflms.report.output import RUN_FILES, store
from difflms.report.page import REPORT, how_to_repeat, page, paragraph, picture
from difflms.report.summary import conclusion, run_table, setting
from difflms.report.table import Table
from difflms.results.decibels import db
from difflms.results.runs import Runs
from difflms.simulation.beside import with_theory

CSV_DECIMALS = 4
NOISE = "Noise variance (dB)"
CURVES = f"Means over the trials, in bands of ±{BAND_STDERRS} standard errors. Broken lines are theory."
KEY = (
    "Figures are means over the last fifth of the iterations. The mean error is the bias plus sampling error. "
    "Bits are per node and iteration."
)


def write_report(result: Dataset, folder: Path) -> None:
    """Everything that is drawn from a stored result."""
    for name, along in ("curves", "iteration"), ("nodes", "node"):
        _save_table(result, along, folder / f"{name}.csv")
    with style():
        figures = _figures(result)
        for name, figure in figures.items():
            save_figure(figure, folder, name)
        write_text(folder / REPORT, _page(result, figures))


def plot(runs: Runs, what: str, theory: bool, small_step: bool) -> Figure:
    from matplotlib import pyplot

    drawings: dict[str, Callable[[Figure, Dataset], Figure]] = {
        "msd": draw_curves,
        "emse": lambda figure, result: draw_curves(figure, result, "emse"),
        "network": _draw_network,
        "nodes": _draw_nodes,
    }
    if what not in drawings:
        raise unknown("figure", what, drawings)
    if what == "network" and not maps.can_draw(runs.scenario.network):
        raise InputError(f"a network of over {maps.MOST_LAID_OUT} nodes needs positions to be drawn")
    result = run_dataset(with_theory(runs, small_step) if theory and what in ("msd", "emse") else runs)
    with style():
        return drawings[what](pyplot.figure(layout="constrained"), result)


def save(runs: Runs, path: str | os.PathLike[str], theory: bool, small_step: bool) -> None:
    writers: dict[str, Callable[[Dataset, Path], None]] = {
        ".nc": save_netcdf,
        ".mat": save_mat,
        ".csv": lambda result, path: _save_table(result, "iteration", path),
        ".html": _save_page,
    }
    path, result = Path(path), run_dataset(with_theory(runs, small_step) if theory else runs)
    if path.suffix.lower() in writers:
        writers[path.suffix.lower()](result, path)
    elif path.suffix[1:].isalpha() and not path.is_dir():
        raise InputError(f"{path}: save writes {', '.join(writers)} or a folder; for a figure, use plot().savefig")
    else:
        digest = hashlib.sha256(repr(list(runs)).encode() + result["msd_curve_db"].values.tobytes()).hexdigest()
        store(result, OutputFolder(path, "run", digest, RUN_FILES).claim())


def notebook_html(runs: Runs) -> str:
    result = run_dataset(runs)
    with style():
        curves = picture(draw_curves(new_figure(), result), _setting(result))
    return f"<div>{paragraph(conclusion(result))}{run_table(result, runs.trials).html()}{curves}</div>"


def _save_table(result: Dataset, along: str, path: Path) -> None:
    columns = run_columns(result, along)
    save_csv({key: values.round(CSV_DECIMALS) if "_db:" in key else values for key, values in columns.items()}, path)


def _save_page(result: Dataset, path: Path) -> None:
    with style():
        write_text(path, _page(result, _figures(result)))


def _figures(result: Dataset) -> dict[str, Figure]:
    figures = {"curves": draw_curves(new_figure(), result), "nodes": _draw_nodes(new_figure(), result)}
    if maps.can_draw(network_of(result)):
        figures["network"] = _draw_network(new_figure(), result)
    return figures


def _by_algorithm(result: Dataset, key: str) -> dict[str, Any]:
    """The rows of a variable, for the algorithms that have one."""
    rows = zip(result["algorithm"].values, result[key].values, strict=True) if key in result else ()
    return {str(name): row for name, row in rows if np.isfinite(row).any()}


def _noise_db(result: Dataset) -> Any:
    return db(result["noise_var"].values) if "noise_var" in result and result["noise_var"].any() else None


def _draw_network(figure: Figure, result: Dataset) -> Figure:
    found = _by_algorithm(result, "c") | _by_algorithm(result, "a1") | _by_algorithm(result, "a2")
    weights = {name: found[name] for name in map(str, result["algorithm"].values) if name in found}
    return maps.draw_maps(figure, network_of(result), weights, _noise_db(result), NOISE)


def _draw_nodes(figure: Figure, result: Dataset) -> Figure:
    noise = {} if (levels := _noise_db(result)) is None else {NOISE: {"": levels}}
    errors = dict(zip(map(str, result["algorithm"].values), result["node_msd_db"].values, strict=True))
    return draw_profiles(figure, result["node"].values, noise | {"MSD (dB)": errors})


def _setting(result: Dataset) -> str:
    nodes, attributes = result.sizes["node"], result.attrs
    edges = (result.sizes["link"] - nodes) // (1 if attributes["directed"] else 2)
    return setting(
        nodes, edges, result["target"].values, *(attributes[key] for key in ("trials", "iterations", "seed"))
    )


def _budget(result: Dataset) -> list[str]:
    rows = _by_algorithm(result, "theory_budget")
    if not rows:
        return []
    stand_ins = dict(zip(map(str, result["algorithm"].values), result["theory_approximates"].values, strict=True))
    sources = result["source"].values
    budgets = {name: dict(zip(sources, row, strict=True)) for name, row in rows.items() if not stand_ins[name]}
    caption = "Where the error comes from, by the theory, for the fixed rules."
    return [picture(draw_budget(new_figure(), budgets), caption)] if budgets else []


def _page(result: Dataset, figures: dict[str, Figure]) -> str:
    methods = list(zip(result["algorithm"].values, result["method"].values, strict=True))
    with_links = result.sizes["link"] <= maps.MOST_LINKS_DRAWN
    network = maps.CAPTION if with_links else "The nodes alone, as there are too many links to draw."
    sections = {
        "Steady state": [run_table(result, result.attrs["trials"]).html(), paragraph(KEY, "note")],
        "Learning curves": [picture(figures["curves"], CURVES)],
        "Network and weights": [picture(figures["network"], network)] if "network" in figures else [],
        "Node by node": [picture(figures["nodes"], "Each node's noise, and its steady-state error.")],
        "Error budget": _budget(result),
        "Algorithms": [Table(("algorithm", "method"), methods, text_columns=(0, 1)).html()],
        "Repeating this run": how_to_repeat(result.attrs),
    }
    return page(result.attrs.get("title", "Simulation"), _setting(result), conclusion(result), sections)
