"""Fresh draws of the two papers' experiments. The same seed gives the same scenario."""

import numpy as np

import difflms as dl
from difflms.problem.generators import generate

# Each paper's step, and the smoothing of its adaptive rule.
STEP = {"noise-profile": 0.1, "noisy-links": 0.01}
SMOOTHING = {"noise-profile": 0.2, "noisy-links": 0.05}


def noise_profile(seed, nodes=15, drift_var=0.0):
    """Tu and Sayed: real data, M = 5, R = I, noise uniform in [−35, −5] dB, and perfect links."""
    rng = np.random.default_rng([1, seed])
    network = random_network(nodes, rng)
    noise = 10 ** (rng.uniform(-35, -5, nodes) / 10)
    return dl.Scenario(network, dl.Model(unit(rng.normal(size=5)), 1.0, noise, drift_var))


def noisy_links(seed, nodes=20, drift_var=0.0):
    """Zhao and Sayed: complex data, M = 2, noise in [−25, −5] dB, and each link noise 35 dB below it on average."""
    rng = np.random.default_rng([2, seed])
    network = random_network(nodes, rng)
    noise = 10 ** (rng.uniform(-25, -5, nodes) / 10)
    power = np.where(np.arange(nodes) < nodes // 2, 0.5, 1.0)
    model = dl.Model(unit(rng.normal(size=(2, 2)) @ [1, 1j]), power, noise, drift_var)

    def link_noise():
        levels = 10 ** (rng.uniform(-20, 0, network.links) / 10)
        mean = levels[network.sender != network.receiver].mean()
        return network.matrix(levels / mean * noise.mean() * 10**-3.5)

    kinds = ("estimate_var", "intermediate_var", "measurement_var", "regressor_var")
    return dl.Scenario(network, model, dl.Links(**{kind: link_noise() for kind in kinds}))


SETUPS = {"noise-profile": noise_profile, "noisy-links": noisy_links}


def random_network(nodes, rng):
    """Points in the unit square, linked within √(6 / πN); above 100 nodes, within what keeps them connected."""
    return generate("geometric", nodes, seed=int(rng.integers(2**62)))


def unit(vector):
    return vector / np.linalg.norm(vector)
