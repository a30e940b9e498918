"""The largest inputs that difflms takes. Anything larger is refused before work starts."""

import psutil

from difflms.errors import InputError

MAX_NODES = 10_000_000
MAX_LINKS = 200_000_000
MAX_SIZE = 16_384
MAX_ITERATIONS = 100_000_000
MAX_TRIALS = 1_000_000_000
MAX_POINTS = 100_000
MAX_SWEPT_KEYS = 16
MAX_SEED = 2**63 - 1
# Standard errors square a squared error, which must not overflow.
MAX_MAGNITUDE = 1e60


def memory_budget() -> int:
    """The bytes that one job may take: four fifths of what is free."""
    return int(0.8 * psutil.virtual_memory().available)


def require_memory(needed: float, what: str, advice: str) -> None:
    if needed > 2**26 and needed > (budget := memory_budget()):
        raise InputError(
            f"{what} needs {needed / 1e9:,.1f} GB of memory, and {budget / 1e9:,.1f} GB is available; {advice}"
        )
