from dataclasses import replace

import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.debug.scene import Scene
from deepcover_lab.views.inputs import as_rgb
from deepcover_lab.views.verdict import checks


@pytest.fixture(scope="module")
def scene():
    """The paper's a = (0.1, 0) and b = (0, -1), which cover hidden 0 with output 0."""
    toy = dc.example("toy")
    witnesses = dc.compare(toy, "SS", toy.x[0], toy.x[1]).witnesses
    return Scene.of(toy, next(w for w in witnesses if w.decision.neurons == (0,)))


def test_an_edge_is_its_weight_times_its_neurons_change(scene):
    effects = {int(edge.neurons[0]): edge.effect for edge in scene.edges}
    assert effects == pytest.approx({0: 2 * (0 - 0.4), 1: -7 * (2 - 0), 2: 0}, abs=1e-5)


def test_the_marks_are_where_the_signs_cross_zero(scene):
    assert scene.events["condition"] == pytest.approx(0.4 / 1.4, abs=0.006)
    assert scene.events["decision"] == pytest.approx(0.8 / 16.8, abs=0.006)


def test_a_clause_that_fails_gets_no_tick(scene):
    assert [check.holds for check in checks(scene)] == [True, True, True]
    other = replace(scene.witness, decision=dc.Feature("output", (1,)))
    assert [check.holds for check in checks(Scene.of(scene.subject, other))] == [True, True, False]


def test_colour_is_drawn_the_same_with_channels_first_or_last():
    image = np.random.default_rng(0).random((6, 8, 3))
    np.testing.assert_array_equal(as_rgb(image.ravel(), (6, 8, 3)), image)
    np.testing.assert_array_equal(as_rgb(np.moveaxis(image, 2, 0).ravel(), (3, 6, 8)), image)
