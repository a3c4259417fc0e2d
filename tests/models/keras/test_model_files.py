import json
import pickle
import shutil
import zipfile

import h5py
import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.data.reading import read_data
from deepcover_lab.errors import InputError
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.files import load_file

X = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")
A, B = np.random.default_rng(1).normal(size=(2, 3, 3)).astype("float32")
MEAN, DEVIATION = [125.307, 122.95, 113.865], [62.9932, 62.0887, 66.7048]


@pytest.mark.parametrize(
    ("name", "data", "mean", "deviation", "accuracy"),
    [
        ("mnist_tecs1_mlp.h5", "mnist_test.npz", 0, 255, 97.46),
        ("mnist_lenet5.h5", "mnist_test.npz", 0, 255, 98.97),
        ("mnist_convnet_keras3.keras", "t10k-images-idx3-ubyte.gz", 0, 255, 99.18),
        ("mnist_marabou_sigmoid_mlp.h5", "mnist_test.npz", 0, 255, 95.41),
        ("cifar10_lenet.h5", "cifar10_test_first1000.npz", MEAN, DEVIATION, 74.6),
        ("cifar10_resnet8.h5", "cifar10_test_first1000.npz", 0, 1, 88.1),
        ("har_dense_reshape.h5", "har_sample.csv", 0, 1, 95.33),
    ],
)
def test_public_model_has_its_known_accuracy(shared, name, data, mean, deviation, accuracy):
    model = load_file(shared / "models/public" / name)
    shape = model.inputs[0].shape[1:]
    data = read_data(shared / "data" / data, input_shape=shape)
    scores = model.predict(((data.x - mean) / deviation).reshape(-1, *shape), batch_size=500, verbose=0)
    labels = data.y.ravel() - data.y.min()
    assert 100 * np.mean(scores.argmax(1) == labels) == pytest.approx(accuracy, abs=0.011)


def test_public_regressor_opens_and_public_weights_are_refused(shared):
    assert load_file(shared / "models/public/omlt_relu_regressor.keras").outputs[0].shape == (None, 1)
    with pytest.raises(InputError, match="only weights"):
        load_file(shared / "models/public/mnist_deepxplore_weights_only.h5")


def small(*layers):
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(2), *layers])


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize("name", ["model.keras", "model.h5", "upload"])
def test_content_decides_and_the_file_is_untouched(tmp_path, suffix, name):
    start = keras.Input((3,))
    model = keras.Model(start, keras.layers.Dense(2, "relu")(small()(start)))
    model.save(tmp_path / f"saved{suffix}")
    path = shutil.move(tmp_path / f"saved{suffix}", tmp_path / name)
    before = path.read_bytes()
    np.testing.assert_array_equal(load_file(path).predict_on_batch(X), model.predict_on_batch(X))
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_keras_operations_in_a_graph_are_not_custom_layers(tmp_path):
    start = keras.Input((3,))
    keras.Model(start, keras.ops.relu(start / 2)).save(tmp_path / "m.keras")
    np.testing.assert_allclose(load_file(tmp_path / "m.keras").predict_on_batch(X), np.maximum(X / 2, 0))


def layer(kind, name, *calls, **settings):
    nodes = [[[source, call, 0, {}]] for source, call in calls]
    return {"class_name": kind, "name": name, "config": {"name": name, **settings}, "inbound_nodes": nodes}


def dense(name, *calls, **settings):
    return layer("Dense", name, *calls, units=3, use_bias=False, **settings)


def old_file(path, config, weights, version="2.1.3", backend="tensorflow"):
    with h5py.File(path, "w") as file:
        file.attrs.update(model_config=json.dumps(config), keras_version=version, backend=backend)
        file.create_group("model_weights").attrs["layer_names"] = list(weights)
        for name, arrays in weights.items():
            group = file["model_weights"].create_group(name)
            group.attrs["weight_names"] = list(arrays)
            group.update(arrays)
    return path


def chain(*layers):
    return {"class_name": "Sequential", "config": list(layers)}


def test_old_settings_keep_their_meaning_and_a_missing_shape_is_inferred(tmp_path):
    config = chain(
        dense("block/a", kernel_regularizer={"class_name": "MyPenalty", "config": {}}),
        layer("LeakyReLU", "leaky", alpha=0.1),
        layer("Activation", "out", activation="hard_sigmoid"),
    )
    model = load_file(old_file(tmp_path / "m.h5", config, {"block/a": {"block/a/kernel:0": A}}))
    expected = np.clip(0.2 * np.maximum(X @ A, 0.1 * X @ A) + 0.5, 0, 1)
    np.testing.assert_allclose(model.predict_on_batch(X), expected, atol=1e-6)


@pytest.mark.parametrize("first_call", [0, 1])
def test_old_nested_model_called_twice_gets_its_weights_by_name(tmp_path, first_call):
    inner = layer("Sequential", "inner", ("in", 0), ("inner", first_call), layers=[dense("a"), dense("b")])
    graph = {
        "layers": [layer("InputLayer", "in", batch_input_shape=[None, 3]), inner],
        "input_layers": [["in", 0, 0]],
        "output_layers": [["inner", first_call + 1, 0]],
    }
    weights = {"inner": {"b/kernel:0": B, "a/kernel:0": A}}
    model = load_file(old_file(tmp_path / "m.h5", {"class_name": "Model", "config": graph}, weights))
    np.testing.assert_allclose(model.predict_on_batch(X), X @ A @ B @ A @ B, atol=1e-4)


def test_theano_convolutions_stay_true_convolutions(tmp_path):
    config = chain(
        layer("Conv1D", "c", filters=1, kernel_size=[2], use_bias=False, batch_input_shape=[None, 3, 1])
    )
    path = old_file(tmp_path / "m.h5", config, {"c": {"kernel": A[0, :2, None, None]}}, backend="theano")
    expected = np.convolve(X[0], A[0, :2], "valid")
    np.testing.assert_allclose(load_file(path).predict_on_batch(X[:1, :, None])[0, :, 0], expected, atol=1e-6)


@pytest.mark.parametrize(
    "groups",
    [
        ("layers/dense", "layers/dense_1"),
        ("layers\\dense", "layers\\dense_1"),
        ("_layer_checkpoint_dependencies/dense", "_layer_checkpoint_dependencies/dense_2"),
    ],
)
def test_archives_of_keras_2_open(tmp_path, groups):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file.update({f"{group}/vars/0": kernel for group, kernel in zip(groups, (A, B))})
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "2.13.1"}))
        archive.writestr(
            "config.json", json.dumps(chain(dense("a", batch_input_shape=[None, 3]), dense("b")))
        )
        archive.write(tmp_path / "w.h5", "model.weights.h5")
    np.testing.assert_allclose(load_file(tmp_path / "m.keras").predict_on_batch(X), X @ A @ B, atol=1e-5)


@pytest.mark.parametrize("name", ["crop", "mha", "rnncell", "td_model", "tf1_bilinear"])
def test_keras_2_file_gives_what_keras_2_gave(shared, name):
    saved = np.load(shared / f"faults/keras2/{name}.npz")
    subject = dc.Subject(shared / f"faults/keras2/{name}.h5", saved["x"])
    np.testing.assert_allclose(subject.values(saved["x"])[subject.head.layer], saved["y"], atol=1e-5)


def test_a_gru_from_before_reset_after_opens(shared):
    assert not load_file(shared / "faults/keras2/gru_no_reset_after.h5").layers[0].reset_after


def test_weights_inside_a_layer_of_an_archive_go_by_name(tmp_path):
    shape = {"query": (3, 1, 3), "key": (3, 1, 3), "value": (3, 1, 3), "output": (1, 3, 3)}
    kernels = {part: (A + number).reshape(shape[part]) for number, part in enumerate(shape)}
    attention = layer(
        "MultiHeadAttention", "a", num_heads=1, key_dim=3, use_bias=False, query_shape=[None, 2, 3]
    )
    attention["inbound_nodes"] = [[["in", 0, 0, {"value": ["in", 0, 0]}]]]
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file.update({f"layers/multi_head_attention/_{part}_dense/vars/0": k for part, k in kernels.items()})
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "2.15.0"}))
        archive.writestr("config.json", json.dumps(graph((2, 3), attention)))
        archive.write(tmp_path / "w.h5", "model.weights.h5")
    loaded = load_file(tmp_path / "m.keras").layers[-1]
    for part, kernel in kernels.items():
        np.testing.assert_array_equal(getattr(loaded, f"{part}_dense").kernel.numpy(), kernel)


def graph(shape, *layers):
    start = layer("InputLayer", "in", batch_input_shape=[None, *shape])
    ends = {"input_layers": [["in", 0, 0]], "output_layers": [[layers[-1]["name"], 0, 0]]}
    return {"class_name": "Functional", "config": {"layers": [start, *layers], **ends}}


def test_tensorflows_arithmetic_and_slices_keep_their_meaning(tmp_path):
    def operation(name, function, *node):
        return layer("TFOpLambda", name, function=function) | {"inbound_nodes": [list(node)]}

    backwards = [{"class_name": "__ellipsis__"}, {"start": None, "stop": None, "step": -1}]
    config = graph(
        (3,),
        operation("a", "__operators__.getitem", "in", 0, 0, {"slice_spec": backwards}),
        operation("b", "nn.bias_add", "a", 0, 0, {"bias": [1.0, 2.0, 3.0], "data_format": "NHWC"}),
        operation("c", "math.truediv", "b", 0, 0, {"y": 4.0, "name": None}),
        operation("d", "math.subtract", "_CONSTANT_VALUE", -1, 1.0, {"y": ["c", 0, 0], "name": None}),
    )
    model = load_file(old_file(tmp_path / "m.h5", config, {}, "2.15.0"))
    np.testing.assert_allclose(model.predict_on_batch(X), 1 - (X[:, ::-1] + [1, 2, 3]) / 4, atol=1e-6)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize("family", ["mobilenet_v2", "resnet50"])
def test_a_model_with_preprocess_input_inside_takes_raw_pixels(tmp_path, family, suffix):
    start, x = keras.Input((2, 2, 3)), np.random.default_rng(0).integers(0, 256, (8, 2, 2, 3), "uint8")
    prepared = getattr(keras.applications, family).preprocess_input(start)
    maps = keras.layers.Add(name="joined")([prepared, keras.layers.Dense(3, "relu")(prepared)])
    model = keras.Model(start, keras.layers.Dense(2, name="out")(keras.layers.Flatten()(maps)))
    model.save(tmp_path / f"m{suffix}")
    subject = dc.Subject(tmp_path / f"m{suffix}", x)
    np.testing.assert_allclose(subject.values(x)["out"], model.predict_on_batch(x), atol=1e-3)
    assert subject.profile.lp_obstacle("out") is None


class Twice(keras.Layer):
    def call(self, x):
        return 2 * x


class Subclassed(keras.Model):
    def call(self, x):
        return x


def thrice(x):
    return 3 * x


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: small(keras.layers.Lambda(lambda x: x + 1)), "has a Lambda"),
        (lambda: small(Twice()), "custom layer 'Twice'"),
        (lambda: small(keras.layers.Activation(thrice)), "custom function 'thrice'"),
        (Subclassed, "subclassed model"),
    ],
)
def test_models_that_need_code_are_refused(tmp_path, suffix, make, message):
    make().save(tmp_path / f"m{suffix}")
    with pytest.raises(InputError, match=message):
        load_file(tmp_path / f"m{suffix}")


@pytest.mark.parametrize(
    ("config", "version", "message"),
    [
        (chain(layer("TorchModuleWrapper", "t")), "2.4.0", "wraps code"),
        (chain(layer("TFOpLambda", "t")), "2.4.0", "raw TensorFlow operation"),
        (chain(layer("StringLookup", "t", vocabulary="words.txt")), "2.4.0", "another file"),
        (chain(dense("a", batch_input_shape=[None, 5])), "2.4.0", "do not fit the layer 'a'"),
        (chain(layer("Conv1D", "a", filters=1, kernel_size=1)), "2.4.0", "shape of the model's input"),
        (chain(layer("LSTM", "t", stateful=True)), "2.4.0", "stateful=False"),
        (
            chain(layer("UpSampling2D", "u", interpolation="bilinear", batch_input_shape=[None, 2, 2, 1])),
            "2.2.4-tf",
            "two ways",
        ),
        (chain(dense("a")), "1.2.2", "Keras 1.2.2"),
    ],
)
def test_old_files_that_cannot_be_rebuilt_say_why(tmp_path, config, version, message):
    with pytest.raises(InputError, match=message):
        load_file(old_file(tmp_path / "m.h5", config, {"a": {"kernel": A}}, version))


@pytest.mark.parametrize("how", ["link", "storage"])
def test_weights_in_another_file_are_not_followed(tmp_path, how):
    other = old_file(tmp_path / "other.h5", chain(dense("a")), {"a": {"kernel": A}})
    with h5py.File(shutil.copy(other, tmp_path / "m.h5"), "a") as file:
        group = file["model_weights/a"]
        del group["kernel"]
        if how == "link":
            group["kernel"] = h5py.ExternalLink(str(other), "model_weights/a/kernel")
        else:
            group.create_dataset("kernel", (3, 3), "f4", external=[(str(other), 0, 36)])
    with pytest.raises(InputError, match="never followed"):
        load_file(tmp_path / "m.h5")


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_cut_off_file_is_named_as_such(tmp_path, suffix):
    path = tmp_path / f"m{suffix}"
    small().save(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="cut off"):
        load_file(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "git lfs pull"),
        (pickle.dumps([1]), "pickle"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"", "empty"),
        (b"1,2,3", "not a Keras model"),
    ],
)
def test_other_files_each_get_their_message(tmp_path, content, message):
    (tmp_path / "m.h5").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_file(tmp_path / "m.h5")


def test_near_misses_each_get_their_message(tmp_path):
    small().save_weights(tmp_path / "m.weights.h5")
    (tmp_path / "saved_model.pb").touch()
    messages = {"m.weights.h5": "only weights", ".": "SavedModel", "none.h5": "no file"}
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            load_file(tmp_path / name)
