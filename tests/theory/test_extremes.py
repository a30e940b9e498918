"""Large steps, spread eigenvalues, modes that hardly decay, and long one-way chains."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import KINDS, Literal, db, drawn, on_ring
from scipy.linalg import toeplitz

import difflms as dl
from difflms.theory.companion import theory_beside


def spread(seed, kind, strategy, is_complex):
    """A drawn problem whose covariances have eigenvalues far apart, with its steps at the bound of the mean."""
    scenario, algorithm = drawn(seed, kind, strategy, is_complex, nodes=3)
    values, axes = np.linalg.eigh(scenario.regressor_cov.dense())
    R = (axes * values[:, None] ** (1 + seed % 7) * [0.03, 1]) @ axes.conj().swapaxes(1, 2)
    scenario = dl.Scenario(scenario.network, replace(scenario.model, regressor_cov=R))
    return scenario, replace(algorithm, step=dl.analyze(scenario, algorithm).step_bound)


def radius(scenario, algorithm):
    return abs(np.linalg.eigvals(Literal(scenario, algorithm).linear_part())).max()


@settings(max_examples=10)
@given(
    st.integers(0, 10_000), st.sampled_from(KINDS), st.sampled_from(["atc", "cta", "general", "alone"]), st.booleans()
)
def test_the_verdict_is_that_of_the_map_written_out(seed, kind, strategy, is_complex):
    scenario, algorithm = spread(seed, kind, strategy, is_complex)
    for factor in (0.4, 0.7, 0.9999, 1.3):
        tried = replace(algorithm, step=algorithm.step * factor)
        assert dl.analyze(scenario, tried).stable == (radius(scenario, tried) < 1)


@pytest.mark.parametrize("nodes", [1, 5])
@pytest.mark.parametrize("step", [1.999, 1.9999, 2 - 1e-9])
def test_a_step_just_below_the_bound_of_the_mean_is_unstable(nodes, step):
    scenario = on_ring(nodes, regressor_cov=np.diag([1, 0.05]))
    theory = dl.analyze(scenario, dl.ATC(step))
    assert not theory.stable and radius(scenario, dl.ATC(theory.step_limit)) == pytest.approx(1, abs=1e-5)


def lone_msd(step, spectrum, noise_var):
    """Of one filter on real data."""
    load = (step * spectrum / (2 - 2 * step * spectrum)).sum()
    return noise_var * (step / (2 - 2 * step * spectrum)).sum() / (1 - load)


@pytest.mark.parametrize("faint", [1e-7, 1e-10, 1e-11, 1e-12, 1e-13, 1e-15, 1e-25])
def test_a_faint_direction_is_learnt_however_slowly(faint):
    spectrum = np.array([1, faint])
    lone = dl.analyze(on_ring(1, regressor_cov=np.diag(spectrum)), dl.Alone(0.01))
    assert lone.msd_db == pytest.approx(db(lone_msd(0.01, spectrum, 0.01)), abs=1e-5)
    ring, milder = (dl.analyze(on_ring(5, regressor_cov=np.diag([1, r])), dl.ATC(0.01)) for r in (faint, 1e-5))
    assert ring.note is None and ring.msd_db == pytest.approx(milder.msd_db, abs=1e-3)
    assert ring.time_constant == pytest.approx(100 / faint, rel=1e-4)


@pytest.mark.parametrize("step", [1e-8, 1e-9, 1e-11, 1e-13, 1e-14, 1e-17, 1e-30])
@pytest.mark.parametrize("kind", KINDS)
def test_vanishing_steps_give_the_error_of_one_pooled_filter(step, kind):
    drawn_model = drawn(2, kind)[0].model
    scenario = on_ring(4, drawn_model.target, drawn_model.regressor_cov, 0.1)
    theory = dl.analyze(scenario, dl.ATC(step, "metropolis"))
    assert theory.msd_db == pytest.approx(db(step * 2 * 0.1 / (2 * 4)), abs=1e-4)
    slowest = np.linalg.eigvalsh(scenario.regressor_cov.dense().mean(axis=0))[0]
    assert theory.time_constant == pytest.approx(1 / (step * slowest), rel=1e-4)
    assert db(sum(theory.budget.values())) == pytest.approx(theory.msd_db)


def test_the_bias_does_not_depend_on_how_small_the_step_is():
    biases = [dl.analyze(on_ring(regressor_var=0.3), dl.ATC(step, c="uniform")).bias_norm for step in (0.1, 1e-20)]
    assert biases == pytest.approx([np.sqrt(2) * 0.2 / 1.2] * 2)


@pytest.mark.parametrize("commuting", [True, False])
@pytest.mark.parametrize("band", [0.05, 0.1, 0.3, 0.5])
def test_band_limited_regressors_are_stable_and_have_the_excess_error_of_white_ones(band, commuting):
    """At small steps the EMSE is μ σ² Tr R / 2N, whatever the spectrum."""
    R = [toeplitz(np.sinc(band * (1 if commuting else 1 + k / 20) * np.arange(16))) for k in range(3)]
    theory = dl.analyze(on_ring(3, np.ones(16), R), dl.ATC(1e-4))
    assert theory.stable and theory.emse_db == pytest.approx(db(1e-4 * 0.01 * 16 / 6), abs=0.01)
    assert 0 < theory.time_constant < np.inf and theory.largest_stable_scaling > 100


def chain(nodes, step, **model):
    network = dl.Network.from_edges(nodes, [(k, k + 1) for k in range(nodes - 1)], directed=True)
    scenario = dl.Scenario(network, dl.Model(**{"target": [1.0], "regressor_cov": 1.0, "noise_var": 0.01} | model))
    return scenario, dl.ATC([0.1] + [step] * (nodes - 1), "uniform")


@pytest.mark.parametrize("size", [1, 2])
def test_a_long_chain_that_magnifies_the_error_is_stable_and_exact_at_every_node(size):
    scenario, algorithm = chain(100, 0.9, target=[1.0] * size)
    mu, A, P = algorithm.step, np.eye(100) / 2 + np.eye(100, k=-1) / 2, np.zeros((100, 100))
    A[0, 0] = 1
    for _ in range(800):
        P = A @ (np.outer(1 - mu, 1 - mu) * P + np.diag(mu**2 * ((size + 1) * P.diagonal() + size * 0.01))) @ A.T
    theory = dl.analyze(scenario, algorithm)
    assert theory.node_msd_db == pytest.approx(db(P.diagonal()), abs=1e-5)
    assert db(sum(theory.budget.values())) == pytest.approx(theory.msd_db, abs=1e-5)
    assert theory.time_constant == pytest.approx(-1 / np.log(0.9))
    # A node keeps a quarter of its own error's power.
    assert theory.step_limit[-1] == pytest.approx(np.roots([size + 2, -2, -3]).max(), rel=1e-5)


def test_an_error_magnified_past_all_meaning_is_refused():
    with pytest.raises(dl.InputError, match="grows from node to node"):
        dl.analyze(*chain(80, 1.38))


def test_a_long_chain_with_large_steps_does_not_hold_up_a_simulation():
    assert "left out" in theory_beside(*chain(150, 0.9), None) and theory_beside(*chain(150, 0.1), None).stable


def test_steps_whose_squares_underflow_are_refused():
    with pytest.raises(dl.InputError, match="below 1e-100"):
        dl.analyze(on_ring(), dl.ATC(1e-200))


@given(st.integers(0, 10_000), st.sampled_from([0.1, 1e-6, 1e-12]))
def test_a_blind_direction_that_all_share_leaves_the_rest_as_it_would_be_alone(seed, step):
    rng = np.random.default_rng(seed)
    axes, root, target = np.linalg.qr(rng.normal(size=(3, 3)))[0], rng.normal(size=(4, 2, 4)), rng.normal(size=3)
    seen, R = axes[:, :2], root @ root.swapaxes(1, 2) / 8
    whole, rest = (
        dl.analyze(on_ring(4, w, covariance), dl.ATC(step))
        for w, covariance in ((target, seen @ R @ seen.T), (target @ seen, R))
    )
    assert whole.bias_norm == pytest.approx(abs(target @ axes[:, 2]))
    assert db(whole.budget["noise"]) == pytest.approx(rest.msd_db, abs=1e-4)
    assert whole.time_constant == pytest.approx(rest.time_constant, rel=1e-4)
