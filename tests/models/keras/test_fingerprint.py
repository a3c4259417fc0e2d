"""A fingerprint changes with whatever the model computes, and with nothing else."""

import functools
import types

import keras
import numpy as np
import pytest
from keras import layers as L, ops
from networks import dense, normal, randomised

import deepcover_lab as dc
from deepcover_lab.models import open_model

SETTINGS = types.SimpleNamespace(factor=2.0)


def around(middle):
    start = keras.Input((3, 4))
    return randomised(keras.Model(start, L.Dense(2)(L.Flatten()(middle(L.Dense(4, "relu")(start))))), 0)


def fingerprint(model):
    opened = open_model(model, None)
    opened.build((3, 4))
    return opened.fingerprint


def untraced(t, factor):
    """It refuses symbolic tensors, as a backend's own functions do, so it is known only by its code."""
    assert ops.is_tensor(t)
    return t * factor


def by_settings(t):
    return untraced(t, SETTINGS.factor)


class Scaled(keras.Layer):
    def __init__(self, options, scale=ops.multiply):
        super().__init__()
        self.options, self.scale = options, scale

    def call(self, t):
        self.last = t
        return self.scale(t, self.options["factors"][0])


SAVED = {
    "a list": lambda n: L.Normalization(mean=[n] * 4, variance=[1.0] * 4),
    "an array": lambda n: L.Rescaling(np.arange(4.0) + n),
    "a flag": lambda n: L.SimpleRNN(2, go_backwards=n == 1),
    "a nested config": lambda n: L.Bidirectional(L.SimpleRNN(2, activation=["tanh", "relu"][n - 1])),
    "a wrapped layer": lambda n: L.TimeDistributed(L.LeakyReLU(n / 10)),
    "a call's argument": lambda n: lambda t: L.Attention()([t, t], use_causal_mask=n == 1),
    "a constant": lambda n: lambda t: t / n,
    "a slice": lambda n: lambda t: t[:, n - 1 : n],
    "an operation's axis": lambda n: lambda t: ops.flip(t, n),
}
CODE = {
    "a Lambda's code": lambda n: L.Lambda([lambda t: t / 2, lambda t: t - 2][n - 1]),
    "a closure": lambda n: L.Lambda(lambda t: t * n),
    "untraced code": lambda n: L.Lambda([lambda t: untraced(t, 2) + t, lambda t: untraced(t, 2) - t][n - 1]),
    "an untraced closure": lambda n: L.Lambda(lambda t: untraced(t, n)),
    "a Lambda's arguments": lambda n: L.Lambda(untraced, arguments={"factor": n}),
    "an activation": lambda n: L.Activation(functools.partial(untraced, factor=n)),
    "an attribute": lambda n: Scaled({"factors": [n]}),
    "an untraced attribute": lambda n: Scaled({"factors": [n]}, untraced),
}


@pytest.mark.parametrize("setting", SAVED | CODE)
def test_it_changes_with_a_setting_and_stays_when_rebuilt_or_reloaded(setting, tmp_path):
    make = (SAVED | CODE)[setting]
    first = fingerprint(model := around(make(1)))
    assert first != fingerprint(around(make(2)))
    if setting in SAVED:
        model.save(tmp_path / "m.keras")
    assert first == fingerprint(tmp_path / "m.keras" if setting in SAVED else around(make(1)))


def test_it_changes_with_any_one_weight():
    model, seen = around(L.BatchNormalization()), set()
    for variable in model.weights:
        values = variable.numpy()
        values.flat[-1] = np.nextafter(values.flat[-1], np.float32(9))
        variable.assign(values)
        seen.add(fingerprint(model))
    assert len(seen) == len(model.weights)


def test_it_is_the_same_on_every_machine_and_backend():
    model = around(lambda t: L.Lambda(lambda t: ops.relu(t - 1))(L.LayerNormalization()(L.Conv1D(2, 2)(t))))
    model.set_weights([np.arange(w.size).reshape(w.shape) / 64 for w in model.get_weights()])
    assert fingerprint(model)[:16] == "52d33420e165178d"


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: L.Rescaling(2.0), lambda layer: (layer, "scale", 3.0)),
        (lambda: L.Dense(4), lambda layer: (layer, "activation", keras.activations.tanh)),
        (lambda: Scaled({"factors": [1]}), lambda layer: (layer, "options", {"factors": [2]})),
        (lambda: L.Lambda(by_settings), lambda layer: (SETTINGS, "factor", 3.0)),
    ],
)
def test_a_subject_notices_a_changed_setting_but_not_use(make, change, monkeypatch):
    x, layer = normal(0, 8, [3, 4]), make()
    subject = dc.Subject(model := around(layer), x)
    model(x)
    model.trainable = False
    dc.measure(subject)
    monkeypatch.setattr(*change(layer))
    with pytest.raises(dc.InputError, match="settings or code have changed"):
        dc.measure(subject)


def test_a_subject_notices_a_layer_added():
    subject = dc.Subject(model := dense(0), normal(0, 8, [12]))
    model.add(L.Softmax())
    with pytest.raises(dc.InputError, match="have changed"):
        dc.measure(subject)
