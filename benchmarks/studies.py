"""What a sweep of hundreds of small points costs, against its bare simulations."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

import difflms as dl
from benchmarks.timing import best_seconds, table
from difflms.files.experiment.sweep import axes_of, points_of, with_sweep

VALUES = {"algorithms.*.step": np.geomspace(0.01, 0.1, 15), "seed": range(20)}
SIZES = {"tiny": {"iterations": 300, "trials": 8}, "small": {"iterations": 1000, "trials": 16}}


def timed(work):
    """Seconds, and the cores that were busy."""
    cpu, wall = time.process_time(), time.perf_counter()
    seconds = best_seconds(work, 2)
    return seconds, (time.process_time() - cpu) / (time.perf_counter() - wall)


def rows(size, out):
    experiment = with_sweep(dl.load_experiment("fair-comparison").with_values(SIZES[size]), VALUES)
    ready = [
        (p.scenario, p.algorithms, *SIZES[size].values(), p.spec.seed)
        for p in points_of(experiment, axes_of(experiment))
    ]

    def stored():
        shutil.rmtree(out, ignore_errors=True)
        dl.sweep(experiment, theory=False, out=out)

    ways = {
        "a loop over `simulate`, scenarios ready built": lambda: [dl.simulate(*arguments) for arguments in ready],
        "sweep": lambda: dl.sweep(experiment, theory=False),
        "sweep with theory": lambda: dl.sweep(experiment),
        "sweep with `out`, report included": stored,
        "the same again, with nothing left to run": lambda: dl.sweep(experiment, theory=False, out=out),
    }
    bare = None
    for name, work in ways.items():
        seconds, busy = timed(work)
        bare = bare or seconds
        yield f"{len(ready)} {size}", name, f"{1e3 * seconds / len(ready):.1f}", f"{seconds / bare:.2f}", f"{busy:.1f}"


def main():
    with tempfile.TemporaryDirectory() as folder:
        header = ("Points", "Way", "ms a point", "Over the loop", "Cores busy")
        table(header, (row for size in SIZES for row in rows(size, Path(folder) / "out")))


if __name__ == "__main__":
    main()
