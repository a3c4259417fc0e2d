import pytest

from deepcover_lab.examples import example


@pytest.mark.parametrize(
    ("name", "layers", "shape"),
    [
        ("mnist", ("hidden1", "hidden2", "hidden3", "logits"), (1500, 28, 28)),
        ("mnist_cnn", ("conv1", "conv2", "hidden", "logits"), (1500, 28, 28)),
        ("fashion_cnn", ("conv1", "conv2", "hidden", "logits"), (2000, 28, 28)),
        ("cancer", ("hidden1", "hidden2", "logits"), (200, 30)),
        ("moons", ("hidden1", "hidden2", "logits"), (400, 2)),
    ],
)
def test_trained_example_opens_as_a_subject(name, layers, shape):
    subject = example(name)
    assert (subject.layers, subject.x.shape) == (layers, shape)
    assert subject.accuracy > 0.85


def test_toy_opens_as_a_subject_without_labels():
    subject = example("toy")
    assert (subject.layers, subject.x.shape, subject.y) == (("hidden", "output"), (6, 2), None)
