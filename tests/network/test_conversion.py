import keras
import numpy as np
import pytest
from keras import layers as L
from networks import convolutional, normal, randomised, residual

import deepcover_lab as dc


def pick(rng, *options):
    return options[rng.integers(len(options))]


def activation(rng):
    return pick(
        rng,
        L.ReLU,
        lambda: L.ReLU(max_value=0.7, negative_slope=0.1),
        lambda: L.Activation(pick(rng, "relu", "relu6", "leaky_relu")),
        lambda: L.LeakyReLU(0.15),
        L.PReLU,
        lambda: L.PReLU(shared_axes=[1]),
        lambda: keras.ops.relu,
    )()


def window(rng, dilates=True):
    if dilates and rng.random() < 0.3:
        return {"padding": "same", "dilation_rate": 2}
    return {"padding": pick(rng, "same", "valid"), "strides": pick(rng, 1, 1, 2)}


def block(rng, x, kind):
    """One of the supported layers on feature maps of one or two dimensions."""
    dims, channels = len(x.shape) - 2, x.shape[-1]

    def layer(name, *args, **kwargs):
        return getattr(L, f"{name}{dims}D")(*args, **kwargs)

    def branch():
        return activation(rng)(layer("Conv", channels, 3, padding="same")(x))

    size = pick(rng, 2, 3)
    return [
        lambda: layer("Conv", 4, size, **window(rng), use_bias=pick(rng, True, False), activation="relu")(x),
        lambda: layer("Conv", 4, size, groups=2, **window(rng))(x),
        lambda: layer("DepthwiseConv", size, depth_multiplier=2, **window(rng))(x),
        lambda: layer("SeparableConv", 4, size, depth_multiplier=2, **window(rng), activation="relu")(x),
        lambda: layer("MaxPooling", size, **window(rng, False))(x),
        lambda: layer("AveragePooling", size, **window(rng, False))(x),
        lambda: L.BatchNormalization(axis=pick(rng, -1, 1), center=pick(rng, True, False))(x),
        lambda: pick(rng, L.Add, L.Subtract, L.Average)()([x, branch()]),
        lambda: L.Concatenate(axis=pick(rng, -1, 1))([branch(), x]),
        lambda: layer("Cropping", 1)(layer("ZeroPadding", (2, 1))(x)),
        lambda: L.Rescaling(rng.uniform(0.5, 2, channels).tolist(), offset=-0.2)(x),
        lambda: L.Normalization(mean=rng.normal(size=channels), variance=rng.uniform(0.5, 2, channels))(x),
        lambda: L.GaussianNoise(1.0)(L.Dropout(0.5)(L.RandomFlip()(x) if dims == 2 else x)),
        lambda: L.Dense(4, activation="relu")(x),
        lambda: (1.0 - x) / 2.0 + 3.0 * branch(),
        lambda: keras.Sequential([layer("Conv", 2, 1), L.ReLU()])(x),
        lambda: layer("UpSampling", 2)(L.Reshape(x.shape[1:])(L.Flatten()(x))),
        lambda: (
            L.Conv1D(2, 3, padding="causal", dilation_rate=2)(x) if dims == 1 else L.Permute((2, 1, 3))(x)
        ),
    ][kind]()


def random_graph(seed):
    rng = np.random.default_rng(seed)
    x = inputs = keras.Input((20, 2) if seed % 2 else (13, 12, 2))
    for kind in (seed // 2 * 2, seed // 2 * 2 + 1):  # every kind turns up, in one dimension and in two
        x = activation(rng)(block(rng, x, kind))
    x = block(rng, x, rng.integers(6, 18))
    pooling = pick(
        rng, "Flatten", f"GlobalAveragePooling{len(x.shape) - 2}D", f"GlobalMaxPooling{len(x.shape) - 2}D"
    )
    return randomised(keras.Model(inputs, L.Dense(3)(getattr(L, pooling)()(x))), seed)


def assert_same_function(model, seed=0):
    x = normal(seed, 4, model.inputs[0].shape[1:])
    subject = dc.Subject(model, x)
    network, flat = subject.network, x.reshape(4, -1)
    assert network.obstacle(subject.layers) is None
    mine, theirs = network.forward(flat, subject.layers), subject.runner.model.forward(flat, subject.layers)
    np.testing.assert_allclose(mine.u(network.output), model.predict_on_batch(x), atol=2e-4)
    for name in subject.layers:
        np.testing.assert_allclose(mine.u(name), theirs.u(name), atol=2e-4)
    weights = {name: normal(seed, 4, [network.layers[name].size]) for name in subject.layers}
    np.testing.assert_allclose(mine.pull(weights), theirs.pull(weights), atol=2e-3)
    return subject


@pytest.mark.parametrize("seed", range(18))
def test_forward_pass_and_pull_back_equal_keras_on_random_graphs(seed):
    assert_same_function(random_graph(seed), seed)


@pytest.mark.parametrize("padding", ["same", "valid"])
def test_transposed_and_many_grouped_convolutions_and_interpolation_convert(padding):
    stack = [
        L.Conv2D(40, 2, activation="relu", name="wide"),
        L.DepthwiseConv2D(2, depth_multiplier=2, padding="same", activation="relu", name="deep"),
        L.Conv2D(20, 2, groups=20, activation="relu", name="small"),
        L.Conv2DTranspose(2, (3, 2), strides=2, padding=padding, activation="relu", name="up"),
        L.Conv2DTranspose(2, (4, 3), strides=(2, 1), padding=padding),
        L.UpSampling2D((2, 3), interpolation="bilinear"),
        L.Flatten(),
    ]
    subject = assert_same_function(randomised(keras.Sequential([keras.Input((4, 4, 1)), *stack]), 0))
    assert subject.wiring("wide", "deep").total == 5 * 5 * 80


def test_pairs_across_a_gate_and_a_layer_normalization_stay_within_their_position():
    start = keras.Input((5, 2))
    first = L.Dense(3, activation="relu", name="first")(start)
    gated = L.ReLU(name="gated")(first * L.Dense(3, activation="sigmoid")(start))
    model = keras.Model(start, L.Dense(4, name="out")(L.LayerNormalization()(gated)))
    subject = dc.Subject(randomised(model, 0), normal(0, 4, [5, 2]))
    assert subject.wiring("first", "gated").total == 5 * 3
    assert subject.wiring("gated", "out").total == 5 * 3 * 4
    assert subject.profile.lp_obstacle("gated") and subject.profile.lp_obstacle("out")


def test_channels_first_layers_convert():
    first = {"data_format": "channels_first"}
    stack = [
        L.Conv2D(3, 3, activation="relu", name="maps", **first),
        L.MaxPooling2D(**first),
        L.Flatten(**first),
    ]
    subject = assert_same_function(
        randomised(keras.Sequential([keras.Input((2, 8, 6)), *stack, L.Dense(2)]), 0)
    )
    assert subject.channel("maps", 1).neurons == tuple(range(24, 48))


def test_shared_and_nested_layers_get_distinct_names():
    twice = L.Dense(4, activation="relu", name="twice")
    nested = [keras.Sequential([L.Dense(4, activation="relu", name="inner")], name=name) for name in "ab"]
    x = keras.Input((4,))
    model = keras.Model(x, L.Dense(2, name="out")(nested[1](nested[0](twice(twice(x))))))
    assert assert_same_function(randomised(model, 0)).layers == (
        "twice",
        "twice#2",
        "a/inner",
        "b/inner",
        "out",
    )


def test_a_residual_layer_has_two_adjacent_sources():
    subject = dc.Subject(residual(0), normal(0, 4, (6, 6, 2)))
    assert subject.adjacent == (("r1", "r2"), ("r1", "r3"), ("r2", "r3"), ("r3", "out"))


@pytest.mark.parametrize("model", [lambda: convolutional(0), lambda: residual(0), lambda: random_graph(4)])
def test_wiring_is_where_the_slopes_are_not_zero(model):
    model = model()
    subject = dc.Subject(model, normal(0, 2, model.inputs[0].shape[1:]))
    for source, target in subject.adjacent:
        slopes = subject.network.slopes(target, np.eye(subject.layer(target).size), source)
        conditions, decisions = subject.wiring(source, target).pairs()
        assert np.column_stack([decisions, conditions]).tolist() == np.argwhere(slopes).tolist()


def test_pairs_and_receptive_fields_through_a_pool_match_a_count_by_hand():
    subject = dc.Subject(convolutional(0), normal(0, 2, (8, 8, 1)))
    assert subject.wiring("c1", "c2").total == (2 * 2 * 4) * (4 * 4 * 3)
    field = subject.network.receptive_field("c2", [0]).reshape(8, 8)
    assert field[:6, :6].all() and field.sum() == 36


@pytest.mark.parametrize(
    "make",
    [
        L.LayerNormalization,
        lambda: L.LayerNormalization(axis=[1, 2]),
        L.RMSNormalization,
        L.UnitNormalization,
        lambda: L.GroupNormalization(2),
    ],
)
def test_slopes_behind_a_normalization_are_its_own_with_the_spread_held(make):
    norm, last = make(), L.Dense(2, name="out")
    stack = [keras.Input((2, 3)), L.Dense(4, "relu", name="first"), norm, L.Flatten(), last]
    subject = dc.Subject(randomised(keras.Sequential(stack), 0), normal(0, 4, [2, 3]))
    slopes = subject.network.slopes("out", np.eye(2), "first")
    # Steps at right angles to v leave each spread as it is, and v's spreads are all alike.
    v = np.tile([1.0, -1.0], 4).astype("float32")
    steps = np.array(
        [[1, 1, 0, 0, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0, -1, 0], [0, 0, 0, 0, 0, 0, 1, 1]], "float32"
    )
    steps = steps if isinstance(norm, L.GroupNormalization) or norm.axis == [1, 2] else steps[::2]
    moved = norm(np.vstack([v, v + 1e-2 * steps]).reshape(-1, 2, 4))
    u = keras.ops.convert_to_numpy(last(keras.ops.reshape(moved, (-1, 8))))
    spread = 2 if isinstance(norm, L.UnitNormalization) else 1
    np.testing.assert_allclose((u[1:] - u[0]) / 1e-2, steps @ slopes.T / spread, atol=0.02)


def test_operations_convert():
    ops, start = keras.ops, keras.Input((4, 4, 1))
    patches = ops.reshape(ops.image.extract_patches(start, 2), (-1, 4, 4))
    left, right = ops.split(ops.relu(patches @ normal(0, 4, [6])), 2, axis=-1)
    padded = ops.pad(
        ops.stack([-left, ops.flip(right, 1)], 1), [(0, 0), (1, 0), (0, 0), (0, 0)], constant_values=0.5
    )
    summed = ops.sum(ops.maximum(padded - 0.1, 0), axis=1) + ops.mean(left, axis=1, keepdims=True)
    assert_same_function(randomised(keras.Model(start, L.Dense(2)(L.Flatten()(summed))), 0))
