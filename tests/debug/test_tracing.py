import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.models.keras.backend import keras

layers = keras.layers


@pytest.fixture(scope="module")
def toy():
    return dc.example("toy")


@pytest.fixture(scope="module")
def cancer():
    return dc.example("cancer")


def subject_of(stack, shape):
    model = keras.Sequential([keras.Input(shape), *stack])
    random = np.random.default_rng(0)
    model.set_weights([random.normal(0, 0.5, weights.shape) for weights in model.get_weights()])
    return dc.Subject(model, random.normal(size=(30, *shape)).astype("float32"))


@pytest.fixture(scope="module", params=["dense", "sigmoid", "cnn"])
def subject(request):
    tail = [layers.Dense(5, activation="relu", name="second"), layers.Dense(3, name="out")]
    if request.param == "cnn":
        convolution = layers.Conv2D(3, 3, activation="relu", name="first")
        return subject_of([convolution, layers.MaxPooling2D(), layers.Flatten(), *tail], (8, 8, 1))
    activation = {"dense": "relu"}.get(request.param, request.param)
    return subject_of([layers.Dense(6, activation=activation, name="first"), *tail], (4,))


def edited_model(model, neurons, values):
    """The same Keras layers, with some outputs of the first overwritten. Gives each layer's v."""
    first, *rest = model.layers
    keep, put = np.ones(first.output.shape[1:], "float32"), np.zeros(first.output.shape[1:], "float32")
    keep.flat[neurons], put.flat[neurons] = 0, values
    given = keras.Input(model.inputs[0].shape[1:])
    outputs = {"first": (tensor := first(given) * keep + put)}
    for layer in rest:
        outputs[layer.name] = tensor = layer(tensor)
    return keras.Model(given, outputs)


@pytest.mark.parametrize("to", ["x1", "off"])
def test_what_if_equals_a_keras_model_edited_the_same_way(subject, to):
    plain = dc.trace(subject, 0, 1)
    neurons = np.argsort(plain["first"].v1 - plain["first"].v2)[:3]
    at_x1 = np.ravel(subject.model.layers[0](subject.x[:1]))[neurons]
    expected = edited_model(subject.model, neurons, at_x1 if to == "x1" else 0)(subject.x[1:2])
    edited = plain.what_if(("first", neurons[0]), to).what_if(("first", neurons[1:]), to)
    for layer in edited:
        np.testing.assert_allclose(layer.v2, np.ravel(expected[layer.name]), atol=1e-5)
        np.testing.assert_allclose(layer.v1, plain[layer.name].v1, atol=1e-6)
    assert edited.labels[1] == np.argmax(expected["out"])
    assert np.abs(edited["second"].u2 - plain["second"].u2).max() > 1e-3
    assert not plain.edits


@pytest.mark.parametrize("layer", ["first", "second", "out"])
def test_contributions_and_the_bias_sum_to_u(subject, layer):
    neuron = dc.trace(subject, 0, 1).neuron(layer, 2)
    parts, bias = neuron.contributions(None), subject.model.get_layer(layer).get_weights()[1][2]
    np.testing.assert_allclose(parts[["at_x1", "at_x2"]].sum() + bias, neuron.u, atol=1e-4)
    assert parts["change"].abs().is_monotonic_decreasing


def test_a_layer_that_is_not_linear_has_no_contributions():
    stack = [layers.Dense(4, activation="relu"), layers.LayerNormalization(name="norm"), layers.Dense(2)]
    subject = subject_of(stack, (3,))
    with pytest.raises(dc.InputError, match="'norm' is not linear"):
        dc.trace(subject, 0, 1).neuron(subject.layers[-1], 0).contributions()


def test_the_trace_of_the_worked_example(toy):
    traced = dc.trace(toy, 0, [0, -1])
    np.testing.assert_allclose(traced["hidden"].u1, [0.4, 0, -0.1], atol=1e-6)
    np.testing.assert_allclose(traced["hidden"].v2, [0, 2, 0], atol=1e-6)
    assert [layer.flipped.tolist() for layer in traced] == [[0], [0, 2]]
    assert traced.numbers == (0, 1)
    assert traced["hidden"].difference == pytest.approx(2 * 6.77**0.5 / (0.17**0.5 + 6**0.5))
    assert traced.what_if(("hidden", 1), 3)["output"].u2.tolist() == [-21, 18, 12]
    assert traced.neuron("hidden", 0).most_exciting(2).tolist() == [2, 5]


def test_run_to_stops_at_the_first_layer_that_qualifies(toy):
    c_and_d = dc.trace(toy, 2, 3)
    assert c_and_d.run_to() == "output"
    assert c_and_d.run_to(difference=0.1) == "hidden"
    assert c_and_d.run_to(difference=0.1, after="hidden") == "output"
    assert c_and_d.run_to(difference=2) is None
    assert dc.trace(toy, 2, 2).growth("hidden") is None


def test_dead_and_always_on_neurons_are_found():
    model = keras.Sequential([keras.Input((1,)), layers.Dense(4, "relu", name="a"), layers.Dense(1)])
    model.layers[0].set_weights([np.array([[1.0, 1, 1, 0]]), np.array([-9.0, 0, 9, 0])])
    traced = dc.trace(dc.Subject(model, np.array([[-0.5], [0.5]])), 0, 1)
    assert (traced["a"].dead.tolist(), traced["a"].always_on.tolist()) == ([0, 3], [2])
    assert traced.labels is None
    assert traced.to_frame().loc["a", "dead"] == 2


def test_a_mislabelled_input_is_compared_with_the_nearest_correct_one_of_its_class(cancer):
    wrong = int(np.flatnonzero(cancer.predictions != cancer.y)[0])
    correct = [i for i in range(len(cancer.x)) if cancer.y[i] == cancer.predictions[i] == cancer.y[wrong]]
    span = np.ptp(cancer.x, axis=0)
    nearest = min(correct, key=lambda i: (((cancer.x[i] - cancer.x[wrong]) / span) ** 2).sum())
    assert dc.trace(cancer, wrong).numbers == (nearest, wrong)
    with pytest.raises(dc.InputError, match="labelled correctly"):
        dc.trace(cancer, nearest)


def test_a_witness_is_traced(toy):
    witness = dc.cover(toy, "SS", ("hidden", 0), ("output", 0), radius=1)
    assert dc.trace(toy, witness)["hidden"].flipped.tolist() == [0]


@pytest.mark.parametrize(
    ("feature", "to", "message"),
    [(("output", 0), "x1", "Nothing follows"), ("hidden", "of", "mean 'off'"), ("hidden", np.nan, "number")],
)
def test_a_meaningless_edit_is_refused(toy, feature, to, message):
    with pytest.raises(dc.InputError, match=message):
        dc.trace(toy, 0, 1).what_if(feature, to)


def test_a_trace_in_which_no_sign_flips_says_so(subject):
    assert "layers: no sign flips" in repr(dc.trace(subject, 0, 0))
