import pytest
from commands import SMALL, command_json, refusal, written

import difflms as dl

BEST = '[algorithms.best]\ndesign = "mine"\n\n[algorithms.mine]'


def test_a_design_entry_runs_as_the_design_of_the_other_and_keeps_its_place(tmp_path):
    path = written(tmp_path, SMALL.replace("[algorithms.mine]", BEST))
    printed, experiment = command_json("run", path)["algorithms"], dl.load_experiment(path)
    designed = dl.design(experiment.scenario, like=experiment.algorithms["mine"])
    assert list(printed) == ["best", "mine"]
    assert printed["best"]["theory"]["msd_db"] == pytest.approx(dl.analyze(experiment.scenario, designed).msd_db)
    assert printed["best"]["simulated"]["msd_db"] < printed["mine"]["simulated"]["msd_db"]


def test_an_unknown_option_of_a_design_is_refused(tmp_path):
    path = written(tmp_path, SMALL + '[algorithms.best]\ndesign = { like = "mine", colour = 1 }')
    assert "algorithms.best: design: unknown option 'colour'" in refusal("run", path)


def test_progress_rises_through_the_design_and_then_the_simulation(tmp_path):
    seen = []
    dl.run_experiment(
        dl.load_experiment(written(tmp_path, SMALL.replace("[algorithms.mine]", BEST))), progress=seen.append
    )
    assert seen == sorted(seen) and 0 <= seen[0] < 0.5 and seen[-1] <= 1
