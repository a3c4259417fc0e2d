import keras
import numpy as np
import onnx
import pytest
from networks import balanced, convolutional, dense, normal, randomised, residual

import deepcover_lab as dc

X = normal(0, 300, (12,))


def changed(model, change):
    """A copy in which each layer's weights are `change(name, weights)`. Its layers have other names."""
    copy = keras.models.clone_model(
        model, clone_function=lambda x: type(x).from_config(x.get_config() | {"name": f"new_{x.name}"})
    )
    for old in filter(lambda layer: layer.weights, model.layers):
        copy.get_layer(f"new_{old.name}").set_weights([change(old.name, w) for w in old.get_weights()])
    return copy


def disturbed(model, sizes, seed=0):
    random = np.random.default_rng(seed)
    return changed(model, lambda name, w: w + random.normal(0, sizes.get(name, 0), w.shape))


def labels(model, x):
    return np.array(model(x)).argmax(axis=1)


def relabelled(subject, model):
    return np.flatnonzero(labels(model, subject.x) != subject.predictions)


@pytest.fixture(scope="module")
def old():
    return dc.Subject(balanced(dense(0), X), X)


@pytest.fixture(scope="module")
def new(old):
    return dc.Subject(disturbed(old.model, {"h2": 0.5}), X)


@pytest.mark.parametrize(
    ("make", "shape", "layer"),
    [
        *((dense, (12,), layer) for layer in ("h1", "h2", "out")),
        (convolutional, (8, 8, 1), "c2"),
        (residual, (6, 6, 2), "r2"),
    ],
)
def test_the_one_damaged_layer_is_named(make, shape, layer):
    x = normal(0, 100, shape)
    subject = dc.Subject(balanced(make(0), x), x)
    other = disturbed(subject.model, {layer: 1})
    numbers = relabelled(subject, other)[:5]
    assert len(numbers)
    for number in numbers:
        traced = dc.trace(subject, number, other=other)
        other = traced.other
        assert (traced.parts_at, traced.restoring) == (layer, (layer,))
        assert [name for name in subject.layers if traced.own_difference(name)] == [layer]


def test_a_damaged_layer_is_named_though_rounding_parts_the_versions_before_it(old, new):
    rounded = changed(new.model, lambda _, weights: weights.astype("float16"))
    traced = dc.trace(old, relabelled(old, rounded)[0], other=rounded)
    assert (traced.parts_at, traced.restoring) == ("h1", ("h2",))
    assert traced.to_frame()["own_difference"].idxmax() == "h2"


def test_old_layers_in_the_new_version_do_what_their_weights_would(old):
    everywhere = disturbed(old.model, dict.fromkeys(old.layers, 0.5))
    other = dc.Subject(everywhere, X)

    def mixed(layers):
        weights = [
            (old.model.get_layer(n) if n in layers else everywhere.get_layer(f"new_{n}")) for n in old.layers
        ]
        model = dense(0)
        model.set_weights([w for layer in weights for w in layer.get_weights()])
        return model

    traces = [dc.trace(old, number, other=other) for number in relabelled(old, everywhere)[:20]]
    traced = max(traces, key=lambda one: len(one.restoring))
    x = traced.x2[None]
    assert len(traced.restoring) > 1
    assert labels(mixed(traced.restoring), x) == traced.labels[0] != labels(mixed(traced.restoring[:-1]), x)
    for layers in (["h1"], ["h1", "out"], ["h2"]):
        np.testing.assert_allclose(traced.with_old(*layers)["out"].u2, mixed(layers)(x)[0], atol=1e-5)
        assert traced.label_with_old(layers[0]) == labels(mixed(layers[:1]), x)


def test_a_path_an_array_and_a_witness_are_taken(old, new, tmp_path):
    new.model.save(path := tmp_path / "new.keras")
    traced = dc.trace(old, X[0] + 0.01, other=path)
    np.testing.assert_allclose(traced["out"].u2, new.model(X[:1] + 0.01)[0], atol=1e-5)
    assert traced.numbers == (None, None)
    witness = dc.measure(old, "DS").witnesses[0]
    assert (dc.trace(old, witness, other=new).x1 == witness.x2).all()


def test_the_same_weights_agree(old):
    traced = dc.trace(old, 0, other=old)
    assert (traced.parts_at, traced.restoring) == (None, ())
    assert "they agree" in repr(traced)


def test_edits_and_contributions_are_of_the_new_version(old, new):
    traced = dc.trace(old, relabelled(old, new.model)[0], other=new)
    assert traced.what_if(("h2", traced.cause("h2").places)).labels[1] == traced.labels[0]
    neuron = traced.neuron("h2", 1)
    biases = [subject.model.layers[2].get_weights()[1][1] for subject in (old, new)]
    np.testing.assert_allclose(
        neuron.contributions(None)[["at_x1", "at_x2"]].sum() + biases, neuron.u, atol=1e-5
    )


def test_columns_match_by_name(old):
    order, names = np.random.default_rng(0).permutation(12), np.array(list("abcdefghijkl"))
    shuffled = changed(old.model, lambda _, w: w[order] if len(w) == 12 else w)
    first, second = (
        dc.Subject(old.model, X, columns=names),
        dc.Subject(shuffled, X[:, order], columns=names[order]),
    )
    assert dc.trace(first, 0, other=second).parts_at is None


CONVERTED = """
<ir_version: 9, opset_import: ["" : 17]>
converted (float[N, 6, 6, 2] x) => (float[N, 3] scores) {
    planes = Transpose<perm = [0, 3, 1, 2]>(x)
    maps = Conv(planes, kernel, bias)
    active = Relu(maps)
    pixels = Transpose<perm = [0, 2, 3, 1]>(active)
    flat = Flatten(pixels)
    scores = Gemm(flat, weights, offsets)
}"""


def test_an_onnx_conversion_with_its_channels_first_matches_neuron_by_neuron(tmp_path):
    stack = [keras.layers.Conv2D(3, 3, activation="relu", name="c"), keras.layers.Flatten()]
    x = normal(0, 50, (6, 6, 2))
    model = randomised(
        keras.Sequential([keras.Input((6, 6, 2)), *stack, keras.layers.Dense(3, name="out")]), 0
    )
    subject, (kernel, bias, weights, offsets) = dc.Subject(model, x), model.get_weights()

    def converted(axes):
        graph = onnx.parser.parse_model(CONVERTED)
        arrays = {"kernel": kernel.transpose(axes), "bias": bias, "weights": weights, "offsets": offsets}
        graph.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in arrays.items())
        onnx.save(graph, path := tmp_path / "converted.onnx")
        return dc.Subject(path, x)

    faithful = dc.trace(subject, 0, other=converted((3, 2, 0, 1)))
    assert faithful.parts_at is None
    for layer, neuron in (("c", 7), ("out", 1)):
        assert faithful.neuron(layer, neuron).contributions(None)["change"].abs().max() < 1e-5
    mirrored = converted((3, 2, 1, 0))  # the kernel's rows and columns are mixed up
    number = (mirrored.predictions != subject.predictions).argmax()
    assert dc.trace(subject, number, other=mirrored).restoring == ("c",)
    assert dc.trace(mirrored, number, other=subject).restoring == ("active",)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda _: dense(0, widths=(7, 5)), "neuron by neuron"),
        (lambda old: dc.Subject(old.model, X * 255, scale=1 / 255), "different units"),
    ],
)
def test_versions_that_cannot_be_compared_are_refused(old, other, message):
    with pytest.raises(dc.InputError, match=message):
        dc.trace(old, 0, other=other(old))


def test_classes_go_by_the_users_names(old, new):
    y = old.predictions + 1
    named = dc.Subject(old.model, X, y, first_label=1)
    number = relabelled(old, new.model)[-1]
    assert f"labels {y[number]} and {new.predictions[number] + 1}" in repr(dc.trace(named, number, other=new))
