import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from difflms.errors import InputError
from difflms.problem.generators import KINDS, from_coordinates, generate


def links(network):
    return {(l, k) for l, k in zip(network.sender.tolist(), network.receiver.tolist(), strict=True) if l != k}


@given(st.sampled_from(KINDS), st.integers(1, 60), st.booleans(), st.integers(0, 99))
def test_every_kind_is_strongly_connected_and_repeats_under_its_seed(kind, nodes, directed, seed):
    network = generate(kind, nodes, directed=directed, seed=seed)
    graph = nx.DiGraph(zip(network.sender, network.receiver, strict=True))
    assert len(graph) == nodes
    assert nx.is_strongly_connected(graph)
    assert links(network) == links(generate(kind, nodes, directed=directed, seed=seed))


@pytest.mark.parametrize(
    ("kind", "graph"),
    [
        ("ring", nx.cycle_graph(12)),
        ("star", nx.star_graph(11)),
        ("grid", nx.grid_2d_graph(3, 4)),
        ("complete", nx.complete_graph(12)),
    ],
)
def test_fixed_shapes_are_those_of_networkx(kind, graph):
    assert links(generate(kind, 12)) == set(nx.convert_node_labels_to_integers(graph).to_directed().edges)


def test_a_directed_ring_runs_one_way():
    assert links(generate("ring", 3, directed=True)) == {(0, 1), (1, 2), (2, 0)}


@pytest.mark.parametrize(("nodes", "radius", "given"), [(30, np.sqrt(6 / (30 * np.pi)), None), (500, 0.1, 0.1)])
def test_geometric_links_are_the_pairs_within_the_radius(nodes, radius, given):
    network = generate("geometric", nodes, radius=given, seed=3)
    distance = np.linalg.norm(network.positions[:, None] - network.positions, axis=2)
    assert links(network) == set(map(tuple, np.argwhere((distance <= radius) & (distance > 0)).tolist()))


@pytest.mark.parametrize("directed", [False, True])
def test_erdos_renyi_links_pairs_with_the_given_probability(directed):
    network = generate("erdos-renyi", 500, probability=0.1, directed=directed)
    assert len(links(network)) / (500 * 499) == pytest.approx(0.1, abs=0.004)


@pytest.mark.parametrize("kind", ["geometric", "erdos-renyi"])
def test_large_random_networks_connect_by_default(kind):
    assert generate(kind, 20_000).components == 1


def test_small_networks_need_neither_scipy_nor_networkx():
    code = (
        "import sys; from difflms.problem.generators import *; [generate(kind, 30) for kind in KINDS];"
        "assert not {'scipy', 'networkx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("kind", "nodes", "options", "message"),
    [
        ("geometrik", 5, {}, "did you mean 'geometric'"),
        ("ring", 0, {}, "nodes: expected a whole number"),
        ("ring", 5, {"radius": 0.3}, "belongs to the kind 'geometric'"),
        ("geometric", 30, {"radius": 0.01}, "raise radius from 0.01 to about 0.252"),
        ("geometric", 30, {"radius": -1}, "cannot be negative"),
        ("geometric", 50_000, {"radius": 1}, "lower the radius"),
        ("erdos-renyi", 30, {"probability": 0}, "raise probability"),
        ("erdos-renyi", 30, {"probability": 2}, "between 0 and 1"),
        ("complete", 1_000_000, {}, "the limit is"),
    ],
)
def test_an_impossible_network_is_refused(kind, nodes, options, message):
    with pytest.raises(InputError, match=message):
        generate(kind, nodes, **options)


@given(st.integers(1, 30), st.integers(1, 6), st.integers(0, 99))
def test_each_node_hears_its_nearest(nodes, nearest, seed):
    points = np.random.default_rng(seed).random((nodes, 2))
    order = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)
    heard = {(int(l), k) for k in range(nodes) for l in order[k, 1 : nearest + 1]}
    assert links(from_coordinates(range(nodes), points, geographic=False, nearest=nearest, directed=True)) == heard
    both = links(from_coordinates(range(nodes), points, geographic=False, nearest=nearest))
    assert both == heard | {(k, l) for l, k in heard}


@pytest.mark.parametrize(("radius", "edges"), [(111, 0), (112, 1), (30_000, 3)])
def test_a_geographic_radius_is_in_kilometres_and_crosses_the_date_line(radius, edges):
    assert from_coordinates("abc", [(179.5, 0), (-179.5, 0), (0, 0)], geographic=True, radius=radius).edges == edges


def test_nearest_and_radius_together_keep_the_nearest_within_reach():
    points = [(0, 0), (1, 0), (2.5, 0), (9, 0)]
    network = from_coordinates("abcd", points, geographic=False, nearest=1, radius=3, directed=True)
    assert links(network) == {(1, 0), (0, 1), (1, 2)}


def test_nodes_at_one_spot_get_their_count_and_unplaced_nodes_get_none():
    network = from_coordinates("abcde", [(0, 0)] * 4 + [(np.nan, 0)], geographic=False, nearest=2, directed=True)
    assert network.neighbourhood_size.tolist() == [3, 3, 3, 3, 1]
