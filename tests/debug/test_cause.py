import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.debug.mistakes import mistakes
from deepcover_lab.models.keras.backend import keras


@pytest.fixture(scope="module", params=["mnist_cnn", "cancer"])
def subject(request):
    return dc.example(request.param)


def label(subject, x, layer=None, neurons=(), at=None):
    """Calls the Keras layers one by one, with some outputs of `layer` as they are for the input `at`."""
    tensor = subject.runner.scaling(np.stack([x, x if at is None else at])).reshape(
        2, *subject.layout.parts[0].model_shape
    )
    for step in subject.model.layers:
        tensor = np.array(step(tensor))
        if step.name == layer:
            tensor[0].flat[neurons] = tensor[1].flat[neurons]
    return int(tensor[0].argmax() if tensor.shape[1] > 1 else tensor[0, 0] > 0.5)


def test_mistakes_are_all_listed_with_the_surest_first(subject):
    found = mistakes(subject)
    assert sorted(found["number"]) == np.flatnonzero(subject.y != subject.predictions).tolist()
    assert found["chance"].is_monotonic_decreasing and found["chance"].between(0.1, 1).all()
    assert all(row.label == label(subject, subject.x[row.number]) != row.truth for row in found.itertuples())


def test_a_cause_brings_the_label_back_and_one_part_less_does_not(subject):
    traced = dc.trace(subject, int(mistakes(subject)["number"].iloc[0]))
    for layer in (None, *subject.layers[:-1]):
        cause = traced.cause(layer)
        for places, mends in (
            (cause.places, True),
            (cause.places[: -len(cause.parts[cause.chosen[-1]])], False),
        ):
            x = traced.x2.copy()
            if layer is None:
                x.flat[places] = traced.x1.flat[places]
            assert (label(subject, x, layer, places, traced.x1) == traced.labels[0]) == mends


@pytest.mark.parametrize("shape", [(14, 14, 3), (3, 14, 14)])
def test_the_one_patch_that_a_model_reads_is_the_cause(shape):
    first = shape[0] == 3
    spot = np.ravel_multi_index((1, 4, 11) if first else (4, 11, 1), shape)
    stack = [keras.layers.Flatten(), keras.layers.Dense(1, "relu"), keras.layers.Dense(2, "softmax")]
    model = keras.Sequential([keras.Input(shape), *stack])
    model.set_weights([np.eye(588)[:, [spot]], np.zeros(1), np.array([[0.0, 1]]), np.array([0.5, 0])])
    x = np.random.default_rng(0).random((2, *shape), "float32")
    x[0].flat[spot], x[1].flat[spot] = 0, 1
    cause = dc.trace(dc.Subject(model, x), 0, 1).cause()
    assert (cause.kind, cause.chosen, len(cause.places)) == ("patch", [2 * 7 + 5], 12)


def test_equal_labels_have_no_cause(subject):
    with pytest.raises(dc.InputError, match="here they do not"):
        dc.trace(subject, 0, 0).cause()
