import numpy as np
import pytest
from recordings import RING, records, regression, series

import difflms as dl


def suspects(y, x=None):
    return [(int(s.node), s.reason, s.start, s.end) for s in dl.fit(None, records(y, x)).suspects]


def test_a_frozen_spell_is_found_to_the_sample_across_a_gap():
    y = series()
    y[100:160, 2], y[120:130, 2], y[:, 4] = 281.5, np.nan, 0.0
    assert suspects(y) == [(2, "frozen", 100, 159), (4, "frozen", 0, 399)]


@pytest.mark.parametrize(("start", "stop"), [(0, 800), (400, 800), (200, 320)])
def test_a_noisy_spell_is_found_with_its_times(start, stop):
    y = series(800, 12)
    y[start:stop, 5] += 5 * np.random.default_rng(1).normal(size=stop - start)
    [(node, reason, first, last)] = suspects(y)
    assert (node, reason) == (5, "noisy")
    assert abs(first - start) <= 24 and abs(last - stop) <= 24


def test_noise_is_told_from_what_the_inputs_explain():
    u, d, _ = regression(400, 12)
    d[:, 3] += np.random.default_rng(1).normal(size=400)
    u[:, 7, 0] = np.nan
    assert [spell[:2] for spell in suspects(d, u)] == [(3, "noisy")]


HEALTHY = {
    "coarse steps": lambda y, rng: (y / 4).round(),
    "very different sizes": lambda y, rng: y * np.geomspace(1, 300, 12),
    "one giant": lambda y, rng: y * np.r_[20, np.ones(11)],
    "rain": lambda y, rng: np.maximum(y - 282.5, 0).round(1),
    "small counts": lambda y, rng: 1.0 * rng.poisson(np.exp(0.3 * (y - 280) + np.linspace(-2, 2, 12))),
    "heavy tails": lambda y, rng: y + rng.standard_t(3, y.shape),
    "gaps": lambda y, rng: np.where(np.arange(800)[:, None] < np.linspace(0, 795, 12), np.nan, y),
}


@pytest.mark.parametrize("kind", HEALTHY)
def test_healthy_sensors_are_not_flagged(kind):
    for seed in range(5):
        assert suspects(HEALTHY[kind](series(800, 12, seed), np.random.default_rng(seed))) == []


def test_a_lone_node_can_be_frozen():
    y = series(200, 1)
    y[50:] = y[50]
    assert suspects(y) == [(0, "frozen", 50, 199)]


def test_arrays_have_suspects_too():
    u, d, _ = regression(complex=True)
    d[100:, 1] = 0
    assert [spell[:2] for spell in dl.fit(RING, u, d).suspects] == [(1, "frozen")]
