"""What all figures share: one style, safe text, and saving. Draw and save them inside `with style():`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from difflms.files.folder import atomically
from difflms.problem.checks import Array
from difflms.report.table import abridged, printable

# Okabe and Ito's colours, which stay apart under colour blindness, and then some of Tol's.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777", "#882255", "#999933", "#332288")
PAGE_WIDTH = 7.16  # inches: both columns of an IEEE page
MOST_POINTS = 1000
FORMATS: dict[str, Any] = {"png": {"pil_kwargs": {"compress_level": 3}}, "pdf": {"metadata": {"CreationDate": None}}}
SHAPING_TABLES = ["GDEF", "GPOS", "GSUB", "MATH", "kern"]
STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # or each drawing measures every tick again, to keep the title clear of them
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 8.5,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",  # a browser has fonts for scripts that Matplotlib's lack
    "svg.hashsalt": "difflms",
    "text.parse_math": True,
    "text.usetex": False,
}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def new_figure() -> Figure:
    """A figure that pyplot does not know of, so that it needs no display and is not kept."""
    return Figure(layout="constrained")


def plain(text: object, longest: int = 40) -> str:
    """Users' text for a label: on one line, never read as mathtext, and shortened in the middle if long."""
    return abridged(printable(text), longest).replace("$", r"\$")


def colour(index: int, shade: float = 1.0) -> Any:
    return tuple(shade * part for part in to_rgb(COLOURS[index % len(COLOURS)]))


def thinned(count: int) -> Array:
    """The indices to draw of a curve of `count` points: all of them, or as many as a page can show."""
    return np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(int)


def save_figure(figure: Figure, folder: Path, name: str) -> None:
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
        figure.set_layout_engine(None)  # or every format would lay it out and draw it twice
    for suffix, options in FORMATS.items():
        with atomically(folder / f"{name}.{suffix}") as scratch, _without_shaping_tables():
            figure.savefig(scratch, dpi=200, **options)


@contextmanager
def _without_shaping_tables() -> Iterator[None]:
    """A PDF's glyphs are already placed, yet cutting down a font's tables for placing them takes half of its time."""
    from fontTools.subset import Options

    dropped = getattr(Options, "_drop_tables_default", [])
    dropped += SHAPING_TABLES
    try:
        yield
    finally:
        del dropped[-len(SHAPING_TABLES) :]
