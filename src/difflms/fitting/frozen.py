"""Finds runs of equal readings that are far longer than healthy sensors of this kind give."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from difflms.lanes import isnan, maximum, minimum, where
from difflms.lanes.control import loop, when
from difflms.lanes.kernel import Kernel
from difflms.lanes.memory import Local, integer, table
from difflms.lanes.values import Lanes
from difflms.problem.checks import Array

# A run is frozen from this many readings (at a limit, and between the limits), and this many times the longest run of
# most nodes and the node's own RANK-th longest. So a node may freeze RANK - 1 times before that is its habit.
SHORTEST, FACTOR, RANK = (24, 12), 3.5, 5


def frozen_spells(target: Array) -> Iterator[tuple[int, int, int]]:
    """The node, and the first and last row, of each frozen run. Gaps do not end a run.

    Rain, light and counts rest at a limit for long, so a run at a node's least or greatest value is compared with
    all runs, and any other only with those between the limits.
    """
    times, nodes = target.shape
    limits = np.stack([np.fmin.reduce(target), np.fmax.reduce(target)], axis=1)
    runs, state = np.zeros((nodes, 2, RANK)), np.tile([np.nan, 0.0], (nodes, 1))
    arrays = {"target": target, "limits": limits, "runs": runs, "state": state, "nodes": np.array([nodes])}
    _kernel().bind(arrays)(0, times)
    _kernel().bind(arrays | {"target": np.full(nodes, np.inf)})(0, 1)  # ends each node's last run
    heard = ~np.isnan(limits[:, 0])
    typical = np.quantile(runs[heard, :, 0], 0.7, axis=0, method="lower") if heard.sum() > 1 else 0
    enough = np.maximum(SHORTEST, FACTOR * np.maximum(typical, runs[:, :, -1]))
    for k in np.flatnonzero((runs[:, :, 0] >= enough).any(axis=1)):
        values = target[rows := np.flatnonzero(~np.isnan(target[:, k])), k]
        starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
        lengths, between = np.diff(starts, append=len(values)), ~np.isin(values[starts], limits[k])
        for i in np.flatnonzero(lengths >= enough[k, between.astype(int)]):
            yield int(k), int(rows[starts[i]]), int(rows[starts[i] + lengths[i] - 1])


@cache
def _kernel() -> Kernel:
    """Keeps in "runs"[k] the longest runs so far, in falling order: of all, and of those between the limits."""

    def body(start: Lanes, stop: Lanes) -> None:
        nodes = integer("nodes")
        for t in loop(start, stop):
            for k in loop(0, nodes):
                y, state = table("target")[t * nodes + k].get(), table("state", (2,))[k]
                (last, length), longest = (state.at(0), state.at(1)), table("runs", (2, RANK))[k]
                ends = ~isnan(y) & (y != last)
                with when(ends & (length > longest.at(1, RANK - 1))):
                    limits = table("limits", (2,))[k]
                    for kind, run in enumerate(
                        (length, where((last > limits.at(0)) & (last < limits.at(1)), length, 0))
                    ):
                        carried = Local(value=run)
                        for rank in range(RANK):
                            held = longest.at(kind, rank)
                            longest.put((kind, rank), maximum(held, carried.get()))
                            carried.set(minimum(held, carried.get()))
                state.put((0,), where(ends, y, last))
                state.put((1,), where(ends, 1.0, length + ~isnan(y)))

    return Kernel(body, 1)
