"""The paper's example, value for value."""

import numpy as np
import pytest

import deepcover_lab as dc

A, B, C, D, E, F = range(6)


@pytest.fixture(scope="module")
def toy():
    return dc.example("toy")


def pairs(suite):
    return {(w.condition.neurons, w.decision.neurons[0]) for w in suite.witnesses}


def test_values_are_the_papers(toy):
    u = toy.values(toy.x)
    hidden = [[0.4, 0, -0.1], [-1, 2, -1], [1, -2, 1], [0.5, -0.2, 0], [0.3, 0.2, -0.2], [0.9, -1, 0.4]]
    output = [[0.8, 1.2, -0.4], [-14, 12, 8], [3, -2, 8], [1, 1.5, -0.5], [-0.8, 2.1, 0.5], [2.2, 0.7, 2.7]]
    np.testing.assert_allclose(u["hidden"], hidden, atol=1e-6)
    np.testing.assert_allclose(u["output"], output, atol=1e-6)


def test_sign_sign(toy):
    assert pairs(dc.compare(toy, "SS", [0.1, 0], [0, -1])) == {((0,), 0), ((0,), 2)}


def test_distance_sign(toy):
    assert pairs(dc.compare(toy, "ds", C, D)) == {((0, 1, 2), 1), ((0, 1, 2), 2)}


def test_sign_value_with_ratio_5_71(toy):
    assert pairs(dc.compare(toy, "SV", B, E)) == {((0,), 0), ((0,), 1), ((0,), 2)}
    assert ((0,), 1) in pairs(dc.compare(toy, dc.SV(dc.Ratio(5.71)), B, E))
    assert ((0,), 1) not in pairs(dc.compare(toy, dc.SV(dc.Ratio(5.72)), B, E))


def test_distance_value_with_ratio_2_96(toy):
    assert pairs(dc.compare(toy, dc.DV(dc.Ratio(2)), C, F)) == {((0, 1, 2), 2)}
    assert dc.compare(toy, dc.DV(dc.Ratio(2.96)), C, F).covered == 1
    assert dc.compare(toy, dc.DV(dc.Ratio(2.97)), C, F).covered == 0


@pytest.mark.parametrize(("distance", "size"), [(dc.L1, 1.7), (dc.L2, 1.1705), (dc.Linf, 1.0)])
def test_layer_distances(toy, distance, size):
    covered = [
        dc.compare(toy, dc.DV(dc.Ratio(2), distance(d)), C, F).covered for d in (size - 0.01, size + 0.01)
    ]
    assert covered == [0, 1]
