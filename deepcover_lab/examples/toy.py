"""The worked example of Sun et al., Testing Deep Neural Networks."""

from typing import Any

import numpy as np

from deepcover_lab.models.keras.backend import keras

HIDDEN_WEIGHTS = [[4, 0, -1], [1, -2, 1]]
OUTPUT_WEIGHTS = [[2, 3, -1], [-7, 6, 4], [1, -5, 9]]
INPUTS_A_TO_F = [(0.1, 0), (0, -1), (0, 1), (0.1, 0.1), (0.1, -0.1), (0.1, 0.5)]


def arguments() -> tuple[keras.Model, np.ndarray, dict[str, Any]]:
    """The model, the (6, 2) inputs and the options for `Subject`."""
    layers = [
        keras.Input((2,), name="input"),
        keras.layers.Dense(3, activation="relu", use_bias=False, name="hidden"),
        keras.layers.Dense(3, use_bias=False, name="output"),
    ]
    model = keras.Sequential(layers, name="toy")
    model.set_weights([np.array(HIDDEN_WEIGHTS, np.float32), np.array(OUTPUT_WEIGHTS, np.float32)])
    return model, np.array(INPUTS_A_TO_F, np.float32), {"value_range": (-1, 1), "columns": ["p", "q"]}
