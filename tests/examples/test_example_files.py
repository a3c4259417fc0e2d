"""The shipped models and data, checked with plain Keras."""

import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest

from deepcover_lab import examples
from deepcover_lab.errors import InputError
from deepcover_lab.examples import toy

LEAST_ACCURACY = {"mnist": 0.97, "mnist_cnn": 0.98, "fashion_cnn": 0.85, "cancer": 0.95, "moons": 0.95}


@pytest.fixture(scope="module", params=LEAST_ACCURACY)
def stored(request):
    path, x, options = examples._stored_arguments(request.param)
    return request.param, keras.saving.load_model(path), x, options["y"], options["scale"] or 1


def test_model_is_accurate_on_its_held_out_data(stored):
    name, model, x, y, scale = stored
    assert np.mean(np.argmax(model(x * scale), axis=1) == y) >= LEAST_ACCURACY[name]


def test_no_held_out_input_is_in_the_training_data(stored):
    name, _, x, _, _ = stored
    x_train, y_train = examples.training_data(name)
    assert (x_train.shape, x_train.dtype) == ((len(y_train), *x.shape[1:]), x.dtype)
    assert {row.tobytes() for row in x}.isdisjoint(row.tobytes() for row in x_train)


def test_every_dense_neuron_and_channel_takes_both_signs(stored):
    _, model, values, _, scale = stored
    values = values * scale
    for layer in model.layers:
        values = np.asarray(layer(values))
        if layer.name.startswith(("hidden", "conv")):
            active = (values > 0).reshape(-1, values.shape[-1]).mean(axis=0)
            assert active.min() > 0.02 and active.max() < 0.98, layer.name


def test_files_are_small_and_hold_no_optimizer():
    assert sum(path.stat().st_size for path in examples._FILES.iterdir()) < 6e6
    for name in LEAST_ACCURACY:
        with zipfile.ZipFile(examples._FILES / f"{name}.keras") as archive:
            assert b"optimizer" not in archive.read("config.json")


def test_toy_gives_the_values_in_the_paper():
    model, x, _ = toy.arguments()
    hidden = [[0.4, 0, -0.1], [-1, 2, -1], [1, -2, 1], [0.5, -0.2, 0], [0.3, 0.2, -0.2], [0.9, -1, 0.4]]
    output = [[0.8, 1.2, -0.4], [-14, 12, 8], [3, -2, 8], [1, 1.5, -0.5], [-0.8, 2.1, 0.5], [2.2, 0.7, 2.7]]
    np.testing.assert_allclose(x @ model.get_layer("hidden").get_weights()[0], hidden, atol=1e-6)
    np.testing.assert_allclose(model(x), output, atol=1e-6)


def test_importing_the_examples_does_not_load_keras():
    code = "import sys, deepcover_lab.examples; sys.exit('keras' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("call", [examples.example, examples.training_data])
def test_a_misspelt_name_is_refused_with_a_hint(call):
    with pytest.raises(InputError, match="Did you mean 'moons'"):
        call("moon")


@pytest.mark.parametrize("name", ["toy", "vgg16"])
def test_asking_for_absent_training_data_names_the_examples_that_have_some(name):
    with pytest.raises(InputError, match="no training data.*mnist"):
        examples.training_data(name)
