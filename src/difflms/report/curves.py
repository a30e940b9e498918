"""Learning curves, with their error bands and theory."""

import math
import re
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from difflms.files.stored import Dataset
from difflms.report.figures import PAGE_WIDTH, colour, plain, thinned

BAND_STDERRS = 2
DASHED, DOTTED = (0, (4, 2.5)), (0, (1, 1.6))


def draw_curves(figure: Figure, result: Dataset, measure: str = "msd") -> Figure:
    """`measure` is "msd" or "emse". ATC and CTA get a panel each if there are several of both."""
    result = result[[key for key in result.data_vars if set(result[key].dims) <= {"algorithm", "iteration"}]]
    result = result.isel(iteration=thinned(result.sizes["iteration"]))
    panels = _panels(result)
    names = list(dict.fromkeys(label for panel in panels.values() for label in panel))
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for ax, (title, panel) in zip(axes, panels.items(), strict=True):
        for label, i in panel.items():
            _draw_one(ax, result.isel(algorithm=i), measure, names.index(label))
        ax.set(title=title, xlabel="Iteration", xlim=(0, result.attrs["iterations"]))
    axes[0].set(ylabel=f"Network {measure.upper()} (dB)", ylim=_limits(result, measure))

    diverged = {label for panel in panels.values() for label, i in panel.items() if result["diverged"].values[i]}
    keys = [
        (Line2D([], [], color=colour(i), lw=2), plain(n) + " (diverged)" * (n in diverged)) for i, n in enumerate(names)
    ]
    keys += _theory_keys(result)
    width = PAGE_WIDTH if len(panels) > 1 else 5.5
    columns = max(1, min(4, int(width / (0.55 + 0.062 * max(len(label) for _, label in keys)))))
    figure.legend(*zip(*keys, strict=True), loc="outside lower center", ncols=columns)
    figure.set_size_inches(width, 3.2 + 0.18 * math.ceil(len(keys) / columns))
    return figure


def _panels(result: Dataset) -> dict[str, dict[str, int]]:
    """Each panel's algorithms by label. "atc-uniform" and "cta-uniform" share a label, and so a colour."""
    names, strategies = [str(name) for name in result["algorithm"].values], list(result["strategy"].values)
    if min(strategies.count("atc"), strategies.count("cta")) < 2:
        return {"": {name: i for i, name in enumerate(names)}}
    panels: dict[str, dict[str, int]] = {}
    for strategy, rival in ("atc", "cta"), ("cta", "atc"):
        panel = panels[strategy.upper()] = {}
        for i, name in enumerate(names):
            if strategies[i] != rival:
                short = re.sub(rf"(?i)^{strategy}[-_ ](?=.)", "", name)
                panel[name if short in names or short in panel else short] = i
    return panels


def _draw_one(ax: Any, one: Dataset, measure: str, index: int) -> None:
    x, y = one["iteration"].values, one[f"{measure}_curve_db"].values
    ax.plot(x, y, color=colour(index), lw=0.9, marker="." if len(x) == 1 else None)
    if measure == "msd" and not one["diverged"]:
        band = BAND_STDERRS * one["msd_curve_stderr_db"].values
        ax.fill_between(x, y - band, y + band, color=colour(index), alpha=0.18, lw=0)
    if "theory" in one and np.isfinite(level := float(one[f"theory_{measure}_db"])):
        curve = one.get(f"theory_{measure}_curve_db", np.nan * x)
        line = DOTTED if one["theory_approximates"].item() else DASHED
        curve = np.full(len(x), level) if np.isnan(curve).all() else curve
        ax.plot(x, curve, color=colour(index, 0.45), ls=line, lw=0.9, zorder=3)


def _theory_keys(result: Dataset) -> list[tuple[Line2D, str]]:
    if "theory" not in result:
        return []
    drawn = np.isfinite(result["theory_msd_db"].values)
    shown = zip(result["theory"].values[drawn], result["theory_approximates"].values[drawn], strict=True)
    return [
        (
            Line2D([], [], color="0.15", ls=DOTTED if rule else DASHED),
            f"{kind} theory" + f" of {plain(rule)}" * bool(rule),
        )
        for kind, rule in sorted(set(shown))
    ]


def _limits(result: Dataset, measure: str) -> tuple[float, float]:
    """Room for every curve that stayed bounded. One that diverged leaves by the top."""
    curves, diverged = result[f"{measure}_curve_db"].values, result["diverged"].values > 0
    seen = [curves[~diverged].ravel(), np.minimum(curves[diverged], curves[diverged, :1] + 20).ravel()]
    if "theory" in result:
        seen.append(result[f"theory_{measure}_db"].values)
    values = np.concatenate(seen)
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    margin = max(1.0, 0.04 * np.ptp(values))
    return values.min() - margin, values.max() + margin
