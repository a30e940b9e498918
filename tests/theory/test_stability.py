from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import KINDS, Literal, drawn, on_ring

import difflms as dl


def scaled(algorithm, factor):
    return replace(algorithm, step=algorithm.step * factor)


@pytest.mark.parametrize("small_step", [False, True])
@pytest.mark.parametrize("noise_var", [0.0, 0.1])
@pytest.mark.parametrize(("unit", "limit"), [(1.0, 2 / 7), (1j, 2 / 6)])
def test_a_lone_filter_turns_unstable_at_its_closed_form(unit, limit, noise_var, small_step):
    scenario = on_ring(1, [unit] * 5, 1.0, noise_var)
    for factor in (0.01, 1 - 1e-6, 1, 1 + 1e-6, 3, 1e6):
        theory = dl.analyze(scenario, dl.Alone(limit * factor), small_step=small_step)
        assert theory.stable == (factor < 1)
        assert theory.step_limit == pytest.approx([limit], rel=1e-5)


def test_an_unstable_configuration_has_no_figures_and_names_stable_steps():
    theory = dl.analyze(on_ring(1, [1.0] * 5), dl.Alone(0.3), iterations=10)
    assert theory.note == "unstable in the mean square; steps below 0.2857 are stable"
    figures = "msd_db emse_db node_msd_db bias_norm time_constant small_step_msd_db budget msd_curve_db P"
    assert all(getattr(theory, name) is None for name in figures.split())


@settings(max_examples=16)
@given(st.integers(0, 10_000), st.sampled_from(KINDS), st.sampled_from(["atc", "cta", "general"]), st.booleans())
def test_the_largest_stable_scaling_puts_the_map_on_the_unit_circle(seed, kind, strategy, is_complex):
    scenario, algorithm = drawn(seed, kind, strategy, is_complex, nodes=3)
    limit = dl.analyze(scenario, algorithm).largest_stable_scaling
    radius = abs(np.linalg.eigvals(Literal(scenario, scaled(algorithm, limit)).linear_part())).max()
    assert radius == pytest.approx(1, abs=1e-5)
    below, above = (dl.analyze(scenario, scaled(algorithm, limit * factor)) for factor in (0.9999, 1.0001))
    assert below.stable and not above.stable
    assert above.step_limit == pytest.approx(below.step_limit, rel=1e-5)


@pytest.mark.parametrize("strategy", ["consensus", "centralized"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_baselines_error_grows_without_bound_towards_their_limit(strategy, kind):
    scenario, algorithm = drawn(3, kind, strategy)
    limit = dl.analyze(scenario, algorithm).largest_stable_scaling
    far, near, past = (dl.analyze(scenario, scaled(algorithm, limit * f)) for f in (0.999, 0.9999, 1.0001))
    assert near.msd_db - far.msd_db == pytest.approx(10, abs=0.5) and not past.stable


def test_consensus_diverges_where_diffusion_converges():
    scenario, weights = on_ring(2, [1.0]), [[0.15, 0.85], [0.85, 0.15]]
    consensus, diffusion = (dl.analyze(scenario, preset([0.4, 0.6], weights)) for preset in (dl.Consensus, dl.ATC))
    assert abs(np.linalg.eigvals(consensus.B)).max() == pytest.approx(1.20586, abs=1e-5)
    assert np.exp(-1 / diffusion.time_constant) == pytest.approx(0.49168, abs=1e-5)
    assert diffusion.stable and not consensus.stable and "in the mean;" in consensus.note
    assert dl.analyze(scenario, dl.Consensus(0.99 * consensus.step_limit, weights)).stable


def test_consensus_with_swapping_weights_has_no_stable_step():
    theory = dl.analyze(on_ring(2, [1.0]), dl.Consensus(0.1, [[0, 1], [1, 0]]))
    assert not theory.stable and theory.largest_stable_scaling == 0


def test_the_mean_bound_counts_the_noise_on_shared_regressors():
    theory = dl.analyze(on_ring(regressor_cov=2.0, regressor_var=0.3), dl.ATC(0.1, c="uniform"))
    assert theory.step_bound == pytest.approx(np.full(4, 2 / 2.2))
    assert dl.analyze(on_ring(regressor_cov=[1, 2, 3, 4]), dl.Centralized(0.1)).step_bound == pytest.approx([0.8] * 4)


def test_smaller_steps_are_not_offered_where_they_would_leave_a_random_walk():
    theory = dl.analyze(on_ring(regressor_cov=np.diag([1.0, 0.0]), drift_var=1e-6), dl.ATC(5.0))
    assert theory.largest_stable_scaling == 0 and "no smaller steps" in theory.note


def test_a_step_that_nobody_hears_may_be_as_large_as_it_likes():
    theory = dl.analyze(on_ring(2), dl.ATC([0, 0.1], [[1, 1], [0, 0]]))
    assert theory.stable and theory.step_limit.tolist() == [0, np.inf]
