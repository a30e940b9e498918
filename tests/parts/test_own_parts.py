import itertools
import json
import math

import numpy as np
import pytest
from commands import SMALL, command, refusal, written

import difflms as dl
from difflms.lanes import abs2, conj

SCENARIO = dl.Scenario(dl.Network(np.ones((3, 3))), dl.Model([1j, 2], noise_var=[0.01, 0.1, 1]))
GENERATOR, COUNTER = np.random.default_rng(0), itertools.count()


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
        (lambda node, sample: (np.random.rand() < 0.999) * sample.u, "cannot draw random numbers"),
        (lambda node, sample: (GENERATOR.uniform() < 0.999) * sample.u, "cannot draw random numbers"),
        (lambda node, sample: next(COUNTER) * sample.u, "different code each time"),
        (lambda node, sample: sample.u[5] * sample.u, r"no entry \[5\] in an array of shape \(2,\)"),
        (lambda node, sample, taps=2: sum(sample.u for _ in range(taps)), "a count or an index is part of the code"),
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


def test_the_conformance_check_finds_negative_trust():
    report = dl.check_part(dl.combiner(lambda node, link: 1.0 if link.own else -0.001))
    assert not report.checks["gives no negative weight"]


@pytest.mark.parametrize("size", [2, 12])
def test_a_textbook_rls_starts_from_the_identity_and_matches_least_squares(size):
    @dl.adaptation(state={"P": dl.Matrix("start")})
    def textbook(node, sample, start=10.0):
        u = sample.u
        gain = node.P @ u.conj() / (1 + u @ node.P @ u.conj())
        node.P = node.P - np.outer(gain, u @ node.P)
        return gain * sample.error

    u, d = (GENERATOR.normal(size=(*shape, 2)) @ [1, 1j] for shape in ((30, 1, size), (30, 1)))
    node = dl.Node(dl.Network([[1]]), 0, dl.Alone(1, adaptation=textbook), size=size, complex=True)
    for row, value in zip(u[:, 0], d[:, 0], strict=True):
        node.adapt(row, value)
    U = u[:, 0].conj().T
    np.testing.assert_allclose(node.estimate, np.linalg.solve(U @ u[:, 0] + np.eye(size) / 10, U @ d[:, 0]))


@pytest.mark.parametrize(("initial", "message"), [(np.zeros(2), "Vector"), (0j, "like_data"), ("strat", "'start'")])
def test_state_that_cannot_start_as_declared_is_refused(initial, message):
    with pytest.raises(dl.InputError, match=message):
        dl.adaptation(lambda node, sample, start=1.0: sample.u, state={"x": initial})


def test_what_a_fixed_rule_or_a_source_raises_names_its_line():
    def broken(*_):
        return np.linalg.inv(np.zeros((3, 3)))

    line = f"test_own_parts.py, line {broken.__code__.co_firstlineno + 1}, .*LinAlgError: Singular"
    with pytest.raises(dl.InputError, match=line):
        dl.simulate(SCENARIO, dl.ATC(0.1, broken))
    with pytest.raises(dl.InputError, match=line):
        dl.simulate(dl.Scenario(SCENARIO.network, dl.Model([1], source=broken)), dl.ATC(0.1))
    with pytest.raises(dl.InputError, match=r"needs the option 'link'; or.* decorator difflms\.combiner"):
        dl.simulate(SCENARIO, dl.ATC(0.1, lambda node, link: 1.0))


FICKLE = """
import numpy as np

ANSWERS = [np.eye(5), (np.eye(5) + np.eye(5, k=1) + np.eye(5, k=-4)) / 2]

def mine(scenario):
    print("called")
    ANSWERS.reverse()
    return ANSWERS[0]
"""


def test_the_theory_is_of_the_weights_that_were_simulated_and_prints_spare_the_json(tmp_path):
    written(tmp_path, FICKLE, "mine.py")
    status, out, err = command("run", written(tmp_path, SMALL.replace("relative-variance", "mine.py:mine")), "--json")
    found = json.loads(out)["algorithms"]["mine"]
    assert (status, set(err.split())) == (0, {"called"})
    np.testing.assert_allclose(found["theory"]["node_msd_db"], found["simulated"]["node_msd_db"], atol=2)


def test_a_source_without_a_target_cannot_be_scored_against_a_random_one(tmp_path):
    written(tmp_path, "def data(trial, rng):\n    return rng.random((300, 5, 2)), rng.random((300, 5))\n", "mine.py")
    text = SMALL.replace("size = 2", 'size = 2\nsource = "mine.py:data"')
    assert "give target in place of size" in refusal("run", written(tmp_path, text))
