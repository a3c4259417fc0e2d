import keras
import numpy as np
import oracle
import pandas as pd
import pytest
from keras import layers as L
from networks import dense, normal, randomised

import deepcover_lab as dc


def chain(shape, *layers):
    return randomised(keras.Sequential([keras.Input(shape), *layers]), 0)


def relu(units, name=None):
    return L.Dense(units, activation="relu", name=name)


def outputs_of(subject):
    return subject.values(subject.x, [subject.head.layer], activated=True)[subject.head.layer]


@pytest.mark.filterwarnings("ignore:.*mask")
@pytest.mark.parametrize("start", [[L.Masking()], [L.Reshape((6,)), L.Embedding(9, 3, mask_zero=True)]])
def test_a_mask_reaches_the_layers_behind_an_activation(start):
    x = np.random.default_rng(0).integers(1, 9, (8, 6, 1))
    x[:, 3:] = 0
    model = chain((6, 1), *start, relu(4), keras.Sequential([L.GlobalAveragePooling1D(), L.Dense(3)]))
    np.testing.assert_allclose(outputs_of(dc.Subject(model, x)), model.predict_on_batch(x), atol=1e-5)


def test_ids_are_checked_and_measured_but_not_searched():
    model = chain((64,), L.Embedding(50, 2), L.Flatten(), relu(4), L.Dense(1, activation="sigmoid"))
    x = np.random.default_rng(0).integers(0, 50, (60, 64))
    subject = dc.Subject(model, x)
    oracle.check(model, dc.measure(subject).witnesses)
    with pytest.raises(dc.InputError, match="as ids.*Use measure"):
        dc.generate(subject, sample=2)
    with pytest.raises(dc.InputError, match="holds 50.*ids from 0 to 49"):
        dc.Subject(model, x + 1)


def test_each_channel_of_a_series_keeps_its_own_range():
    model = chain((12, 2), L.Conv1D(2, 3, activation="relu"), L.Flatten(), L.Dense(3))
    x = (normal(0, 60, [12, 2]) * [1000, 30]).astype("int16")
    witnesses = dc.generate(dc.Subject(model, x), sample=5).witnesses
    oracle.check(model, witnesses)
    assert max(np.abs(w.x2 - w.x1)[:, 1].max() for w in witnesses) <= 0.1 * np.ptp(x[..., 1])


def test_a_table_of_64_small_whole_numbers_is_no_picture():
    values = np.random.default_rng(0).integers(0, 90, (30, 64))
    values[:, 0] %= 2
    frame = pd.DataFrame(values, columns=["smoker", *(f"answer{n}" for n in range(63))])
    assert dc.Subject(dense(0, (64,)), frame).domain.high[0] == 1


def test_activations_inside_a_wrapper_make_layers():
    maps = L.TimeDistributed(L.Conv1D(2, 2, activation="relu"), name="maps")
    steps = L.TimeDistributed(relu(2), name="steps")
    model = chain((3, 4, 1), maps, steps, L.Flatten(), L.Dense(3, name="out"))
    subject = dc.Subject(model, normal(0, 8, [3, 4, 1]))
    assert subject.layers == ("maps", "steps", "out") and subject.wiring("maps", "steps").total == 9 * 2 * 2
    np.testing.assert_allclose(outputs_of(subject), model.predict_on_batch(subject.x), atol=1e-5)


def test_witnesses_behind_wrappers_hold_on_the_same_layers_without_them():
    plain = chain((3, 4), relu(3, "first"), relu(3, "second"), L.Flatten(), L.Dense(3, name="out"))
    wrappers = [L.TimeDistributed(relu(3), name="first"), L.SpectralNormalization(relu(3), name="second")]
    model = chain((3, 4), *wrappers, L.Flatten(), L.Dense(3, name="out"))
    for layer, twin in zip(model.layers, plain.layers):
        getattr(layer, "layer", layer).set_weights(twin.get_weights())
    oracle.check(plain, dc.generate(dc.Subject(model, normal(0, 60, [3, 4])), sample=5).witnesses)


def test_a_linear_activation_after_the_softmax_does_not_hide_the_logits():
    model = chain((4,), relu(5), L.Dense(3, activation="softmax", name="out"), L.Activation("linear"))
    assert dc.Subject(model, normal(0, 8, [4])).layers[-1] == "out"


class Sampling(keras.Layer):
    def call(self, x):
        return x + keras.random.normal(keras.ops.shape(x), seed=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: chain((6, 2), Sampling(name="noise"), L.Dense(2)), "look at.*noise"),
        (lambda: chain((6, 2), L.Lambda(lambda x: x - keras.ops.mean(x, 0)), L.Dense(2)), "one input alone"),
        (lambda: chain((6, 2), L.Dense(2, activation=L.PReLU())), "Call the model once"),
        (lambda: chain((6, 2), L.UpSampling1D(10**8), L.Dense(2)), "values for one input, over the limit"),
        (lambda: chain((6, 2), L.MaxPooling1D(10**9, 1, "same")), "values for one input, over the limit"),
        (
            lambda: keras.Sequential([keras.Input((6, 2), batch_size=1), L.SimpleRNN(2, stateful=True)]),
            "stateful=False",
        ),
    ],
)
def test_models_on_which_nothing_can_be_proven_are_refused(make, message):
    with pytest.raises(dc.InputError, match=message):
        dc.Subject(make(), normal(0, 8, [6, 2]))


@pytest.mark.parametrize(
    ("outputs", "activation", "loss", "classes"),
    [
        (2, None, "mse", 0),
        (2, None, keras.losses.Huber(), 0),
        (1, "sigmoid", keras.losses.mean_absolute_error, 0),
        (1, None, keras.losses.BinaryCrossentropy(from_logits=True), 2),
        (3, "sigmoid", "binary_crossentropy", 0),
        (3, "softmax", "mse", 3),
    ],
)
def test_the_loss_tells_a_regressor_from_a_classifier(tmp_path, outputs, activation, loss, classes):
    model = dense(0, widths=(), outputs=outputs, head=activation)
    model.compile(loss=loss)
    for name in ("m.keras", "m.h5"):
        model.save(tmp_path / name)
    for given in (model, *tmp_path.iterdir()):
        assert dc.Subject(given, normal(0, 8, [12])).head.classes == classes


def test_outputs_and_their_labels_go_by_the_keys_of_a_dict_or_by_position():
    start, x = keras.Input((4,)), normal(0, 8, [4])
    model = keras.Model(start, {"size": L.Dense(1)(start), "kind": L.Dense(3)(start)})
    kinds = model.predict_on_batch(x)["kind"].argmax(axis=1)
    for y in ({"size": x[:, 0], "kind": kinds}, [kinds, x[:, 0]]):
        assert dc.Subject(model, x, y, output="kind").accuracy == 1
