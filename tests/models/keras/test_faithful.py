"""What is run is the user's model: wired as it is, with its own labels, and at a precision that suffices."""

import keras
import numpy as np
import pytest
from keras import layers as L, ops
from networks import dense, normal, randomised
from recording import check_signs

import deepcover_lab as dc
from deepcover_lab.models import open_model

X = normal(0, 60, [6])
QUIETLY = {"goal": "closest", "workers": 1, "progress": False}
on_jax = pytest.mark.skipif(keras.backend.backend() != "jax", reason="only JAX lacks float64")


def assert_same_outputs(model, x=X):
    subject = dc.Subject(randomised(model, 0), x)
    mine = subject.values(x, [subject.head.layer], activated=True)[subject.head.layer]
    np.testing.assert_allclose(mine, model.predict_on_batch(x), atol=1e-5)


@pytest.mark.parametrize("is_keyed", [False, True])
@pytest.mark.parametrize("by_keyword", [False, True])
def test_a_nested_model_takes_a_dict_by_name(is_keyed, by_keyword):
    z, a, start = keras.Input((4,), name="z"), keras.Input((4,), name="a"), keras.Input((6,))
    inner = keras.Model({"z": z, "a": a} if is_keyed else [z, a], z - 2 * a)
    given = {"z": L.Dense(4, "relu")(start), "a": L.Dense(4, "relu")(start)}
    assert_same_outputs(keras.Model(start, L.Dense(3)(inner(inputs=given) if by_keyword else inner(given))))


@pytest.mark.filterwarnings("ignore:.*mask")
@pytest.mark.parametrize("is_sequential", [False, True])
def test_a_nested_model_takes_a_mask(is_sequential):
    start, steps = keras.Input((6,)), keras.Input((6, 1))
    first, pool = L.Dense(3, "relu"), L.GlobalAveragePooling1D()
    inner = (
        keras.Sequential([steps, first, pool]) if is_sequential else keras.Model(steps, pool(first(steps)))
    )
    mask = ops.logical_or(start > 0, np.arange(6) == 0)
    assert_same_outputs(keras.Model(start, L.Dense(3)(inner(L.Reshape((6, 1))(start), mask=mask))))


def test_a_model_of_built_in_layers_is_checked_too():
    start = keras.Input((6,))
    model = keras.Model(start, L.Dense(3)(L.Dropout(0.5, name="kept_on")(start, training=True)))
    with pytest.raises(dc.InputError, match="look at.*kept_on"):
        dc.Subject(model, X)
    doubled = dense(0, (6,))
    doubled.call = lambda inputs, **_: 2 * keras.Sequential.call(doubled, inputs)
    with pytest.raises(dc.InputError, match="called whole"):
        dc.Subject(doubled, X)


@pytest.mark.parametrize(("activation", "bias"), [("sigmoid", 20), ("sigmoid", 17), ("relu", -1)])
def test_where_outputs_tie_the_label_is_the_models_own(activation, bias):
    model = dense(0, (6,), head=activation)
    model.layers[-1].bias.assign([bias] * 3)
    subject = dc.Subject(model, X, model.predict_on_batch(X).argmax(axis=1), head="classes")
    assert subject.accuracy == 1
    assert (subject.values(X)["out"].argmax(axis=1) != subject.predictions).any()
    witnesses = dc.generate(subject, sample=10, layers=["h1", "h2"], **QUIETLY).witnesses
    assert len(witnesses) > 5
    said = model.predict_on_batch(np.stack([x for w in witnesses for x in (w.x1, w.x2)])).argmax(axis=1)
    assert said.reshape(-1, 2).tolist() == [list(w.labels) for w in witnesses]


@on_jax
@pytest.mark.filterwarnings("ignore:Explicitly requested")
def test_float64_on_jax_is_noted_and_refused_where_float32_gives_other_outputs():
    def make(offset):
        layers = L.Rescaling(1, -offset, dtype="float64"), L.Dense(3, dtype="float64")
        return keras.Sequential([keras.Input((6,), dtype="float64"), *layers])

    assert "JAX_ENABLE_X64" in dc.Subject(make(0), X.astype(float)).runner.model.notes[0]
    with pytest.raises(dc.InputError, match="gives other outputs.*JAX_ENABLE_X64=1"):
        dc.Subject(make(2.0**26), X.astype(float) + 2**26)


def test_other_weights_are_run_without_touching_the_users():
    model, other = dense(0, (6,)), dense(0, (6,))
    opened, before = dc.Subject(model, X).runner.model, model.predict_on_batch(X)
    assert opened.weight_roles["h2/kernel"] == ("h2", 1, True) and opened.weight_roles["out/bias"] == (
        "out",
        0,
        False,
    )
    other.get_layer("h2").kernel.assign(changed := -opened.weights["h2/kernel"])
    mine = opened.with_weights({"h2/kernel": changed}).run(X, ["out"])["out"]
    np.testing.assert_allclose(mine, other.predict_on_batch(X), atol=1e-5)
    np.testing.assert_allclose(opened.run(X, ["out"])["out"], before, atol=1e-5)
    assert (model.predict_on_batch(X) == before).all()


def test_a_shared_tower_counts_once_for_each_call():
    tower = keras.Sequential([L.Dense(4, "relu", name="tower")])
    left, right = keras.Input((3,), name="left"), keras.Input((3,), name="right")
    model = randomised(keras.Model([right, left], L.Dense(2, name="out")(tower(right) - 2 * tower(left))), 0)
    subject = dc.Subject(model, {"left": X[:, 3:], "right": X[:, :3]})
    assert subject.layers == ("tower", "tower#2", "out") and subject.profile.lp_obstacle("out") is None
    np.testing.assert_allclose(
        subject.network.run(X, ["out"])["out"], model.predict_on_batch([X[:, :3], X[:, 3:]]), atol=1e-5
    )
    witnesses = [dc.cover(subject, "SS", (name, 1), ("out", 0), radius=0.5) for name in subject.layers[:2]]
    check_signs(
        model,
        witnesses,
        lambda xs: [np.stack([x[name] for x in xs]) for name in ("right", "left")],
        by_call=True,
    )


@pytest.mark.parametrize("method", ["lp", "gradient"])
def test_embedded_columns_of_a_table_stay_while_the_others_are_searched(method):
    start = keras.Input((6,))
    embedded = L.Flatten()(L.Embedding(9, 2)(ops.cast(start[:, 4:], "int32") + np.array([0, 4])))
    hidden = L.Dense(5, "relu", name="hidden")(L.Concatenate()([start[:, :4], embedded]))
    model = randomised(keras.Model(start, L.Dense(2, name="out")(hidden)), 0)
    x = np.hstack([X[:, :4], np.random.default_rng(0).integers(0, 4, (60, 2))]).astype("float32")
    witnesses = dc.generate(dc.Subject(model, x), radius=0.5, method=method, **QUIETLY).witnesses
    check_signs(model, witnesses)
    assert all((w.x1[4:] == w.x2[4:]).all() for w in witnesses)


def test_ids_that_float32_cannot_hold_arrive_exactly():
    ids, other = keras.Input((1,), dtype="int32"), keras.Input((1,))
    parity = L.Flatten()(L.Embedding(2, 1)(ids % 2))
    model = randomised(keras.Model([ids, other], L.Dense(2, name="out")(parity + other)), 0)
    opened = open_model(model, None)
    opened.build((1,), (1,))
    x = np.array([[2**24 + 1, 0.5], [2**24 + 2, 0.5]])
    expected = model.predict_on_batch([x[:, :1].astype("int32"), x[:, 1:]])
    np.testing.assert_allclose(opened.run(x.astype(opened.dtype), ["out"])["out"], expected, atol=1e-6)
    assert opened.id_positions.tolist() == [0]
