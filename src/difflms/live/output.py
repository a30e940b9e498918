"""What a node writes: one JSON object for each reading."""

import cmath
from typing import Any, BinaryIO

import msgspec
import numpy as np

from difflms.fitting.features import Features
from difflms.live.samples import Reading
from difflms.problem.checks import Array
from difflms.problem.network import Name

FORMAT_VERSION = 1


class Line(msgspec.Struct, gc=False):
    """`prediction` was made before the reading was seen, and `error` is the reading less it.

    `heard` counts the neighbours whose messages the round had, and `dropped` all the messages dropped so far.
    """

    format_version: int
    node: str | int
    round: int
    time: str
    prediction: Any
    error: Any
    estimate: list[Any]
    heard: int
    dropped: int


def _spelt(value: complex) -> str | None:
    return f"{value.real}{value.imag:+}j" if cmath.isfinite(value) else None


class Output:
    """Holds rounds until `flush`, which writes them as whole lines."""

    def __init__(self, stream: BinaryIO, name: Name, features: Features) -> None:
        self._stream, self._name, self._features = stream, name, features
        self._held: list[tuple[Reading, Any, Array, int]] = []
        self._encoder = msgspec.json.Encoder(enc_hook=_spelt)

    def write(self, reading: Reading, prediction: Any, estimate: Array, heard: int) -> None:
        self._held.append((reading, prediction, estimate, heard))

    def flush(self, dropped: int) -> None:
        if not self._held:
            return
        held, self._held = self._held, []
        with np.errstate(all="ignore"):
            rows = self._features.coefficients(np.array([estimate for _, _, estimate, _ in held])).tolist()
        lines = [
            Line(FORMAT_VERSION, self._name, at.round, at.time, guess, at.values[0] - guess, row, heard, dropped)
            for (at, guess, _, heard), row in zip(held, rows, strict=True)
        ]
        self._stream.write(self._encoder.encode_lines(lines))
        self._stream.flush()
