"""The life of a node: read a line, play its round, write a line, and now and then keep a checkpoint."""

import math
from collections.abc import Callable, Iterable
from time import monotonic
from typing import Any

from difflms.fitting.features import Stream
from difflms.fitting.node import Node
from difflms.live.output import Output
from difflms.live.peers import Neighbourhood
from difflms.live.samples import Reading
from difflms.problem.checks import all_finite

# Slots with no reading are played as missing samples, as `fit` does. Of a longer gap, only the end is played.
LONGEST_GAP = 10_000
SECONDS_BETWEEN_WRITES = 0.1
# A paced node that falls further behind its schedule than this does not hurry to make it up.
SLACK_SECONDS = 0.05


class Process:
    """`round` is the next one to play, or None if the first reading decides. `save(round)` keeps a checkpoint.

    `short_rounds` counts the readings whose round went on without some neighbour.
    """

    def __init__(
        self,
        node: Node,
        stream: Stream,
        peers: Neighbourhood,
        output: Output,
        round: int | None,
        save: Callable[[int], None],
    ) -> None:
        self.node, self.stream, self.peers, self.output, self.round = node, stream, peers, output, round
        self._save, self._saved_round, self._timing = save, round, peers.timing
        self._cycle, self._shares = node.cycle, node.shares_data
        self._saved, self._written, self._due = -math.inf, monotonic(), monotonic()
        self.short_rounds, self._diverged = 0, False

    def run(self, readings: Iterable[Reading]) -> None:
        for reading in readings:
            if reading.round != self.round and not self.peers.stopping:
                self._cross_gap(reading.round)
            if self._timing.rate:
                self._keep_pace(reading.round, self._timing.rate)
            if self.peers.stopping:
                break
            prediction, heard = self._play(reading.round, reading.values[0], reading.values[1:])
            self.output.write(reading, prediction, self.node.estimate, heard)
            self.short_rounds += heard < len(self.peers.speakers)
            if monotonic() > self._written + SECONDS_BETWEEN_WRITES:
                self._store()
        self._store(at_once=True)

    def readable(self, file: int) -> bool:
        """Wait for input, attending to the peers meanwhile. False if the node is to stop."""
        while not self.peers.stopping:
            self._store()
            if self.peers.idle(file=file):
                return True
        return False

    def _cross_gap(self, until: int) -> None:
        if self.round is None:
            self.round = until
        elif until - self.round > LONGEST_GAP:
            self.round = until - min(self.stream.features.lags + 1, LONGEST_GAP)
        while self.round < until and not self.peers.stopping:
            self._play(self.round, math.nan, [math.nan] * len(self.stream.features.inputs))

    def _keep_pace(self, round: int, rate: float) -> None:
        while (left := self._due - monotonic()) > 0 and not (self.peers.stopping or self.peers.lags(round)):
            self._store()
            self.peers.idle(left)
        self._due = monotonic() - min(max(-left, 0), SLACK_SECONDS) + 1 / rate

    def _play(self, round: int, target: Any, inputs: Any) -> tuple[Any, int]:
        """The prediction, and how many neighbours were heard in every exchange."""
        node, peers = self.node, self.peers
        u, d = self.stream.sample(target, inputs)
        step, heard, predicted = round * peers.exchanges, len(peers.speakers), math.nan
        for call in self._cycle:
            if call == "combine":
                node.combine(inbox := peers.exchange(step, node.message()), checked=True)
            elif self._shares:
                inbox = peers.exchange(step, node.share(u, d), once=True)
                predicted = node.adapt(u, d, inbox, checked=True)
            else:
                predicted = node.adapt(u, d, checked=True)
                continue
            step, heard = step + 1, min(heard, len(inbox))
        self.round = round + 1
        return self.stream.prediction(predicted), heard

    def _store(self, at_once: bool = False) -> None:
        """Lines go out before the checkpoint that covers them, so a crash may repeat some but loses none."""
        self.output.flush(self.peers.dropped.total())
        self._written = monotonic()
        if not (self._diverged or all_finite(self.node.estimate)):
            self._diverged = True
            self.peers.report("the estimate has diverged; take a smaller step, and delete any checkpoint")
        due = at_once or self._written >= self._saved + self._timing.checkpoint_every
        if due and self.round is not None and self.round != self._saved_round:
            self._save(self.round)
            self._saved, self._saved_round = monotonic(), self.round
