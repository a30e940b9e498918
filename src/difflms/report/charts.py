"""Charts of the steady state: node by node, and by the source of the error."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from difflms.problem.checks import Array
from difflms.report.figures import PAGE_WIDTH, colour, plain, thinned
from difflms.report.maps import MOST_NAMED
from difflms.results.analysis import SOURCES


def draw_profiles(figure: Figure, nodes: Sequence[Any], panels: Mapping[str, Mapping[str, Array]]) -> Figure:
    """A panel for each quantity, and in it a line over the nodes for each name. Past 50 nodes, values are sorted."""
    few = len(nodes) <= MOST_NAMED
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    names = list(dict.fromkeys(name for lines in panels.values() for name in lines if name))
    keys, at = {}, thinned(len(nodes))
    for ax, (quantity, lines) in zip(axes, panels.items(), strict=True):
        ax.set_ylabel(quantity)
        for name, values in lines.items():
            shade = colour(names.index(name)) if name else "0.25"
            (keys[name],) = ax.plot(at, values if few else np.sort(values)[at], color=shade, marker="o" * few, ms=3)
    if few:
        ticks = [plain(node, 16) for node in nodes]
        axes[-1].set_xticks(at, ticks, rotation=90 if max(map(len, ticks)) > 3 else 0)
    axes[-1].set_xlabel("Node" if few else "Nodes, in rising order of each quantity")
    if names:
        labels = [plain(name, 32) for name in names]
        figure.legend([keys[name] for name in names], labels, loc="outside lower center", ncols=3)
    figure.set_size_inches(PAGE_WIDTH, 1.2 + 1.7 * len(panels) + 0.06 * len(names))
    return figure


def draw_budget(figure: Figure, budgets: Mapping[str, Mapping[str, float]]) -> Figure:
    """A bar for each name, split into the share of its MSD that each key of `SOURCES` causes."""
    parts = np.array([[budget.get(source, 0.0) for source in SOURCES] for budget in budgets.values()])
    totals = parts.sum(axis=1, keepdims=True)
    shares = np.divide(100 * parts, totals, out=np.zeros_like(parts), where=totals > 0)
    ax, rows, starts = figure.subplots(), np.arange(len(budgets)), shares.cumsum(axis=1) - shares
    for i, source in enumerate(SOURCES.values()):
        if np.abs(shares[:, i]).max() >= 0.05:
            bars = ax.barh(rows, shares[:, i], left=starts[:, i], height=0.7, color=colour(i), label=source)
            ax.bar_label(bars, [f"{s:.0f}" if s >= 4 else "" for s in shares[:, i]], label_type="center", color="white")
    ax.set_yticks(rows, [plain(name) for name in budgets])
    ax.set(xlabel="Share of the steady-state MSD (%)", xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))
    ax.grid(False)
    if ax.containers:
        figure.legend(loc="outside lower center", ncols=3)
    figure.set_size_inches(PAGE_WIDTH, 1.0 + 0.27 * len(rows))
    return figure
