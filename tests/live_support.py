"""Small experiments for live networks, and processes that are sure to end with their test."""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from commands import command_json, written

from difflms.live.contacts import LOOPBACK, Address

PATIENT = 120.0
PAIR = 'nodes = ["north", "south"]\nedges = [["north", "south"]]'


def recorded(folder, rest="[algorithms.mine]\nstep = 0.1", network=PAIR, nodes=2, rounds=40, is_complex=False):
    """An experiment on arrays of size 2, with a few samples missing."""
    rng = np.random.default_rng(5)
    u = rng.normal(size=(rounds, nodes, 2)) + (1j * rng.normal(size=(rounds, nodes, 2)) if is_complex else 0)
    d = u @ [1, -2] + rng.normal(size=(rounds, nodes)) * np.linspace(0.05, 0.5, nodes)
    d[:3, 0] = d[10:14, -1] = u[20, 0, 1] = np.nan
    np.savez(folder / "data.npz", u=u, d=d)
    return written(folder, f'[data]\nfile = "data.npz"\n[network]\n{network}\n{rest}\n')


def configs(experiment, *options, names=("north", "south")):
    """Each node's config, on ports that were free a moment ago."""
    with ExitStack() as stack:
        ports = [stack.enter_context(Address(LOOPBACK, 0).listen()).getsockname()[1] for _ in names]
    places = [f"--address={name}={port}" for name, port in zip(names, ports, strict=True)]
    nodes = command_json("launch", experiment, "--write", experiment.parent / "nodes", *places, *options)["nodes"]
    return [Path(node["config"]) for node in nodes]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@contextmanager
def running(*argv, python=(), **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *python, "-m", "difflms", *argv], text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def until(holds):
    end = time.monotonic() + PATIENT
    while not (found := holds()):
        assert time.monotonic() < end
        time.sleep(0.05)
    return found
