"""Powers are averaged in linear units, and turned into decibels last."""

from typing import Any

import numpy as np


def db(power: Any) -> Any:
    """10 log10, with -inf for zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 10 * np.log10(power)


def stderr_db(mean: Any, stderr: Any) -> Any:
    """A standard error in decibels, to first order."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 10 / np.log(10) * np.divide(stderr, mean)
