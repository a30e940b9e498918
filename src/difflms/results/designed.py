"""How a design compares with the algorithm that it replaces."""

import math
from dataclasses import dataclass
from typing import Any

from difflms.problem.checks import Array


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Errors are the steady-state `objective`, "msd" or "emse". Gains are positive where the design is lower.

    gain_stderr_db: None if the figures are exact, and else the standard error of the simulation that gave them.
    centralized_db: a centralised filter of equal speed, with steps suited to the nodes' noise; None if none is as fast.
    misjudged_gain_db: the gain, in each of several draws, if every node's noise and every link's noise on estimates
        is in truth 3 dB above or below what both algorithms were made for.
    times, reference_times: the iterations to fall by each of `levels_db`, without noise or loss.
    """

    objective: str
    error_db: float
    reference_db: float
    gain_stderr_db: float | None
    centralized_db: float | None
    misjudged_gain_db: Array
    equal_speed: bool
    levels_db: Array
    times: Array
    reference_times: Array

    @property
    def gain_db(self) -> float:
        return 0.0 if self.error_db == self.reference_db else self.reference_db - self.error_db

    @property
    def above_centralized_db(self) -> float | None:
        if self.centralized_db is None:
            return None
        return 0.0 if self.error_db == self.centralized_db else self.error_db - self.centralized_db

    def summary(self) -> dict[str, Any]:
        """The `assessment` entry of the JSON of `difflms design`."""
        return {"gain_db": self.gain_db, "above_centralized_db": self.above_centralized_db} | vars(self)

    def __repr__(self) -> str:
        if self.error_db == math.inf:
            return "Assessment(unstable)"
        above = "" if self.centralized_db is None else f", {self.above_centralized_db:.2f} dB above centralised"
        above += "" if self.equal_speed else "; slower than the reference"
        left = f"{self.misjudged_gain_db.mean():.2f} dB if the noise is misjudged"
        return f"Assessment({self.objective.upper()} {self.error_db:.2f} dB, gain {self.gain_db:.2f} dB, {left}{above})"
