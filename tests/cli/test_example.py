from functools import cache

import pytest
from commands import command, command_json, refusal, written

import difflms as dl
from difflms.files.examples import example_paths


@cache
def runs(name):
    return dl.run_experiment(dl.load_experiment(name))


def msd(name):
    assert all(result.trend == "settled" and not result.diverged for result in runs(name).values())
    return {key: result.msd_db for key, result in runs(name).items()}


def test_every_example_is_listed_and_prints_as_a_file_of_the_same_experiment(tmp_path):
    listed = command("example")[1]
    assert list(command_json("example")["examples"]) == list(example_paths())
    for name in example_paths():
        assert name in listed
        copy = written(tmp_path, command("example", name)[1])
        assert dl.load_experiment(copy).digest == dl.load_experiment(name).digest
    assert "did you mean 'tracking'" in refusal("example", "traking")


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("noisy-links", "atc-"), ("noisy-links", "cta-"), ("noise-profile", ""), ("noise-profile-star", "")],
)
def test_relative_variance_beats_the_blind_rules_and_the_adaptive_rule_is_within_a_decibel(name, prefix):
    level = {key.removeprefix(prefix): value for key, value in msd(name).items() if key.startswith(prefix)}
    assert level["relative-variance"] < min(level["uniform"], level["metropolis"]) - 1.5
    assert level["adaptive"] == pytest.approx(level["relative-variance"], abs=1)


@pytest.mark.parametrize("name", ["noise-profile", "noise-profile-star"])
def test_the_adaptive_rule_beats_takahashis(name):
    assert msd(name)["adaptive"] < msd(name)["takahashi"] - 0.5


def test_on_the_star_relative_variance_beats_relative_degree_variance():
    level = msd("noise-profile-star")
    assert level["relative-variance"] < level["relative-degree-variance"] - 2


@pytest.mark.parametrize("name", ["noisy-links", "noise-profile", "noise-profile-star", "quantized-links", "tracking"])
def test_the_theory_of_each_fixed_rule_is_within_sampling_error(name):
    exact = {key: t for key, t in runs(name).theory.items() if not isinstance(t, str) and not t.approximates}
    assert len(exact) >= 3
    for key, theory in exact.items():
        assert runs(name)[key].msd_db == pytest.approx(theory.msd_db, abs=4.5 * runs(name)[key].msd_stderr_db)


@pytest.mark.parametrize("name", ["quantized-links", "differential-coding"])
def test_quantising_saves_most_of_the_bits_for_under_a_decibel(name):
    perfect, coded = runs("noise-profile")["relative-variance"], runs(name)["relative-variance"]
    assert coded.bits < perfect.bits / 5
    assert coded.msd_db == pytest.approx(perfect.msd_db, abs=1)


def test_cooperation_still_pays_when_messages_are_lost():
    level = msd("lost-messages")
    assert level.pop("alone") > max(level.values()) + 5


def test_compensation_removes_the_bias_of_noisy_regressors():
    result = runs("regressor-noise")
    assert result["compensated"].bias_norm < result["shared-data"].bias_norm / 10


def test_the_best_step_for_tracking_lies_between():
    level = msd("tracking")
    assert level.pop("medium-step") < min(level.values()) - 3


def test_the_design_and_the_self_tuning_rule_both_beat_the_papers_rules():
    level = msd("beyond-the-papers")
    assert level["designed"] < level["relative-variance"] - 3
    assert level["self-tuning"] < level["adaptive"] - 2
