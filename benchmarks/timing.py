"""Clocks and tables for the benchmarks."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
# A process's peak memory counts that of its parent, so a command is started by this small one.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
"""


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
    line = [sys.executable, "-c", WATCHER, sys.executable, "-m", "difflms", *map(str, arguments)]
    printed = subprocess.run(line, stdout=subprocess.PIPE, env=os.environ | environment, check=True).stdout
    return tuple(map(float, printed.split()))


def table(header, rows):
    """Print a Markdown table, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
