import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import KINDS, STRATEGIES, Literal, db, drawn, on_ring
from scipy.linalg import block_diag
from support import CASE_NAMES, load_case

import difflms as dl

DIFFUSION = st.sampled_from(["atc", "cta", "general", "alone"])
SEEDS = st.integers(0, 10_000)


@pytest.mark.parametrize("case", CASE_NAMES)
def test_every_figure_of_the_reference_cases_is_matched(case):
    scenario, algorithms, _, expected = load_case(case)
    for name, algorithm in algorithms.items():
        theory, figures = dl.analyze(scenario, algorithm, iterations=60), expected[name]
        for key in ("msd_db", "emse_db", "node_msd_db"):
            assert getattr(theory, key) == pytest.approx(figures[key], abs=2e-5)
        assert theory.msd_curve_db == pytest.approx(figures["first_60_msd_db"], abs=2e-5)
        assert theory.bias_norm == pytest.approx(figures["bias_norm"], abs=1e-6)


@pytest.mark.parametrize(("unit", "extra"), [(1.0, 2), (1j, 1)])
@pytest.mark.parametrize("step", [1e-7, 0.01, 0.13])
def test_a_lone_white_filter_has_its_closed_form(unit, extra, step):
    theory = dl.analyze(on_ring(1, [unit] * 5, 2.0, 0.3), dl.Alone(step))
    assert theory.msd_db == pytest.approx(db(step * 5 * 0.3 / (2 - step * 2 * (5 + extra))), abs=1e-6)
    assert theory.time_constant == pytest.approx(-1 / np.log(1 - 2 * step))
    assert theory.step_bound == pytest.approx([1])


def test_doubly_stochastic_weights_gain_the_number_of_nodes_as_the_step_vanishes():
    scenario = on_ring(8, noise_var=np.geomspace(1e-3, 1, 8))
    gain = dl.analyze(scenario, dl.Alone(1e-6)).msd_db - dl.analyze(scenario, dl.ATC(1e-6, "metropolis")).msd_db
    assert gain == pytest.approx(db(8), abs=1e-3)


@settings(max_examples=24)
@given(SEEDS, st.sampled_from(KINDS), DIFFUSION, st.booleans(), st.booleans())
def test_the_exact_theory_equals_the_recursion_written_out(seed, kind, strategy, is_complex, drift):
    scenario, algorithm = drawn(seed, kind, strategy, is_complex, drift, nodes=3)
    literal, theory = Literal(scenario, algorithm), dl.analyze(scenario, algorithm, iterations=10)
    (g, P), R = literal.steady(), block_diag(*literal.R)
    assert np.allclose(theory.P, P, rtol=0, atol=1e-10) and np.allclose(theory.B, literal.B)
    assert theory.mean_error.ravel() == pytest.approx(g, abs=1e-10)
    assert theory.node_msd_db == pytest.approx(db(P.diagonal().reshape(3, -1).sum(1)), abs=1e-7)
    assert theory.emse_db == pytest.approx(db(np.trace(R @ (P + literal.drift * literal.ones)) / 3), abs=1e-7)
    assert theory.time_constant == pytest.approx(-1 / np.log(abs(np.linalg.eigvals(literal.B)).max()))
    g = np.tile(literal.w, 3)
    P = np.outer(g, g.conj())
    for msd_db, emse_db in zip(theory.msd_curve_db, theory.emse_curve_db, strict=True):
        assert emse_db == pytest.approx(db(np.trace(R @ (P + literal.drift * literal.ones)) / 3), abs=1e-9)
        g, P = literal.advance(g, P)
        assert msd_db == pytest.approx(db(np.trace(P) / 3), abs=1e-9)


@settings(max_examples=20)
@given(SEEDS, st.sampled_from(KINDS), DIFFUSION, st.booleans())
def test_the_small_step_theory_is_the_papers_kronecker_form(seed, kind, strategy, is_complex):
    """ZS 40, 41, 45 and 47, with Y (ZS 37) as a product of means."""
    scenario, algorithm = drawn(seed, kind, strategy, is_complex)
    z, n = Literal(scenario, algorithm), 8
    g = np.linalg.solve(np.eye(n) - z.B, z.A2.T @ z.b)
    MRzM = z.S(np.zeros((n, n)), np.zeros(n)) + np.outer(z.b, z.b.conj())
    Y = -np.outer(z.B @ g, z.b.conj()) @ z.A2
    source = z.A2.T @ MRzM @ z.A2 + z.A2.T @ z.V1 @ z.A2 + z.V2 - Y - Y.conj().T
    row = source.ravel("F").conj() @ np.linalg.inv(np.eye(n * n) - np.kron(z.B.T, z.B.conj().T)) / 4
    theory = dl.analyze(scenario, algorithm, small_step=True, iterations=400)
    assert theory.msd_db == pytest.approx(db(row @ np.eye(n).ravel()), abs=1e-8)
    assert theory.emse_db == pytest.approx(db(row @ block_diag(*z.R).ravel("F")), abs=1e-8)
    assert dl.analyze(scenario, algorithm).small_step_msd_db == pytest.approx(theory.msd_db, abs=1e-8)
    assert theory.msd_curve_db[-1] == pytest.approx(theory.msd_db, abs=1e-4)


@pytest.mark.parametrize("is_complex", [False, True])
def test_the_small_step_theory_of_atc_is_the_papers_series(is_complex):
    """ZS 52, and the numerator of ZS 53."""
    scenario, algorithm = drawn(4, "full", "atc", is_complex)
    z = Literal(scenario, algorithm)
    source = z.A2.T @ block_diag(*(z.mu**2 * z.noise)[:, None, None] * z.R) @ z.A2 + z.V2
    powers = [np.linalg.matrix_power(z.B, j) for j in range(300)]
    theory = dl.analyze(scenario, algorithm, small_step=True)
    assert theory.msd_db == pytest.approx(db(sum(np.trace(B @ source @ B.conj().T) for B in powers) / 4), abs=1e-8)
    assert theory.variance_objective == pytest.approx(np.trace(source).real)


def test_relative_variance_has_the_least_variance_objective():
    scenario, algorithms, _, _ = load_case("noisy-links")
    for strategy in ("atc", "cta"):
        values = {n: dl.analyze(scenario, a).variance_objective for n, a in algorithms.items() if strategy in n}
        assert min(values, key=values.get) == f"{strategy}-relative-variance"


def assert_simulation_agrees(scenario, algorithm, iterations=150, trials=2048):
    theory = dl.analyze(scenario, algorithm, iterations=iterations)
    (run,) = dl.simulate(scenario, algorithm, iterations, trials, seed=1, threads=1).values()
    assert abs(run.msd_db - theory.msd_db) < 4.5 * run.msd_stderr_db
    assert abs(run.emse_db - theory.emse_db) < 4.5 * run.emse_stderr_db
    assert (abs(run.node_msd_db - theory.node_msd_db) < 4.5 * run.node_msd_stderr_db).all()
    assert (abs(run.msd_curve_db - theory.msd_curve_db) < 4.5 * run.msd_curve_stderr_db)[:12].all()
    assert (abs(run.mean_error - theory.mean_error) <= 4.5 * abs(run.mean_error_stderr)).all()


@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=5)
@given(seed=SEEDS, kind=st.sampled_from(KINDS), is_complex=st.booleans(), drift=st.booleans())
def test_theory_and_simulation_agree_on_whole_scenarios_at_large_steps(strategy, seed, kind, is_complex, drift):
    assert_simulation_agrees(*drawn(seed, kind, strategy, is_complex, drift, step=0.2))


@pytest.mark.parametrize("differential", [False, True])
@pytest.mark.parametrize("preset", [dl.ATC, dl.Consensus])
def test_dithered_quantisation_agrees_with_simulation(preset, differential):
    links = {"quantizer_step": 0.1, "differential": differential, "intermediate_var": 1e-3, "estimate_var": 1e-3}
    scenario = on_ring(target=[1j, 1], **links)
    assert_simulation_agrees(scenario, preset(0.1, "uniform"))
    assert dl.analyze(scenario, preset(0.1, "uniform")).budget["quantizer"] > 1e-3


def test_impulsive_noise_counts_by_its_mean_power():
    scenario = on_ring()
    model = replace(scenario.model, impulse_probability=0.1, impulse_var=0.5)
    assert_simulation_agrees(replace(scenario, model=model), dl.ATC(0.1))


@pytest.mark.parametrize("small_step", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("drift", [False, True])
def test_the_budget_adds_up_to_the_msd(strategy, drift, small_step):
    theory = dl.analyze(*drawn(1, "full", strategy, True, drift), small_step=small_step)
    assert db(sum(theory.budget.values())) == pytest.approx(theory.msd_db, abs=1e-7)
    assert theory.budget["bias"] == pytest.approx(theory.bias_norm**2)


def test_each_part_of_the_budget_is_the_msd_with_that_source_alone():
    sources = {
        "noise": {"noise_var": 0.01},
        "drift": {"drift_var": 1e-4},
        "estimate_link": {"estimate_var": 1e-3},
        "intermediate_link": {"intermediate_var": 2e-3},
        "measurement_link": {"measurement_var": 0.03},
        "quantizer": {"quantizer_step": 0.05},
    }
    algorithm = dl.General(0.2, "uniform", "uniform", "uniform")
    budget = dl.analyze(on_ring(**{k: v for each in sources.values() for k, v in each.items()}), algorithm).budget
    for name, alone in sources.items():
        assert db(budget[name]) == pytest.approx(dl.analyze(on_ring(**{"noise_var": 0} | alone), algorithm).msd_db)


def test_a_long_curve_joins_the_steady_state_smoothly():
    theory = dl.analyze(on_ring(), dl.ATC(0.05), iterations=1_000_000)
    assert theory.msd_curve_db[-1] == pytest.approx(theory.msd_db)
    assert np.diff(theory.msd_curve_db).max() < 1e-9 and abs(np.diff(theory.msd_curve_db, 2)).max() < 0.02


def test_a_noise_free_problem_has_no_error():
    theory = dl.analyze(on_ring(noise_var=0.0), dl.ATC(0.1), iterations=10_000)
    assert theory.stable and theory.msd_db == theory.small_step_msd_db == theory.msd_curve_db[-1] == -np.inf


def test_separate_components_are_each_exact_however_far_apart_their_noise():
    network = dl.Network.from_edges(4, [(0, 1), (2, 3)])
    scenario = dl.Scenario(network, dl.Model([1.0] * 3, [1, 1, 0.5, 2], [1, 3, 1e-13, 3e-13]))
    apart = dl.analyze(on_ring(2, [1.0] * 3, [0.5, 2], [1e-13, 3e-13]), dl.ATC(0.2))
    assert dl.analyze(scenario, dl.ATC(0.2)).node_msd_db[2:] == pytest.approx(apart.node_msd_db, abs=1e-5)


def test_what_no_regressor_excites_stays_as_bias():
    scenario = on_ring(target=[1.0, 0.5], regressor_cov=np.ones((2, 2)))
    theory = dl.analyze(scenario, dl.ATC(0.1))
    assert theory.stable and "never learnt" in theory.note
    assert theory.mean_error == pytest.approx(np.tile([0.25, -0.25], (4, 1)))
    assert theory.time_constant == pytest.approx(-1 / np.log(0.8))
    assert_simulation_agrees(scenario, dl.ATC(0.1))


@given(SEEDS)
def test_rounding_is_not_taken_for_noise_along_an_unexcited_direction(seed):
    v = np.random.default_rng(seed).normal(size=(3, 2))
    assert dl.analyze(on_ring(2, [1.0, 2, 3], v @ v.T, 0.0), dl.ATC(0.5 / (v**2).sum())).stable


def test_nodes_with_different_blind_spots_learn_everything_together():
    R = [np.outer(v, v) for v in ([1, 0], [0, 1], [1, 1], [0, 0])]
    assert dl.analyze(on_ring(regressor_cov=R), dl.ATC(0.2)).note is None
    assert_simulation_agrees(on_ring(regressor_cov=R), dl.ATC(0.2), iterations=250)


def test_a_node_that_neither_learns_nor_listens_holds_its_listeners_back():
    scenario = dl.Scenario(dl.Network.from_edges(3, [(0, 1), (1, 2)], directed=True), dl.Model([1.0, 2.0], 1.0, 0.01))
    theory = dl.analyze(scenario, algorithm := dl.ATC([0, 0.2, 0.2], "uniform"))
    (run,) = dl.simulate(scenario, algorithm, 100, 2048).values()
    assert theory.node_msd_db == pytest.approx(run.node_msd_db, abs=0.02)
    assert db(sum(theory.budget.values())) == pytest.approx(theory.msd_db)


@pytest.mark.parametrize("cause", [{"drift_var": 1e-6}, {"intermediate_var": 1e-8}])
def test_noise_along_an_unexcited_direction_grows_for_ever(cause):
    theory = dl.analyze(on_ring(regressor_cov=np.diag([1.0, 0.0]), **cause), dl.ATC(0.1))
    assert not theory.stable and theory.msd_db is None and theory.largest_stable_scaling == 0
    assert "grow for ever" in theory.note


def test_an_analysis_survives_pickling():
    theory = dl.analyze(*drawn(1))
    assert pickle.loads(pickle.dumps(theory)).budget == theory.budget


def test_a_problem_too_large_for_memory_is_refused_with_its_size():
    scenario = dl.Scenario(dl.generate("ring", 300_000), dl.Model([1.0], 1.0, 0.1))
    with pytest.raises(dl.InputError, match=r"N = 300,000 .* needs [\d,.]+ GB"):
        dl.analyze(scenario, dl.ATC(0.1))
