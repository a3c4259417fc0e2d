"""Subclassed models, custom layers, Lambdas and wrappers are traced, so that their activations count."""

import importlib

import keras
import numpy as np
import pytest
from keras import layers as L, ops
from networks import normal, randomised
from recording import check_signs

import deepcover_lab as dc


def chain(shape, *layers):
    return randomised(keras.Sequential([keras.Input(shape), *layers]), 0)


def around(*between):
    return chain(
        (6,), L.Dense(8, "relu", name="a"), *between, L.Dense(5, "relu", name="b"), L.Dense(2, name="out")
    )


def outputs_of(subject):
    return subject.values(subject.x, [subject.head.layer], activated=True)[subject.head.layer]


class Mlp(keras.Model):
    def __init__(self):
        super().__init__(name="mlp")
        self.hidden = [L.Dense(6, "relu", name="h1"), L.Dense(5, "relu", name="h2")]
        self.drop, self.out = L.Dropout(0.5), L.Dense(3, name="out")

    def call(self, x, training=None):
        x = ops.reshape(x, (ops.shape(x)[0], -1))
        for layer in self.hidden:
            x = self.drop(layer(x), training=training)
        return self.out(x)


class Block(keras.Layer):
    def __init__(self, name):
        super().__init__(name=name)
        self.supports_masking = True
        self.attention = L.MultiHeadAttention(2, 2, name="attention")
        self.ffn = keras.Sequential([L.Dense(6, "relu", name=f"{name}_ffn"), L.Dense(4)])
        self.norms = [L.LayerNormalization(), L.LayerNormalization()]

    def call(self, x, mask=None):
        mask = None if mask is None else ops.cast(mask[:, None, :], "int32")
        x = self.norms[0](x + self.attention(x, x, attention_mask=mask))
        return self.norms[1](x + self.ffn(x))


class Patches(keras.Layer):
    def call(self, images):
        batch, height, width, channels = ops.shape(images)
        patches = ops.image.extract_patches(images, size=2)
        return ops.reshape(patches, (batch, height * width // 4, 4 * channels))


class PatchEncoder(keras.Layer):
    def __init__(self):
        super().__init__()
        self.projection, self.position = L.Dense(4), L.Embedding(4, 4)

    def call(self, patches):
        return self.projection(patches) + self.position(ops.expand_dims(ops.arange(4), 0))


class Tokens(keras.Layer):
    def __init__(self):
        super().__init__()
        self.token, self.position = L.Embedding(9, 4), L.Embedding(5, 4)

    def call(self, ids):
        return self.token(ids) + self.position(ops.arange(ops.shape(ids)[-1]))

    def compute_mask(self, ids, mask=None):
        return ops.not_equal(ids, 0)


def mlp():
    model = Mlp()
    model(normal(0, 1, [2, 3]))
    return randomised(model, 0)


def vit():
    head = L.Flatten(), L.Dense(3, name="out")
    return chain((4, 4, 1), Patches(), PatchEncoder(), Block("one"), Block("two"), *head)


def frames():
    cnn = [L.Conv2D(2, 2, padding="same", activation="relu", name="maps"), L.MaxPooling2D(), L.Flatten()]
    wrapped = L.TimeDistributed(keras.Sequential([*cnn, L.Dense(3, "relu", name="frame")]))
    return chain((2, 4, 4, 1), wrapped, L.Flatten(), L.Dense(3, name="out"))


@pytest.mark.parametrize(
    ("make", "shape", "layers", "opaque"),
    [
        (mlp, (2, 3), ("h1", "h2", "out"), []),
        (vit, (4, 4, 1), ("one_ffn", "two_ffn", "out"), ["one/attention", "two/attention"]),
        (frames, (2, 4, 4, 1), ("maps", "frame", "out"), []),
    ],
)
def test_activations_inside_give_witnesses_that_trace_and_replay(make, shape, layers, opaque):
    model = make()
    subject = dc.Subject(model, normal(0, 60, shape))
    assert subject.layers == layers and list(subject.runner.model.opaque) == opaque
    assert bool(subject.profile.lp_obstacle("out")) == bool(opaque)
    suite = dc.generate(subject, sample=3, goal="closest", workers=1, progress=False)
    check_signs(model, suite.witnesses)
    assert suite.replay(subject).share == 1
    witness = suite.witnesses[0]
    layer, (neuron,) = dc.trace(subject, witness)[witness.decision.layer], witness.decision.neurons
    assert layer.u1[neuron] * layer.u2[neuron] < 0


def test_frames_are_wired_apart():
    subject = dc.Subject(frames(), normal(0, 4, (2, 4, 4, 1)))
    assert subject.layer("maps").shape == (2, 4, 4, 2) and subject.wiring("maps", "frame").total == 2 * 32 * 3


def test_a_transformer_keeps_its_masks_and_says_what_it_hides():
    head = L.GlobalAveragePooling1D(), L.Dense(4, "relu", name="top"), L.Dense(2, name="out")
    model = chain((5,), Tokens(), block := Block("one"), *head)
    x = np.random.default_rng(0).integers(1, 9, (60, 5))
    x[::2, 3:] = 0
    subject = dc.Subject(model, x)
    assert subject.layers == ("one_ffn", "top", "out")
    assert subject.runner.model.opaque == {"attention": block.attention.count_params() / model.count_params()}
    np.testing.assert_allclose(outputs_of(subject), model.predict_on_batch(x), atol=1e-5)
    check_signs(model, dc.measure(subject).witnesses[:20])


def test_tracing_leaves_no_calls_on_the_users_layers():
    model = mlp()
    dc.Subject(model, normal(0, 4, [2, 3]))
    assert not hasattr(model.out, "output")


def backends_own_relu(t):
    library = importlib.import_module(keras.backend.backend())
    return getattr(library.nn, "functional", library.nn).relu(t)


@pytest.mark.parametrize(
    ("function", "is_relu"),
    [
        (ops.relu, True),
        (lambda t: ops.maximum(t, 0) / 2, True),
        (lambda t: t * ops.sigmoid(t), False),
        (lambda t: ops.where(t > 0, t, 0.1 * t), False),
        (backends_own_relu, False),
    ],
)
def test_an_activation_in_a_lambda_makes_a_layer(function, is_relu):
    model = around(L.Dense(7), L.Lambda(function, name="bend"))
    subject = dc.Subject(model, normal(0, 40, [6]))
    assert subject.layers == ("a", "bend", "b", "out") and not subject.runner.model.opaque
    suite = dc.measure(subject)
    assert suite.total == 8 * 7 + 7 * 5 + 5 * 2
    assert (subject.profile.lp_obstacle("out") is None) == is_relu


def test_a_lambda_that_only_scales_or_prepares_makes_no_layer():
    layers = (
        L.Lambda(ops.square),
        L.Dense(4),
        L.Lambda(lambda t: t / 2 - 1),
        L.Lambda(ops.abs),
        L.ReLU(name="a"),
        L.Dense(2, name="out"),
    )
    assert dc.Subject(chain((6,), *layers), normal(0, 4, [6])).layers == ("a", "out")


class Gated(keras.Layer):
    def __init__(self, gate):
        super().__init__(name="gated")
        self.gate, self.inner = gate, L.Dense(6, "relu", name="inner")

    def build(self, shape):
        self.inner.build(shape)

    def compute_output_shape(self, shape):
        return shape

    def call(self, x):
        return self.gate(x, self.inner(x))


@pytest.mark.parametrize(
    "gate",
    [lambda x, y: y if ops.max(x) > 1 else -y, lambda x, y: ops.where(x == ops.round(x), 5.0, y)],
    ids=["branches on values", "compares as symbols do not"],
)
def test_code_that_cannot_be_traced_stays_opaque_and_is_run_as_it_is(gate):
    model = chain((6,), Gated(gate), L.Dense(4, "relu", name="a"), L.Dense(2, name="out"))
    x = normal(0, 8, [6]).round()
    subject = dc.Subject(model, x)
    assert subject.layers == ("a", "out") and subject.runner.model.opaque == {"gated": 42 / 80}
    expected = [ops.convert_to_numpy(model(row[None]))[0] for row in x]
    np.testing.assert_allclose(outputs_of(subject), expected, atol=1e-5)


def test_a_comparison_with_a_number_is_traced():
    model = chain((6,), Gated(lambda x, y: ops.where(x == -999, 5.0, y)), L.Dense(2, name="out"))
    x = normal(0, 20, [6])
    x[7, 2] = -999
    subject = dc.Subject(model, x)
    assert subject.layers == ("inner", "out") and (keras.KerasTensor((1,)) == 0) is False
    np.testing.assert_allclose(outputs_of(subject), model.predict_on_batch(x), 1e-5, 1e-5)


class TimeFirst(keras.Layer):
    def __init__(self):
        super().__init__(name="turned")
        self.inner = L.Dense(3, "relu")

    def call(self, x):
        steps = self.inner(ops.reshape(ops.transpose(x, (1, 0, 2)), (-1, 3)))
        return ops.transpose(ops.reshape(steps, (2, -1, 3)), (1, 0, 2))


def test_neurons_that_do_not_lie_input_by_input_are_not_read():
    subject = dc.Subject(
        chain((2, 3), TimeFirst(), L.Flatten(), L.Dense(2, name="out")), normal(0, 8, [2, 3])
    )
    assert subject.layers == ("out",) and list(subject.runner.model.opaque) == ["turned"]


@pytest.mark.parametrize("policy", ["mixed_float16", "bfloat16"])
def test_a_model_in_16_bits_is_tested_as_a_float32_copy(policy):
    def make():
        return chain(
            (3, 4), L.Conv1D(4, 1, activation="relu", name="a"), Block("one"), L.Flatten(), L.Dense(3)
        )

    keras.config.set_dtype_policy(policy)
    try:
        model = make()
    finally:
        keras.config.set_dtype_policy("float32")
    copy, x = make(), normal(0, 40, [3, 4])
    copy.set_weights([weights.astype("float32") for weights in model.get_weights()])
    subject = dc.Subject(model, x)
    assert "float32 copy" in subject.runner.model.notes[0] and model.layers[0].dtype_policy.name == policy
    np.testing.assert_allclose(outputs_of(subject), copy.predict_on_batch(x), atol=1e-5)
    check_signs(copy, dc.measure(subject, layers=["a", "one_ffn"]).witnesses[:20])
