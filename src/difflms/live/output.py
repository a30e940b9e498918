"""What a node writes: one JSON object for each reading."""

import cmath
from typing import Any, BinaryIO

import msgspec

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
    """Holds lines until `flush`, and so writes only whole ones."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._held = stream, list[Line]()
        self._encoder = msgspec.json.Encoder(enc_hook=_spelt)

    def write(self, line: Line) -> None:
        self._held.append(line)

    def flush(self) -> None:
        if self._held:
            lines, self._held = self._encoder.encode_lines(self._held), []
            self._stream.write(lines)
            self._stream.flush()
