"""The one error that a user's mistake raises, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can mend. The message says what, where and how; the command line exits 2 on it."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one if any is near."""
    choices = list(known)
    near = get_close_matches(str(name).lower(), choices, n=1)
    if near:
        return InputError(f"unknown {what} {name!r}; did you mean {near[0]!r}?")
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return InputError(f"unknown {what} {name!r}; " + (f"choose from {listed}" if choices else "there are none"))
