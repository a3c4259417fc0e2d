import subprocess
import sys

import keras
import numpy as np
import pandas as pd
import pytest
from networks import dense, normal, randomised
from PIL import Image

import deepcover_lab as dc


@pytest.fixture(scope="module")
def mnist():
    return dc.example("mnist")


@pytest.fixture(scope="module")
def table():
    model, x = dense(0), normal(0, 60, [12])
    model.layers[-1].bias.assign_sub(model.predict_on_batch(x).mean(axis=0))
    return model, x, model.predict_on_batch(x).argmax(axis=1)


def test_raw_pixels_without_a_scale_are_refused_with_each_accuracy(mnist):
    for x in (mnist.x, mnist.x.astype("float32"), mnist.x.reshape(-1, 784).astype(int)):
        with pytest.raises(dc.InputError, match=r"(?s)scale=1/255: accuracy 98.00%.*scale=1: accuracy 9"):
            dc.Subject(mnist.model, x, mnist.y)


def test_a_stated_scale_that_does_far_worse_than_a_usual_one_is_questioned(mnist):
    wrong = {"scale": 1 / 127.5, "offset": -1}
    with pytest.raises(dc.InputError, match=r"(?s)with another it is 98.00%.*trust_scale=True.*scale=1/255"):
        dc.Subject(mnist.model, mnist.x, mnist.y, **wrong)
    subject = dc.Subject(mnist.model, mnist.x, mnist.y, **wrong, trust_scale=True)
    assert subject.accuracy < 0.8 and subject.usual_scales()[0].accuracy == mnist.accuracy


def test_a_model_that_scales_its_own_input_needs_no_scale(mnist):
    model = keras.Sequential([keras.Input((28, 28)), keras.layers.Rescaling(1 / 255), mnist.model])
    assert dc.Subject(model, mnist.x, mnist.y).accuracy == mnist.accuracy


def test_the_same_data_in_every_form_gives_the_same_coverage(mnist, tmp_path):
    order = np.argsort(mnist.y[:300], kind="stable")
    x, y = mnist.x[order], mnist.y[order]
    frame = pd.DataFrame(x.reshape(-1, 784)).add_prefix("pixel").assign(Label=y)
    frame.to_csv(tmp_path / "digits.csv", sep=";", index=False, encoding="utf-8-sig")
    np.savez(tmp_path / "digits.npz", x_test=x, y_test=y)
    np.save(tmp_path / "digits.npy", x[..., None])
    (tmp_path / "digits-idx3-ubyte").write_bytes(np.array([0x803, *x.shape], ">u4").tobytes() + x.tobytes())
    for number, (image, label) in enumerate(zip(x, y)):
        (tmp_path / "digits" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "digits" / str(label) / f"{number}.PNG")
    forms = [(x, y), (x.tolist(), y[:, None]), (x.reshape(-1, 784), np.eye(10)[y]), (frame, None)]
    forms += [(tmp_path / name, None) for name in ("digits.csv", "digits.npz", "digits")]
    forms += [(tmp_path / name, y) for name in ("digits.npy", "digits-idx3-ubyte")]
    subjects = [dc.Subject(mnist.model, *form, scale=1 / 255) for form in forms]
    subjects.append(dc.Subject(mnist.model, (x / 255).astype("float32"), y))
    results = {
        (s.accuracy, dc.measure(s, "SS").covered, dc.generate(s, "SS", sample=20).covered) for s in subjects
    }
    assert len(results) == 1 and min(results.pop()) > 0


def test_fractions_of_255_stay_on_their_grid_to_the_last_bit(mnist):
    x = mnist.x.reshape(-1, 784).astype("float32") / 255
    witness = dc.cover(dc.Subject(mnist.model, x, mnist.y), "SS", ("hidden1", 3), ("hidden2", 7))
    assert witness.x2.shape == (784,) and np.array_equal(
        np.rint(witness.x2 * 255) / np.float32(255), witness.x2
    )


def test_a_files_pictures_get_the_models_channel_order_and_an_array_gets_the_line_that_does_it(tmp_path):
    model, x = dense(0, (3, 6, 5)), normal(0, 10, [6, 5, 3])
    np.save(tmp_path / "x.npy", x)
    assert np.array_equal(dc.Subject(model, tmp_path / "x.npy").x, x.transpose(0, 3, 1, 2))
    with pytest.raises(dc.InputError, match=r"np.moveaxis\(x, -1, 1\)"):
        dc.Subject(model, x)


def test_labels_may_be_names(table):
    model, x, y = table
    names = np.array(["pear", "apple", "fig"])
    assert dc.Subject(model, x, names[y], class_names=names).accuracy == 1
    assert dc.Subject(model, x, np.sort(names)[y]).class_names == ("apple", "fig", "pear")


def test_labels_that_count_from_one_are_refused_with_the_remedy(table):
    model, x, y = table
    with pytest.raises(dc.InputError, match="first_label=1"):
        dc.Subject(model, x, y + 1)
    assert dc.Subject(model, x, y + 1, first_label=1).accuracy == 1


def test_accuracy_near_chance_stops_with_the_likely_causes(mnist):
    with pytest.raises(dc.InputError, match="near chance.*scale.*labels"):
        dc.Subject(mnist.model, mnist.x, np.random.default_rng(0).permutation(mnist.y), scale=1 / 255)


def test_float_targets_make_several_linear_outputs_a_regressor(table):
    model, x, _ = table
    subject = dc.Subject(model, x, model.predict_on_batch(x))
    assert subject.accuracy is None and dc.generate(subject, "SS", sample=3).adversarial_share is None


def test_one_of_several_outputs_is_named(table):
    x = keras.Input((12,))
    hidden = keras.layers.Dense(5, activation="relu", name="hidden")(x)
    model = keras.Model(
        x, [keras.layers.Dense(n, name=name)(hidden) for n, name in ((1, "price"), (3, "kind"))]
    )
    with pytest.raises(dc.InputError, match="output='price'"):
        dc.Subject(randomised(model, 0), table[1])
    subject = dc.Subject(model, table[1], output="kind")
    assert subject.layers == ("hidden", "kind") and dc.generate(subject, "SS").replay(model).holds.all()


def with_nan(array):
    array = array.astype(float)
    array.flat[14] = np.nan
    return array


def broken_weights():
    model = dense(0)
    model.set_weights([with_nan(model.get_weights()[0]), *model.get_weights()[1:]])
    return model


def two_inputs():
    inputs = [keras.Input((12,)), keras.Input((12,))]
    return keras.Model(inputs, keras.layers.Add()(inputs))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, x, y: {"x": with_nan(x)}, "Input 1 holds nan at 2"),
        (lambda m, x, y: {"model": broken_weights()}, "h1/kernel.*NaN"),
        (lambda m, x, y: {"x": x[:, :11]}, r"shape \(12,\).*\(11,\)"),
        (lambda m, x, y: {"x": x[:0], "y": None}, "no inputs|empty"),
        (lambda m, x, y: {"y": y[1:]}, "60 inputs and 59 labels"),
        (lambda m, x, y: {"y": with_nan(y)}, "not a class number"),
        (lambda m, x, y: {"model": two_inputs()}, "inputs are .*Give a dict"),
        (lambda m, x, y: {"model": len}, "Keras model"),
        (lambda m, x, y: {"scale": 0}, "not be zero"),
        (lambda m, x, y: {"scale": "1/255"}, "must be a number"),
        (lambda m, x, y: {"scale": 1e38}, "infinity"),
        (lambda m, x, y: {"value_range": (0, 1)}, "outside value_range"),
        (lambda m, x, y: {"value_range": {"age": (0, 1)}}, "'age'"),
        (lambda m, x, y: {"fixed": [12]}, "0 to 11"),
        (lambda m, x, y: {"class_names": ["a"]}, "1 class_names"),
    ],
)
def test_mistakes_are_named(table, change, message):
    with pytest.raises(dc.InputError, match=message):
        dc.Subject(**dict(zip(("model", "x", "y"), table)) | change(*table))


def test_the_users_model_and_data_are_left_alone_and_a_later_change_is_noticed():
    model, x = dense(0), normal(0, 50, [12])
    config, copy = model.get_config(), x.copy()
    subject = dc.Subject(model, x)
    assert dc.cover(subject, "SS", ("h1", 1), ("h2", 2))
    assert model.get_config() == config and np.array_equal(x, copy) and x.flags.writeable
    model.layers[1].bias.assign_add(np.ones(7))
    with pytest.raises(dc.InputError, match="changed since"):
        dc.cover(subject, "SS", ("h1", 1), ("h2", 2))


def test_keras_gets_a_backend_without_any_setting(tmp_path, monkeypatch):
    monkeypatch.delenv("KERAS_BACKEND")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    (tmp_path / "keras.json").write_text('{"backend": "tensorflow"}')
    subprocess.run([sys.executable, "-c", "import deepcover_lab as dc; dc.example('toy')"], check=True)
