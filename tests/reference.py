"""The papers' recursions as plain loops over nodes: slow, obvious, and sharing no code with the engine."""

import numpy as np

import difflms as dl
from difflms.simulation.conformance import on_nodes


def random_problem(rng, nodes=6, size=3, is_complex=False, iterations=30):
    """A directed network, asymmetric A1, C and A2, a step per node, and samples."""
    linked = (rng.random((nodes, nodes)) < 0.5) | np.eye(nodes, dtype=bool)
    a1, c, a2 = (linked * rng.uniform(0.1, 1, linked.shape) for _ in range(3))

    def normal(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)

    target, u = normal(size), normal(iterations, nodes, size)
    return {
        "linked": linked,
        "a1": a1 / a1.sum(0),
        "c": c / c.sum(1, keepdims=True),
        "a2": a2 / a2.sum(0),
        "step": rng.uniform(0.05, 0.2, nodes) / size,
        "target": target,
        "u": u,
        "d": u @ target + normal(iterations, nodes) * rng.uniform(0.05, 0.5, nodes),
    }


def scenario_of(problem, links=None):
    model = dl.Model(problem["target"], source=lambda trial, rng: (problem["u"], problem["d"]))
    return dl.Scenario(dl.Network(problem["linked"], directed=True), model, links or dl.Links())


def by_kernel(problem, algorithm, links=None):
    """The estimates after each iteration, [T, N, M]."""
    runs = dl.simulate(scenario_of(problem, links), {"it": algorithm}, len(problem["d"]), 1, record="estimate")
    return runs["it"].history["estimate"]


def by_nodes(problem, algorithm, links=None):
    """The same from single nodes, driven message by message."""
    return on_nodes(scenario_of(problem, links), algorithm, problem["u"], problem["d"])


def fixed(a):
    return lambda estimates, previous: a.T @ estimates


def adaptive(linked, smoothing, initial=0.0):
    """ZS 58-59."""
    g = np.full(linked.shape, float(initial))

    def combine(estimates, previous):
        result = np.zeros_like(estimates)
        for k in range(len(g)):
            near = np.flatnonzero(linked[:, k])
            g[near, k] = (1 - smoothing) * g[near, k] + smoothing * (abs(estimates[near] - previous[k]) ** 2).sum(1)
            trust = 1 / g[near, k] if g[near, k].all() else 1.0 * (g[near, k] == 0)
            result[k] = trust / trust.sum() @ estimates[near]
        return result

    return combine


def takahashi(linked, alpha=0.2, epsilon=5e-4):
    a, last = linked / linked.sum(0), [0]

    def combine(estimates, previous):
        for k in range(len(a)):
            near = np.flatnonzero(linked[:, k])
            delta = (estimates - last[0])[near].T
            q = (delta.conj().T @ delta).real @ a[near, k]
            q -= q.mean()
            a[near, k] -= alpha * a[near, k].min() * q / (abs(q).max() + epsilon)
        last[0] = estimates
        return a.T @ estimates

    return combine


def by_loop(problem, first=None, c=None, second=None, shape_error=lambda e: e, consensus=False):
    """ZS 3-5. `first` and `second` combine all nodes' estimates, given their own last result."""
    nodes, size = problem["u"].shape[1:]
    c = np.eye(nodes) if c is None else c
    w = phi = np.zeros((nodes, size), problem["u"].dtype)
    history = []
    for u, d in zip(problem["u"], problem["d"], strict=True):
        phi = first(w, phi) if first else w
        psi = phi.copy()
        for k in range(nodes):
            for l in range(nodes):
                if not np.isnan(d[l]):
                    error = d[l] - u[l] @ (w[k] if consensus else phi[k])
                    psi[k] += problem["step"][k] * c[l, k] * u[l].conj() * shape_error(error)
        w = second(psi, w) if second else psi
        history.append(w)
    return np.array(history)
