"""Clocks and tables for the benchmarks."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"


def best_seconds(work, repeats=3):
    """The shortest of several calls, which is the one least disturbed by the rest of the machine."""
    took = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        took.append(time.perf_counter() - start)
    return min(took)


def command(*arguments, **environment):
    """Seconds and peak megabytes of one whole `difflms` command."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "difflms", *map(str, arguments)], stdout=subprocess.DEVNULL, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"difflms {arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def table(header, rows):
    """Print a Markdown table, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
