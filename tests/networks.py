"""Small seeded models and data for the tests."""

import keras
import numpy as np
from keras import layers


def randomised(model, seed):
    rng = np.random.default_rng(seed)
    for variable in model.weights:
        spread = 1.5 / np.sqrt(np.prod(variable.shape[:-1])) if len(variable.shape) > 1 else 0.3
        values = rng.normal(0, spread, variable.shape)
        is_positive = variable.name in ("moving_variance", "variance", "gamma")
        variable.assign((0.5 + np.abs(values) if is_positive else values).astype(variable.dtype))
    return model


def dense(seed, inputs=(12,), widths=(7, 6), outputs=3, activation="relu", head=None):
    hidden = [layers.Dense(width, activation=activation, name=f"h{n}") for n, width in enumerate(widths, 1)]
    last = layers.Dense(outputs, activation=head, name="out")
    return randomised(keras.Sequential([keras.Input(inputs), layers.Flatten(), *hidden, last]), seed)


def convolutional(seed):
    stack = [
        keras.Input((8, 8, 1)),
        layers.Conv2D(3, 3, activation="relu", name="c1"),
        layers.MaxPooling2D(name="pool"),
        layers.Conv2D(4, 2, activation="relu", name="c2"),
        layers.Flatten(),
        layers.Dense(3, activation="softmax", name="out"),
    ]
    return randomised(keras.Sequential(stack), seed)


def residual(seed):
    x = keras.Input((6, 6, 2))
    first = layers.ReLU(name="r1")(layers.BatchNormalization()(layers.Conv2D(3, 3, padding="same")(x)))
    inner = layers.Conv2D(3, 3, padding="same", activation="relu", name="r2")(first)
    joined = layers.ReLU(name="r3")(layers.Add()([first, layers.Conv2D(3, 1)(inner)]))
    return randomised(
        keras.Model(x, layers.Dense(3, name="out")(layers.GlobalAveragePooling2D()(joined))), seed
    )


def balanced(model, x):
    """Moves the last bias so that each class wins on some of x: a random model tends to favour one."""
    bias = model.layers[-1].bias
    outputs = np.array(model(x))
    is_softmax = model.layers[-1].activation is keras.activations.softmax
    bias.assign(bias - (np.log(outputs) if is_softmax else outputs).mean(axis=0))
    return model


def normal(seed, count, shape):
    return np.random.default_rng(seed).normal(size=(count, *shape)).astype("float32")
