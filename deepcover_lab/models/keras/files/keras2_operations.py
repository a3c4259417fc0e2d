"""What Keras 2 left to TensorFlow, in Keras 3's own operations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deepcover_lab.models.keras.backend import keras

OPERATION_LAYERS = ("TFOpLambda", "SlicingOpLambda")


def _binary(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def constant(value: Any) -> Any:
        return np.array(value, np.float32) if isinstance(value, list) else value

    return lambda x, y, name=None: function(constant(x), constant(y))


def _bias_add(value: Any, bias: list[float], data_format: str | None = None, name: None = None) -> Any:
    trailing = value.ndim - 2 if (data_format or "").startswith("NC") else 0
    return value + np.array(bias, np.float32).reshape(-1, *[1] * trailing)


def _slice(tensor: Any, slice_spec: Any, var: None = None) -> Any:
    def index(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        if part.get("class_name") == "__ellipsis__":
            return ...
        return slice(part["start"], part["stop"], part["step"])

    key = tuple(map(index, slice_spec if isinstance(slice_spec, list) else [slice_spec]))
    swaps_colours = key == (..., slice(None, None, -1))  # PyTorch has no negative steps
    return keras.ops.flip(tensor, -1) if swaps_colours else tensor[key]


# Arithmetic and slicing, which is all that `preprocess_input` leaves in a model.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "__operators__.add": _binary(keras.ops.add),
    "math.add": _binary(keras.ops.add),
    "math.subtract": _binary(keras.ops.subtract),
    "math.multiply": _binary(keras.ops.multiply),
    "math.truediv": _binary(keras.ops.divide),
    "math.divide": _binary(keras.ops.divide),
    "nn.bias_add": _bias_add,
    "__operators__.getitem": _slice,
    "cast": lambda x, dtype, name=None: keras.ops.cast(x, dtype),
}


class CornerAlignedUpSampling(keras.layers.UpSampling2D):
    """Bilinear as TensorFlow 1 had it: pixel i of the result is at i / size, with no half-pixel shift."""

    def call(self, x: Any) -> Any:
        first = 2 if self.data_format == "channels_first" else 1
        for axis, factor in enumerate(self.size, first):
            lower, part = np.divmod(np.arange(x.shape[axis] * factor), factor)
            upper = np.minimum(lower + 1, x.shape[axis] - 1)
            share = (part / factor).astype(np.float32).reshape(-1, *[1] * (3 - axis))
            before, after = (keras.ops.take(x, places, axis) for places in (lower, upper))
            x = before + keras.ops.multiply(after - before, share)
        return x
