"""How time and memory grow with the job and with threads, and what the command line adds."""

import tempfile
from pathlib import Path

import numpy as np

import difflms as dl
from benchmarks.simulation import our_rate, random_case, scenario_of
from benchmarks.timing import command, table

LARGE = """iterations = {iterations}
trials = {trials}
[network]
file = "edges.csv"
[model]
size = 4
noise_db = {{ uniform = [-30, -10] }}
[links]
intermediate_var = 1e-5
[algorithms.fixed]
strategy = "atc"
step = 0.05
weights = "relative-variance"
[algorithms.adaptive]
strategy = "atc"
step = 0.05
weights = "adaptive"
"""


def seconds(nodes, iterations, trials, threads=1):
    rate = our_rate(scenario_of(random_case(nodes, 4)), dl.ATC(0.02), iterations, trials, threads, repeats=3)
    return nodes * iterations * trials / rate


def growth_rows():
    base = seconds(20, 1000, 1000)
    yield "1,000 to 10,000 trials", f"{seconds(20, 1000, 10_000) / base:.1f}"
    yield "1,000 to 10,000 iterations", f"{seconds(20, 10_000, 1000) / base:.1f}"
    times = {
        nodes: seconds(nodes, 100, 16 if nodes > 100 else 1024) / (16 if nodes > 100 else 1024)
        for nodes in (10, 100, 1000, 10_000, 100_000)
    }
    for nodes in list(times)[1:]:
        yield f"{nodes // 10:,} to {nodes:,} nodes", f"{times[nodes] / times[nodes // 10]:.1f}"
    yield "Two threads to one", f"{seconds(20, 1000, 10_000) / seconds(20, 1000, 10_000, 2):.2f}"


def command_rows(folder):
    def row(label, *arguments, repeats=3, **environment):
        took, megabytes = min(command(*arguments, **environment) for _ in range(repeats))
        return label, f"{took:.2f}", f"{megabytes:.0f}"

    yield row("`--help`", "--help")
    for name in ("noise-profile", "noisy-links"):
        yield row(f"`run {name}`, compiling", "run", name, repeats=1, DIFFLMS_CACHE_DIR=str(folder / name))
        yield row(f"`run {name}`, cached", "run", name, DIFFLMS_CACHE_DIR=str(folder / name))
    yield row("`run noise-profile --trials 10000`", "run", "noise-profile", "--trials", 10_000, repeats=1)
    yield row("`run noisy-links --out`", "run", "noisy-links", "--out", folder / "out", repeats=1)
    edges = np.random.default_rng(0).integers(100_000, size=(400_000, 2))
    edges[:100_000, 0] = np.arange(100_000)
    np.savetxt(folder / "edges.csv", edges, "%d", ",", header="source,target", comments="")
    for iterations, trials in [(20, 8), (200, 8), (20, 80)]:
        (folder / "large.toml").write_text(LARGE.format(iterations=iterations, trials=trials))
        label = f"100,000 nodes, two algorithms, {iterations} iterations, {trials} trials"
        yield row(label, "run", folder / "large.toml", repeats=1)


def main():
    with tempfile.TemporaryDirectory() as folder:
        table(["Command", "Seconds", "Peak MB"], command_rows(Path(folder)))
    table(["From", "Times as long"], growth_rows())


if __name__ == "__main__":
    main()
