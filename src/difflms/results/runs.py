"""The results of one simulation, by algorithm."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from difflms.parts.algorithm import Algorithm
from difflms.problem.scenario import Scenario
from difflms.results.simulated import Simulated


@dataclass(frozen=True, eq=False, repr=False)
class Runs(Mapping[str, Simulated]):
    """A mapping from each algorithm's name to its `Simulated`, with what it takes to repeat the run."""

    scenario: Scenario
    algorithms: Mapping[str, Algorithm]
    simulated: Mapping[str, Simulated]
    iterations: int
    trials: int
    seed: int

    def __getitem__(self, name: str) -> Simulated:
        return self.simulated[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.simulated)

    def __len__(self) -> int:
        return len(self.simulated)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {result!r}" for name, result in self.items())
