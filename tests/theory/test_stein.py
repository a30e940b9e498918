from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import db, drawn

import difflms as dl
from difflms.theory import operators, stein
from difflms.theory.slow import plain_powers


def problem(seed, size, radius, is_complex):
    rng = np.random.default_rng(seed)
    B, root = rng.normal(size=(2, 1, size, size, 2)) @ ([1, 1j] if is_complex else [1, 0])
    return B * radius / abs(np.linalg.eigvals(B)).max(), root @ operators.adjoint(root)


def plainly(B, rate):
    return plain_powers(B, 1 - B.sum(axis=2, keepdims=True), np.full((1, 1, 1), rate))


@given(st.integers(0, 1000), st.sampled_from([0.1, 0.9, 0.9999]), st.sampled_from([1, 1e-2, 1e-6]), st.booleans())
def test_the_residual_vanishes_whatever_the_guess_of_the_decay(seed, radius, guess, is_complex):
    B, C = problem(seed, 6, radius, is_complex)
    equation = stein.prepare(B, guess) or stein.Stein(None, *plainly(B, guess))
    P, Sigma = equation.solve(C), equation.transposed.solve(C)
    assert abs(B @ P @ operators.adjoint(B) + C - P).max() < 1e-9 * abs(P).max()
    assert abs(operators.adjoint(B) @ Sigma @ B + C - Sigma).max() < 1e-9 * abs(Sigma).max()


@pytest.mark.parametrize("B", [[[1.0001]], [[-1.0]], [[1, 1], [0, 1]], np.roll(np.eye(3), 1, 0), [[1e200]]])
@pytest.mark.parametrize("guess", [1, 1e-4])
def test_powers_that_grow_or_oscillate_are_refused(B, guess):
    B = np.array([B], float)
    assert stein.prepare(B, guess) is None
    assert plainly(B, guess) is None


@pytest.mark.parametrize("is_complex", [False, True])
def test_the_paths_for_large_problems_agree_with_those_for_small_ones(monkeypatch, is_complex):
    rng = np.random.default_rng(0)
    root = rng.normal(size=(30, 3, 5, 2)) @ ([1, 1j] if is_complex else [1, 0])
    model = dl.Model([1, 2, 3], root @ operators.adjoint(root) / 8, rng.uniform(1e-25, 1e-22, 30))
    scenario = dl.Scenario(dl.generate("geometric", 30), model, dl.Links(regressor_var=1e-12, estimate_var=1e-26))
    algorithm = dl.General(0.01, "uniform", "metropolis", "relative-variance")
    small = dl.analyze(scenario, algorithm, iterations=20)
    expected = small.node_msd_db, small.msd_curve_db, small.small_step_msd_db, small.largest_stable_scaling
    monkeypatch.setattr(stein, "SINGLE_FROM", 50)
    monkeypatch.setattr(operators, "SPARSE_NODES", 1)
    monkeypatch.setattr(operators, "SPARSE_SHARE", 1)
    large = dl.analyze(scenario, algorithm, iterations=20)
    found = large.node_msd_db, large.msd_curve_db, large.small_step_msd_db, large.largest_stable_scaling
    for a, b in zip(found, expected, strict=True):
        assert a == pytest.approx(b, abs=1e-4, rel=1e-4 if np.all(b > 0) else 0)
    assert large.msd_db != small.msd_db


def test_near_the_limit_of_stability_large_problems_return_to_double_precision(monkeypatch):
    scenario, algorithm = drawn(0)
    limit = dl.analyze(scenario, algorithm).step_limit
    below, above = (replace(algorithm, step=limit * factor) for factor in (1 - 1e-5, 1 + 1e-5))
    expected = dl.analyze(scenario, below).msd_db
    monkeypatch.setattr(stein, "SINGLE_FROM", 1)
    theory = dl.analyze(scenario, below)
    assert theory.msd_db == pytest.approx(expected, abs=1e-3) and not dl.analyze(scenario, above).stable
    assert db(sum(theory.budget.values())) == pytest.approx(expected, abs=1e-3)
