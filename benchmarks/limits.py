"""How soon a command refuses input that is too large."""

import subprocess
import sys
import tempfile
from pathlib import Path

import tomli_w

from benchmarks.timing import best_seconds, table
from difflms.files.experiment import load_experiment
from difflms.files.experiment.raw import with_value

RING = {"network.kind": "ring"}
TOO_LARGE = {
    "10⁸ nodes": ("run", RING | {"network.nodes": 10**8}),
    "A complete graph of 100,000 nodes": ("run", {"network.kind": "complete", "network.nodes": 10**5}),
    "A geometric graph of 10⁶ nodes, radius 0.5": ("run", {"network.nodes": 10**6, "network.radius": 0.5}),
    "M = 10⁶": ("run", {"model.size": 10**6}),
    "10⁹ iterations": ("run", {"iterations": 10**9}),
    "10¹⁰ trials": ("run", {"trials": 10**10}),
    "100,000 nodes at M = 16,000": ("run", RING | {"network.nodes": 10**5, "model.size": 16_000}),
    "A sweep of 10⁶ points": ("run", {"sweep": {"seed": {"from": 1, "to": 10**6}}}),
    "The theory of 100,000 nodes": ("theory", RING | {"network.nodes": 10**5}),
    "A design for 5,000 nodes": ("design", RING | {"network.nodes": 5000}),
    "Launching 2,000 nodes": ("launch", RING | {"network.nodes": 2000}),
}


def rows(path):
    for label, (name, values) in TOO_LARGE.items():
        spec = load_experiment("noise-profile").table | {"algorithms": {"it": {"step": 0.01}}}
        for key, value in values.items():
            spec = with_value(spec, key, value)
        path.write_text(tomli_w.dumps(spec))

        def refused(name=name):
            ended = subprocess.run([sys.executable, "-m", "difflms", name, path], capture_output=True, timeout=60)
            assert ended.returncode == 2, ended

        yield label, f"{best_seconds(refused, 2):.2f}"


def main():
    with tempfile.TemporaryDirectory() as folder:
        table(["Input", "Seconds to refuse"], rows(Path(folder, "large.toml")))


if __name__ == "__main__":
    main()
