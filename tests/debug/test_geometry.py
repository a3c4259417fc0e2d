import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.debug import plane


@pytest.fixture(scope="module")
def toy():
    return dc.example("toy")


def test_three_lines_through_the_origin_cut_the_worked_example_into_six_regions(toy):
    surveyed = plane.survey(toy, plane.whole_window(toy))
    assert len(np.unique(surveyed.regions)) == 6
    for neuron, weights in enumerate([(4, 1), (0, -2), (-1, 1)]):
        assert np.nanmax(np.abs(surveyed.boundaries["hidden", neuron] @ weights)) < 1e-5
    assert surveyed.labels[0, plane.SIDE // 2] == 1  # at b, on the bottom edge


def test_the_inside_of_the_feasible_polygon_covers_the_pair():
    moons = dc.example("moons")
    witness = dc.cover(moons, "SS", ("hidden1", 1), ("hidden2", 2), radius=0.3)
    corners = plane.feasible_polygon(moons, witness)
    assert len(corners) >= 3
    for x2 in np.random.default_rng(0).dirichlet(np.ones(len(corners)), 10) @ corners:
        covered = [(w.condition, w.decision) for w in dc.compare(moons, "SS", witness.x1, x2).witnesses]
        assert (witness.condition, witness.decision) in covered


def test_a_test_on_the_upper_edge_counts_for_the_last_box_and_one_outside_for_none(toy):
    tests = np.array([(1, 1), (0.9, 0.9), (-1, -0.4), (2, -1)])
    assert plane.tested_boxes(toy, tests, 4).tolist() == [[0, 1], [3, 3]]


def test_a_point_lands_in_the_range_and_on_the_grid_of_a_column_that_has_one(toy):
    subject = dc.Subject(toy.model, [(0, 0.5), (1, 0.25), (7, -0.123)], resolution=[1, 0])
    assert plane.nearest_legal(subject, (2.7, 0.3)) == pytest.approx([3, 0.3])
    assert plane.nearest_legal(subject, (9, -1)) == pytest.approx([7, -0.123])
