"""The theory of several algorithms as JSON, as columns and as arrays, alone or beside a simulation."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from difflms.files.stored import Variables, labels
from difflms.problem.checks import Array
from difflms.results.analysis import SOURCES, Analysis

# An analysis, the reason why there is none, or None if none was asked for.
Theory = Analysis | str | None


def theory_entry(theory: Theory) -> dict[str, Any]:
    return {
        "theory": theory.summary() if isinstance(theory, Analysis) else None,
        "no_theory": theory if isinstance(theory, str) else None,
    }


def theory_columns(theories: Sequence[Analysis | str], *more: str) -> dict[str, list[Any]]:
    """One entry per algorithm. `more` names further figures of an `Analysis`."""
    figures = {f"theory_{key}": stacked(of_theory(theories, key)).tolist() for key in ("msd_db", "emse_db", *more)}
    return {
        "theory": [_kind(theory) for theory in theories],
        **figures,
        "theory_approximates": [rule or "" for rule in of_theory(theories, "approximates")],
        "theory_note": [_note(theory) for theory in theories],
    }


def theory_arrays(theories: Sequence[Theory]) -> Variables:
    """Each variable's dimensions, and its array for each algorithm, or None where one has none."""
    found: Variables = {}
    for keys, dimension in (("node_msd_db", "node_emse_db"), "node"), (("msd_curve_db", "emse_curve_db"), "iteration"):
        found |= {f"theory_{key}": ([dimension], of_theory(theories, key)) for key in keys}
    budgets = [budget and [budget[key] for key in SOURCES] for budget in of_theory(theories, "budget")]
    return found | {"theory_budget": (["source"], budgets)}


def by_algorithm(columns: dict[str, list[Any]], arrays: Variables) -> Variables:
    """Columns and arrays as variables along `algorithm`, without those that no algorithm has."""
    variables: Variables = {
        key: ("algorithm", labels(values) if isinstance(values[0], str) else np.array(values))
        for key, values in columns.items()
    }
    for name, (dimensions, rows) in arrays.items():
        if any(row is not None for row in rows):
            variables[name] = (("algorithm", *dimensions), stacked(rows))
    if "theory_budget" in variables:
        variables["source"] = ("source", labels(list(SOURCES)))
    return variables


def of_theory(theories: Sequence[Theory], key: str) -> list[Any]:
    return [getattr(theory, key) if isinstance(theory, Analysis) else None for theory in theories]


def stacked(arrays: Iterable[Any]) -> Array:
    """One row per algorithm, with NaN in place of None."""
    return np.array(np.broadcast_arrays(*(np.nan if array is None else array for array in arrays)))


def _kind(theory: Analysis | str) -> str:
    if isinstance(theory, str):
        return "none"
    return "unstable" if not theory.stable else "small-step" if theory.small_step else "exact"


def _note(theory: Analysis | str) -> str:
    if isinstance(theory, str):
        return theory if "theory" in theory else f"no theory: {theory}"
    return theory.note or ""
