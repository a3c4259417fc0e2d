import keras
import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.debug import plane
from deepcover_lab.widgets.plane_tab import PlaneTab


@pytest.fixture(scope="module")
def moons():
    return dc.example("moons")


@pytest.fixture(scope="module")
def with_dead_code():
    """Neuron 0 is zero where p + q = 3, beyond the legal box; neuron 1 where it is 1.6, far from the data."""
    model = keras.Sequential(
        [keras.Input((2,)), keras.layers.Dense(3, "relu", name="a"), keras.layers.Dense(2, name="b")]
    )
    model.set_weights(
        [np.array([[1, 1, 1], [1, 1, -1]]), np.array([-3, -1.6, 0]), np.eye(3, 2)[::-1] + 1, -np.ones(2)]
    )
    return dc.Subject(model, np.random.default_rng(0).uniform(-0.4, 0.4, (12, 2)), value_range=(-1, 1))


def data(tab, name):
    return tab.host.model.select_one({"name": name}).data


def test_dragged_points_and_edits_outlast_a_visit_elsewhere_until_the_next_search(moons):
    lab = dc.lab(moons, tab="Plane")
    lab.wait(), lab.plane.move(1, (0.5, 0.25))
    lab.explain(int((moons.y != moons.predictions).argmax()))
    lab.tab = "Plane"
    assert lab.plane.inputs[1].tolist() == [0.5, 0.25]
    lab.goal = "closest"
    assert lab.wait().x2.tolist() == lab.plane.inputs[1].tolist()
    lab.close()


def test_a_point_typed_while_zoomed_stays_in_view(moons):
    tab = PlaneTab(moons)
    tab.move(0, (0, 0)), tab.move(1, (0.01, 0))
    tab.zoom.value = True
    tab.wait()
    assert tab.host.model.x_range.end < 1
    tab.fields[1][0].value = 1.5
    tab.wait()
    assert tab.host.model.x_range.start < 0 and tab.host.model.x_range.end > 1.5


def test_every_covered_pair_is_listed():
    tab = PlaneTab(dc.example("toy"))
    tab.criterion.label = "VV"
    tab.move(0, (0.1, 0.05)), tab.move(1, (1, 0.5)), tab.wait()
    assert tab.covered.value.count("<td>hidden[") == tab.suite.covered == 9


@pytest.mark.parametrize(("neuron", "total", "scope"), [(0, 3, "everywhere"), (1, 1.6, "near the data")])
def test_a_stuck_neurons_zero_line_is_drawn_outside_the_scope_of_its_proof(
    with_dead_code, neuron, total, scope
):
    lab = dc.lab(with_dead_code, condition=("a", neuron), decision=("b", 0), tab="Plane")
    gap, tab = lab.wait(), lab.plane
    tab.wait()
    assert gap.scope == scope and gap.reason in tab.reason.value and "outside the shade" in tab.reason.value
    lines, outline = data(tab, "boundaries"), data(tab, "scope")
    place = lines["neuron"].index(f"a[{neuron}]")
    assert lines["width"][place] > 1 and np.allclose(
        lines["xs"][place] + lines["ys"][place], total, atol=1e-3
    )
    reach = 2 if scope == "everywhere" else with_dead_code.x.sum(axis=1).max() + 0.4
    pixel = (tab.host.model.x_range.end - tab.host.model.x_range.start) / plane.SIDE
    assert np.nanmax(np.add(outline["x"], outline["y"])) == pytest.approx(reach, abs=2 * pixel)
    lab.condition = ("a", 2)
    lab.wait(), tab.wait()
    assert not tab.reason.value and not data(tab, "scope")["x"]
    lab.close()
