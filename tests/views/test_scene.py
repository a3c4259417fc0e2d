from dataclasses import replace

import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.debug.scene import Scene
from deepcover_lab.views.inputs import as_rgb
from deepcover_lab.views.verdict import cause_checks, checklist_html, checks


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


def test_both_tests_of_decisive_have_their_numbers(scene):
    """Output 0 goes from 0.8 to -14, and hidden 0 supplies 0.8 of that."""
    assert (scene.undone, scene.alone) == (pytest.approx([-13.2]), pytest.approx([0], abs=1e-6))
    held, alone = cause_checks(scene)
    assert (held.holds, held.evidence, alone.holds) == (False, "+0.8 → −13.2", False)
    assert "Not decisive</b>: the condition supplies 5.4% of the move" in checklist_html(scene)


def test_a_witness_on_the_threshold_passes_the_first_test_alone(scene):
    """Output 0 goes from 0.08 to -0.02: hidden 1 tips it over, but hidden 0 has done most of the work."""
    witnesses = dc.compare(scene.subject, "SS", (0.01, 0.0001), (0.0015, -0.002)).witnesses
    [witness] = (w for w in witnesses if (w.condition.neurons, w.decision.neurons) == ((1,), (0,)))
    assert [check.holds for check in cause_checks(Scene.of(scene.subject, witness))] == [True, False]


def test_colour_is_drawn_the_same_with_channels_first_or_last():
    image = np.random.default_rng(0).random((6, 8, 3))
    np.testing.assert_array_equal(as_rgb(image.ravel(), (6, 8, 3)), image)
    np.testing.assert_array_equal(as_rgb(np.moveaxis(image, 2, 0).ravel(), (3, 6, 8)), image)
