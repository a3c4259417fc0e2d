import re
import threading

import keras
import numpy as np
import pytest
from keras import layers
from networks import balanced, dense, normal, randomised

import deepcover_lab as dc
from deepcover_lab.debug.tracing import Trace
from deepcover_lab.views.debug.mistakes import causes_html
from deepcover_lab.widgets.step_tab import StepTab

X = normal(0, 60, (12,))


def text(html):
    return re.sub("<[^>]+>", "", html)


@pytest.fixture(scope="module")
def subject():
    return dc.Subject(balanced(dense(0), X), X)


@pytest.fixture(scope="module")
def pruned(subject):
    model = balanced(dense(0), X)
    kernel, bias = model.get_layer("h2").get_weights()
    model.get_layer("h2").set_weights([np.where(np.abs(kernel) < 0.7, 0, kernel), bias])
    return model


@pytest.fixture
def opened():
    """Call it on a tab or a lab, which is then waited for, and closed after the test."""
    widgets = []
    yield lambda widget: (widgets.append(widget), widget.wait(), widget)[-1]
    for widget in widgets:
        widget.close()


def test_edits_made_while_an_earlier_one_computes_all_count(subject, opened, monkeypatch):
    tab, release, what_if = opened(StepTab(subject)), threading.Event(), Trace.what_if
    monkeypatch.setattr(Trace, "what_if", lambda *arguments: release.wait(30) and what_if(*arguments))
    for layer, neuron in (("h1", 2), ("h1", 4), ("h2", 1)):
        tab.layer.value, tab.neuron.value = layer, neuron
        tab.switch_off.click()
    release.set()
    tab.wait()
    edited = {name: np.flatnonzero(~np.isnan(edit)).tolist() for name, edit in tab.trace.edits.items()}
    assert edited == {"h1": [2, 4], "h2": [1]}


def test_an_edit_after_a_slip_applies_to_the_inputs_on_show(subject, opened):
    tab = opened(StepTab(subject))
    tab.inputs.numbers[1].value = "999"
    tab.wait(), tab.switch_off.click(), tab.wait()
    assert tab.trace.numbers == (0, 1) and list(tab.trace.edits) == ["h1"]


def test_an_edited_neurons_figures_add_up_and_name_the_unedited_one(subject, opened):
    tab = opened(StepTab(subject))
    before = tab.trace.neuron("h1", tab.neuron.value).u
    tab.put_back.click(), tab.wait()
    assert f"u {before[0]:.4g} → {before[0]:.4g} (unedited {before[1]:.4g})" in text(tab.heading.value)
    assert f"its own edit{before[0] - before[1]:+.3g}" in text(tab.profile.value)


def test_a_cause_lists_every_column_that_it_counts():
    model = keras.Sequential([keras.Input((20,)), layers.Dense(1, "relu"), layers.Dense(2, "softmax")])
    model.set_weights([np.ones((20, 1)), np.zeros(1), np.array([[0.0, 1]]), np.array([8.5, 0])])
    x = np.repeat([[0], [1], [0.5]], 20, axis=1)
    traced = dc.trace(dc.Subject(model, x, columns=[f"size{n}" for n in range(20)]), 0, 1)
    html = causes_html(traced, [traced.cause()])
    assert "12 of 20 columns" in html and html.count("<td>size") == 12


def test_dead_tells_proven_from_never_seen(opened):
    model = keras.Sequential([keras.Input((1,)), layers.Dense(4, "relu", name="a"), layers.Dense(1)])
    model.layers[0].set_weights([np.ones((1, 4)), np.array([-2, -0.9, -0.55, 0])])
    subject = dc.Subject(model, np.array([[-0.5], [0.1], [0.5]]), value_range=(-1, 1))
    tab = opened(StepTab(subject))
    for line in ("Proven dead: 0☐", "Proven dead near the data: 1☐", "Never seen on: 2"):
        assert line in text(tab.view.lists.value)
    tab.view.lists.pick(0)
    assert "a[0] is never positive for any legal input" in tab.heading.value
    assert list(tab.trace["a"].proven_dead) == [0, 1]


def test_each_input_whose_label_a_replay_changed_opens_in_step(subject, pruned, opened):
    suite, lab = dc.measure(subject, "DS"), opened(dc.lab(subject))
    changed = suite.inputs[np.argmax(pruned(suite.inputs), 1) != np.argmax(subject.model(suite.inputs), 1)]
    lab.explain(suite.replay(pruned))
    (step := lab.step).wait()
    assert lab.tab == "Step" and len(step.inputs.changed.options) - 1 == len(changed) > 1
    step.inputs.changed.index = len(changed)
    step.wait()
    assert (step.trace.x2 == changed[-1]).all() and step.layer.value == "h2"
    assert "With the old h2, the label goes" in text(step.swaps.findings.value)
    step.swaps.findings.pick(1), step.wait()
    assert step.trace.labels[1] == step.trace.labels[0] != step.trace.unedited.labels[1]


def test_a_model_with_several_inputs_has_its_mistakes_explained(opened):
    photo, age = keras.Input((8, 8, 1), name="photo"), keras.Input((2,), name="age")
    joined = layers.Concatenate()([layers.Flatten()(layers.Conv2D(2, 3, activation="relu")(photo)), age])
    model = randomised(keras.Model([photo, age], layers.Dense(2)(layers.Dense(5, "relu")(joined))), 0)
    x = {
        "photo": np.random.default_rng(0).integers(256, size=(60, 8, 8, 1), dtype="uint8"),
        "age": 9 * X[:, :2],
    }
    y = np.array(model([x["photo"] / 255, x["age"]])).argmax(axis=1)
    y[0] = 1 - y[0]
    subject = dc.Subject(model, x, np.array(["ill", "well"])[y], scale={"photo": 1 / 255})
    opened((lab := dc.lab(subject)).mistakes)
    card = lab.mistakes.gallery.cards.value
    assert "<img" in card and "<svg" in card and f"should be {['ill', 'well'][y[0]]}" in text(card)
    lab.mistakes.gallery.cards.pick(0), (step := lab.step).wait()
    cause, mended = step.why.causes[0], step.trace.x2.copy()
    mended[cause.places] = step.trace.x1[cause.places]
    assert np.argmax(model([mended[:64].reshape(1, 8, 8, 1) / 255, mended[None, 64:]])) == y[0]
    assert "<td>age[" in step.why.findings.value and "excite it most" in step.profile.value
    step.show({name: values[3] for name, values in x.items()}, other=model), step.wait()
    assert step.trace.numbers == (3, 3) and step.trace.parts_at is None and not step.notice.value
    lab.close()


def test_a_mistake_of_an_onnx_model_is_explained_and_mended(shared, opened):
    with np.load(shared / "data" / "mnist_test.npz") as data:
        x, y = data["x"][:200], data["y"][:200]
    subject = dc.Subject(shared / "models" / "onnx" / "mnist_2x10.onnx", x, y, scale=1 / 255)
    (tab := opened(StepTab(subject))).show(number := (subject.predictions != y).argmax())
    tab.wait(), tab.why.findings.pick(1), tab.wait()
    assert tab.trace.labels[1] == y[number] != tab.trace.unedited.labels[1]
    assert "its own edit" in tab.profile.value and not tab.notice.value
