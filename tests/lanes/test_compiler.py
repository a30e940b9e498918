import json
import os
import subprocess
import sys

import numpy as np
import pytest

import difflms as dl

PROGRAM = """
import json, sys
import difflms as dl
sizes = [int(size) for size in sys.argv[1:]]
scenarios = {m: dl.Scenario(dl.Network([[1, 1], [1, 1]]), dl.Model([1.0] * m, noise_var=0.1)) for m in sizes}
print(json.dumps({m: dl.simulate(s, dl.ATC(0.05), 50, 1)["atc"].msd_db for m, s in scenarios.items()}))
"""
GAIN = 1.0


def start(cache, *sizes):
    environment = os.environ | {"DIFFLMS_CACHE_DIR": str(cache)}
    return subprocess.Popen([sys.executable, "-c", PROGRAM, *map(str, sizes)], env=environment, stdout=subprocess.PIPE)


def figures(process):
    return json.loads(process.communicate()[0])


def expected(*sizes):
    scenarios = {m: dl.Scenario(dl.Network(np.ones((2, 2))), dl.Model([1.0] * m, noise_var=0.1)) for m in sizes}
    return {str(m): dl.simulate(s, dl.ATC(0.05), 50, 1)["atc"].msd_db for m, s in scenarios.items()}


def test_processes_that_fill_the_cache_at_once_each_get_the_right_kernel(tmp_path):
    processes = [start(tmp_path, *order) for order in [(1, 2, 3), (2, 3, 1), (3, 1, 2), (1, 3, 2)]]
    assert [figures(process) for process in processes] == [expected(1, 2, 3)] * 4
    written = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert figures(start(tmp_path, 1, 2, 3)) == expected(1, 2, 3)
    assert written
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == written


def test_damaged_or_swapped_cache_entries_are_compiled_again(tmp_path):
    figures(start(tmp_path, 2))
    first, second, *rest = sorted(tmp_path.iterdir())
    first.write_bytes(second.read_bytes())
    for path in rest:
        path.write_bytes(path.read_bytes()[:100])
    assert figures(start(tmp_path, 2)) == expected(2)


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert figures(start(tmp_path / "file" / "cache", 2)) == expected(2)


def test_a_changed_global_of_a_users_part_takes_effect(monkeypatch):
    @dl.adaptation
    def scaled(node, sample):
        return GAIN * node.step * sample.error * sample.u

    scenario = dl.Scenario(dl.Network([[1]]), dl.Model([1.0], noise_var=0.1))
    for gain in (1.0, 2.0):
        monkeypatch.setitem(globals(), "GAIN", gain)
        runs = dl.simulate(scenario, {"mine": dl.Alone(0.05, adaptation=scaled), "lms": dl.Alone(0.05 * gain)}, 50, 2)
        assert runs["mine"].msd_db == pytest.approx(runs["lms"].msd_db, abs=1e-9)
