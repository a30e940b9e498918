import math

import numpy as np
import pytest

import difflms as dl
from difflms.lanes import abs2, conj

SCENARIO = dl.Scenario(dl.Network(np.ones((3, 3))), dl.Model([1j, 2], noise_var=[0.01, 0.1, 1]))


def branches(node, sample):
    if abs(sample.error) > 1:
        return sample.u
    return 0


def uses_math(node, sample):
    return math.exp(node.gain) * sample.u


def misspells(node, sample):
    return sample.eror * sample.u


def uses_fft(node, sample):
    return np.fft.fft(sample.u)


def undeclared(node, sample):
    node.other = 1.0


def stores_complex(node, sample):
    node.gain = sample.error


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (branches, r"use where\(test, a, b\)"),
        (uses_math, "functions of difflms.lanes"),
        (misspells, "did you mean 'error'"),
        (uses_fft, "NumPy's fft does not work on lanes"),
        (undeclared, "node.other cannot be assigned"),
        (stores_complex, "node.gain must be real"),
    ],
)
def test_an_unsupported_operation_gets_one_error_that_names_the_line(function, message):
    with pytest.raises(dl.InputError, match=message) as raised:
        dl.simulate(SCENARIO, dl.Alone(0.1, adaptation=dl.adaptation(function, state={"gain": 0})), 5, 1)
    assert f"test_own_parts.py, line {function.__code__.co_firstlineno + 1}, `" in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda node, sample: sample.error, "must be a vector"),
        (lambda node, sample: None, "must be a vector, not None"),
        (lambda node, sample: np.random.random() * sample.u, "cannot draw random numbers"),
    ],
)
def test_a_law_must_return_a_vector_and_be_repeatable(function, message):
    with pytest.raises(dl.InputError, match=message):
        dl.simulate(SCENARIO, dl.Alone(0.1, adaptation=dl.adaptation(function)), 5, 1)


def test_a_combiner_can_send_numbers_with_the_estimate():
    def watch(node, sample):
        node.residual += 0.01 * (abs2(sample.error) - node.residual)

    @dl.combiner(sent={"residual": 1.0}, watch=watch)
    def by_residual(node, link):
        return 1 / link.residual

    run = dl.simulate(SCENARIO, dl.ATC(0.02, by_residual), 2000, 8)["atc"]
    np.testing.assert_allclose(run.weights[:, 1], np.array([100, 10, 1]) / 111, atol=0.01)
    assert run.bits == 2 * (4 + 1) * 64


def test_options_are_numbers_per_node_or_switches():
    @dl.adaptation(state={"gain": "start"})
    def scaled(node, sample, start=1.0, double=False):
        return (2 if double else 1) * node.gain * node.step * sample.error * conj(sample.u)

    mine = dl.Alone(0.01, adaptation=scaled(start=[1, 2, 3], double=True))
    runs = dl.simulate(SCENARIO, {"mine": mine, "lms": dl.Alone([0.02, 0.04, 0.06])}, 100, 4)
    np.testing.assert_allclose(runs["mine"].node_msd_db, runs["lms"].node_msd_db)


def test_the_conformance_check_finds_real_faults():
    @dl.adaptation
    def careless(node, sample):
        return 10 * node.step * sample.error * sample.u / np.linalg.norm(sample.u) ** 2

    report = dl.check_part(careless)
    assert not report
    failed = [check for check, held in report.checks.items() if not held]
    assert failed == ["learns from complex data", "stays finite on all-zero data"]
