"""The stepper, the plane and the opener, driven through their controls with no page."""

from pathlib import Path

import ipywidgets
import numpy as np
import pytest

import deepcover_lab as dc
import deepcover_lab.examples
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.views.display import picture
from deepcover_lab.widgets.opener import Opener
from deepcover_lab.widgets.plane_tab import PlaneTab
from deepcover_lab.widgets.step_tab import StepTab

FILES = Path(deepcover_lab.examples.__file__).parent / "files"
HOSTILE = "<b>$x$"


def regressor(*hidden, shape=(2,), **options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), *hidden, keras.layers.Dense(1)])
    return dc.Subject(model, np.random.default_rng(0).normal(size=(12, *shape)).astype("f4"), **options)


@pytest.fixture(scope="module")
def table():
    return regressor(keras.layers.Dense(4, activation="tanh", name=HOSTILE), columns=[HOSTILE, "b"])


def test_a_regressor_is_stepped_through_with_its_names_kept_as_text(table):
    tab = StepTab(table)
    tab.wait()
    pages = [tab.path.value, tab.heading.value, tab.profile.value, picture(tab.trace)]
    assert all("&lt;b&gt;$x$" in page and HOSTILE not in page for page in pages)
    tab.switch_off.click()
    tab.wait()
    assert tab.trace[HOSTILE].v2[tab.neuron.value] == 0
    assert "With 1 neuron edited" in tab.effect.value
    tab.step(5)
    tab.wait()
    assert (tab.layer.value, tab.notice.value) == (table.layers[-1], "")


def test_the_heatmap_of_a_large_layer_follows_the_chosen_neuron():
    stack = [keras.layers.Conv2D(24, 1, activation="relu"), keras.layers.GlobalAveragePooling2D()]
    tab = StepTab(regressor(*stack, shape=(100, 100, 3)))
    tab.wait()
    tab.neuron.value = 23
    tab.wait()
    assert 23 in tab.host.model.select_one({"name": "panels"}).data["numbers"][0]
    assert "row 0, column 0, channel 23" in tab.heading.value
    assert not tab.notice.value


def test_the_plane_keeps_a_witness_s_criterion_and_drops_its_polygon_when_x1_moves():
    toy = dc.example("toy")
    witness = dc.cover(toy, dc.SV(dc.Ratio(3)), ("hidden", 0), ("output", 1), radius=1, method="lp")
    tab = PlaneTab(toy)
    tab.show(witness)
    tab.wait()
    assert tab.suite.criterion == witness.criterion
    assert (witness.condition, witness.decision) in [(w.condition, w.decision) for w in tab.suite.witnesses]
    polygon = tab.host.model.select_one({"name": "polygon"})
    assert len(polygon.data["x"]) >= 3
    tab.fields[0][0].value = 7
    assert (tab.inputs[0, 0], polygon.data["x"]) == (1, [])


def test_the_plane_needs_two_inputs():
    with pytest.raises(dc.InputError, match="two inputs"):
        PlaneTab(regressor(shape=(3,)))


@pytest.mark.parametrize("make", [StepTab, PlaneTab, lambda _: Opener(print)])
def test_closing_leaves_no_widget_behind(table, make):
    before = set(ipywidgets.widgets.widget._instances)
    panel = make(table)
    panel.wait()
    panel.close()
    assert set(ipywidgets.widgets.widget._instances) <= before
