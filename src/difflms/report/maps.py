"""Drawings of a network, with a value on each node and a weight on each link."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from difflms.problem.checks import Array
from difflms.problem.network import Network
from difflms.report.figures import PAGE_WIDTH, plain

MOST_NAMED = 50
MOST_LAID_OUT = 400
MOST_LINKS_DRAWN = 20_000
MOST_PANELS = 12
MOST_VECTOR_MARKS = 1000
LEAST_GAP = 0.09
# The lighter part of a scale, on which black text stays legible.
SHADES = ListedColormap(colormaps["YlOrRd"](np.linspace(0, 0.72, 128)))
BACKING = {"facecolor": "white", "alpha": 0.7, "pad": 0.3, "lw": 0}
CAPTION = (
    "A wedge points from a sender to a receiver, and its width is the weight that the receiver gives to that sender."
)


def can_draw(network: Network) -> bool:
    """A large network can be drawn only if it comes with positions."""
    return network.nodes <= MOST_LAID_OUT or _has_positions(network)


def draw_maps(
    figure: Figure, network: Network, weights: Mapping[str, Array], values: Array | None, label: str
) -> Figure:
    """A panel for each titled set of per-link `weights`, with nodes coloured by `values`, which `label` names."""
    points = _fitted(_apart(layout(network))) if network.nodes <= MOST_NAMED else layout(network)
    if not weights or network.links > MOST_LINKS_DRAWN:
        weights = {"": np.full(network.links, 0.1)}
    titles = list(weights)[:MOST_PANELS]
    columns = min(len(titles), 2 if len(titles) <= 4 else 3)
    rows, side = math.ceil(len(titles) / columns), min(4.6, (PAGE_WIDTH - 0.3) / columns)
    figure.set_size_inches(side * columns + 0.3, rows * (side * max(0.4, np.ptp(points[:, 1])) + 0.3) + 0.7)
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for ax in axes:
        ax.set_axis_off()
    for ax, title in zip(axes, titles, strict=False):
        ax.set(title=plain(title, int(side * 13)), aspect="equal", adjustable="datalim")
        ax.update_datalim([points.min(axis=0) - 0.04, points.max(axis=0) + 0.04])
        if network.links <= MOST_LINKS_DRAWN:
            _draw_links(ax, network, points, weights[title] * min(1, 3 / side))
        dots = _draw_nodes(ax, network, points, values, side)
    if values is not None:
        placing: dict[str, Any] = {"location": "bottom", "shrink": 0.5, "aspect": 35, "pad": 0.01, "fraction": 0.05}
        figure.colorbar(dots, ax=axes, label=label, ticks=MaxNLocator(5), **placing)
    if len(weights) > len(titles):
        figure.suptitle(f"The first {len(titles)} of {len(weights)}")
    return figure


def layout(network: Network) -> Array:
    """Where to draw each node, within the unit square. Nodes of unknown position stand in a row below the rest."""
    if not _has_positions(network):
        import networkx

        graph = networkx.Graph(zip(network.sender.tolist(), network.receiver.tolist(), strict=True))
        spread = networkx.kamada_kawai_layout if network.components == 1 and network.nodes <= 100 else _springs
        placed = spread(graph)
        return _fitted(np.array([placed[k] for k in range(network.nodes)]))
    points = np.array(network.positions)
    known = np.isfinite(points).all(axis=1)
    if network.geographic:
        points[:, 0] *= np.cos(np.radians(points[known, 1].mean()))
    points[known] = _fitted(points[known])
    row = np.linspace(0, 1, (~known).sum() + 2)[1:-1]
    points[~known] = np.c_[row, np.full(len(row), -0.1)]
    return _fitted(points)


def _springs(graph: Any) -> Any:
    import networkx

    return networkx.spring_layout(graph, seed=0)


def _has_positions(network: Network) -> bool:
    return network.positions is not None and np.isfinite(network.positions).all(axis=1).mean() > 0.5


def _apart(points: Array) -> Array:
    """Nudges nodes that would hide each other."""
    points = points + np.random.default_rng(0).normal(scale=1e-4, size=points.shape)
    for _ in range(60):
        offset = points[:, None] - points
        gap = np.linalg.norm(offset, axis=-1, keepdims=True) + 1e-12
        points = points + 0.3 * (offset / gap * np.maximum(LEAST_GAP - gap, 0)).sum(axis=1)
    return points


def _fitted(points: Array) -> Array:
    return (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1)


def _draw_links(ax: Any, network: Network, points: Array, weights: Array) -> None:
    """Each link is a wedge on its own side of the edge, so that both directions show."""
    between = network.sender != network.receiver
    start, end = points[network.sender[between]], points[network.receiver[between]]
    across = (end - start)[:, ::-1] * (1, -1)
    across /= np.maximum(np.hypot(*across.T), 1e-12)[:, None]
    width = np.nan_to_num(weights[between], posinf=0, neginf=0)[:, None] * min(0.06, 0.27 / math.sqrt(network.nodes))
    wedges = np.stack([start, start + across * width, end], axis=1)
    many = len(wedges) > MOST_VECTOR_MARKS
    ax.add_collection(PolyCollection(list(wedges), facecolor="#6f8fb0", edgecolor="#a9bbce", lw=0.25, rasterized=many))


def _draw_nodes(ax: Any, network: Network, points: Array, values: Array | None, side: float) -> Any:
    """Short names go inside their nodes, and long ones above."""
    names = [plain(name, 16) for name in network.names] if network.nodes <= MOST_NAMED else []
    inside = bool(names) and all(0 < len(name) <= 2 and name.isascii() and name.isalnum() for name in names)
    many, font = network.nodes > MOST_VECTOR_MARKS, 3.6 + 0.8 * side
    area = (1.75 * font) ** 2 if inside else min(14 * side, 400 * side**2 / network.nodes + 0.3)
    fill = {"color": SHADES(0.3)} if values is None else {"c": values, "cmap": SHADES, "plotnonfinite": True}
    dots = ax.scatter(*points.T, s=area, edgecolor="0.25", lw=0 if many else 0.4, zorder=3, rasterized=many, **fill)
    if inside:  # as outlines, which take a fraction of the time of a Text for each node of each panel
        placing = {"offsets": points, "offset_transform": ax.transData, "transform": Affine2D(), "zorder": 4}
        ax.add_collection(PathCollection(list(map(_outline, names)), [font**2], fc="k", lw=0, **placing), autolim=False)
        return dots
    for name, (x, y) in zip(names, points, strict=False):
        align = "left" if x < 0.15 else "right" if x > 0.85 else "center"
        ax.text(x, y + 0.09 / side, name, ha=align, size=font, in_layout=False, bbox=BACKING)
    return dots


@lru_cache(maxsize=MOST_NAMED)
def _outline(name: str) -> Path:
    """Centred, at a size of one point."""
    path = TextPath((0, 0), name, size=1)
    corners = path.vertices[path.codes != Path.CLOSEPOLY]
    return Path(path.vertices - (corners.min(axis=0) + corners.max(axis=0)) / 2, path.codes)
