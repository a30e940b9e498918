import json
import subprocess
import sys

import numpy as np
import pytest
from commands import SMALL, command, command_json, refusal, written
from support import CASES

import difflms as dl

OTHERS = """
[algorithms.wild]
step = 3
[algorithms.learning]
step = 0.1
weights = "adaptive"
[algorithms."<b>$x$"]
step = 0.1
adaptation = "nlms"
"""


def test_the_json_holds_the_figures_of_a_reference_case():
    output = command_json("theory", CASES / "general-complex.toml", "--curve")
    theory = output["algorithms"]["general"]["theory"]
    expected = json.loads((CASES / "general-complex.expected.json").read_text())["general"]
    assert output["network"]["nodes"] == 5 and theory["stable"] and len(theory["msd_curve_db"]) == 400
    assert theory["msd_curve_db"][:60] == pytest.approx(expected.pop("first_60_msd_db"), abs=1e-4)
    for key, value in expected.items():
        assert theory[key] == pytest.approx(value, abs=1e-4)
    assert theory["time_constant"] > 0 and theory["small_step_msd_db"] < theory["msd_db"]


def test_unstable_adaptive_and_uncovered_algorithms_are_each_labelled(tmp_path):
    path = written(tmp_path, SMALL + OTHERS)
    mine, wild, learning, other = command_json("theory", path)["algorithms"].values()
    assert "msd_curve_db" not in mine["theory"]
    assert (wild["theory"]["stable"], wild["theory"]["msd_db"]) == (False, None) and max(
        wild["theory"]["step_limit"]
    ) < 3
    assert learning["theory"]["approximates"] == "relative-variance"
    assert other["theory"] is None and "nlms" in other["no_theory"]
    out = command("theory", path)[1]
    assert "Unstable: wild." in out and "steps below" in out and f"({mine['theory']['msd_db']:.2f})" in out


def test_small_step_swaps_the_theory(tmp_path):
    exact, small = (command_json("theory", written(tmp_path), *f)["algorithms"]["mine"] for f in ([], ["--small-step"]))
    assert small["theory"]["msd_db"] == pytest.approx(exact["theory"]["small_step_msd_db"])


def test_the_table_shows_the_budget_when_there_are_several_sources():
    assert "regressor link" in command("theory", CASES / "general-real.toml")[1]


def test_a_sweep_gives_a_point_for_each_value(tmp_path):
    points = command_json("theory", written(tmp_path, SMALL + '[sweep]\n"algorithms.*.step" = [0.001, 0.01]'))["points"]
    assert [point["values"] for point in points] == [{"algorithms.*.step": 0.001}, {"algorithms.*.step": 0.01}]
    assert np.diff([p["algorithms"]["mine"]["theory"]["msd_db"] for p in points]) == pytest.approx(10, abs=1)


def test_a_problem_too_large_for_memory_is_refused(tmp_path):
    assert "N = 300,000" in refusal("theory", written(tmp_path, SMALL.replace("nodes = 5", "nodes = 300000")))


def test_a_stored_theory_is_redrawn_and_never_replaced_by_another(tmp_path):
    path, out = written(tmp_path, SMALL + OTHERS), tmp_path / "out"
    mine = command_json("theory", path, "--out", out)["algorithms"]["mine"]["theory"]
    assert float(dl.load(out)["theory_msd_db"].sel(algorithm="mine")) == mine["msd_db"]
    page = (out / "report.html").read_text()
    assert page.index("mine has the lowest MSD") < page.index("<h2>") and "<b>$x$" not in page
    (out / "report.html").unlink()
    assert command("report", out)[0] == 0 and (out / "report.html").read_text() == page
    assert "already holds" in refusal("theory", path, "--small-step", "--out", out)


def test_a_small_theory_imports_no_heavy_library():
    code = "import sys, difflms.cli; difflms.cli.main(['theory', 'noise-profile']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "difflms.theory.analysis" in loaded and not {"scipy", "pandas", "matplotlib", "llvmlite"} & set(loaded)


@pytest.mark.parametrize(("kind", "work"), [("theory", "analyze_experiment"), ("design", "design_experiment")])
def test_a_sweep_with_a_point_too_large_is_refused_before_any_work(tmp_path, monkeypatch, kind, work):
    monkeypatch.setattr(f"difflms.studies.closed_form.{work}", lambda *_, **__: pytest.fail("a point was worked out"))
    assert "N = 300,000" in refusal(kind, written(tmp_path, SMALL + '[sweep]\n"network.nodes" = [5, 300000]'))
