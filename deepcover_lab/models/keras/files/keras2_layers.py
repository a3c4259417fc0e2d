"""Makes a Keras 3 layer that computes what a layer saved by Keras 2 computed."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.files.keras2_operations import CornerAlignedUpSampling

# Settings with no effect on a trained layer's output.
_IGNORED = {"batch_input_shape", "input_shape", "input_length", "implementation", "fused", "trainable"}
_IGNORED |= {"query_shape", "key_shape", "value_shape", "rng_type", "force_generator"}
_IGNORED_ENDINGS = ("_initializer", "_regularizer", "_constraint")
# Settings that some layers have lost, with the value at which they did nothing.
_NEUTRAL = {
    "groups": 1,
    "time_major": False,
    "renorm": False,
    "virtual_batch_size": None,
    "sparse": False,
    "noise_shape": None,
    "causal": False,
}
_KEPT_TYPES = ("float16", "bfloat16", "float64", "mixed_float16", "mixed_bfloat16")
_RENAMED = {("LeakyReLU", "alpha"): "negative_slope", ("ThresholdedReLU", "theta"): "threshold"}
# Settings that early files lack, where Keras 3 has another default.
_UNSTATED = {"GRU": {"reset_after": False}, "GRUCell": {"reset_after": False}}


class SavedBy(NamedTuple):
    version: str
    backend: str = "tensorflow"


def hard_sigmoid_of_keras2(x: Any) -> Any:
    """Keras 3 gives the name `hard_sigmoid` to a function with another slope."""
    return keras.ops.clip(0.2 * x + 0.5, 0.0, 1.0)


OLD_ACTIVATIONS = {"hard_sigmoid": hard_sigmoid_of_keras2, "softmax_v2": "softmax"}


def make_layer(saved: dict[str, Any], saved_by: SavedBy, make_inner: Callable[[Any], Any]) -> keras.Layer:
    """`make_inner` makes a wrapped layer, a wrapped model or a cell."""
    kind = saved["class_name"]
    layer_class = getattr(keras.layers, "ReLU" if kind == "ThresholdedReLU" else kind)
    accepted = inspect.signature(layer_class.__init__).parameters
    settings: dict[str, Any] = dict(_UNSTATED.get(kind, {}))
    for key, value in saved["config"].items():
        if key.endswith("_initializer") and key in accepted:
            settings[key] = "zeros"  # the saved weights follow, and random ones are slow to draw
        elif not (key in _IGNORED or key.endswith(_IGNORED_ENDINGS) or _is_lost(key, value, accepted)):
            settings[_RENAMED.get((kind, key), key)] = _setting(key, plain(value), make_inner)
    if kind == "RandomCrop":  # at inference, Keras 2 resized the middle of the picture
        settings.pop("seed", None)
        return keras.layers.Resizing(**settings, crop_to_aspect_ratio=True)
    if kind == "UpSampling2D" and settings.get("interpolation") == "bilinear" and _aligns_corners(saved_by):
        return CornerAlignedUpSampling(**settings)
    return layer_class(**settings)


def _aligns_corners(saved_by: SavedBy) -> bool:
    """Keras up to 2.3 kept to TensorFlow 1's resizing, and tf.keras left it with TensorFlow 1.15."""
    is_early = saved_by.version[:4] in ("2.0.", "2.1.", "2.2.", "2.3.") and saved_by.version != "2.3.0-tf"
    if is_early and (saved_by.version == "2.2.4-tf" or saved_by.backend != "tensorflow"):
        raise InputError(
            f"The model has a bilinear UpSampling2D, and its file (Keras {saved_by.version} on {saved_by.backend}) "
            "does not say which of two ways of blending it was trained with. If that was under TensorFlow 1.15 or "
            "later, load it with tf_keras and save it again."
        )
    return is_early


def valid_name(name: str | None) -> str | None:
    return name and name.replace("/", "_")


def plain(value: Any) -> Any:
    """Undoes the wrappers in which Keras 2 put tuples, shapes and NumPy values."""
    if isinstance(value, list):
        return [plain(part) for part in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "ndarray":
        return value["value"]
    if value.get("class_name") == "__numpy__":
        return value["config"]["value"]
    if value.get("class_name") in ("__tuple__", "TensorShape"):
        return plain(value.get("items", value.get("config")))
    return value


def _is_lost(key: str, value: Any, accepted: Any) -> bool:
    return key not in accepted and (key == "input_dim" or key in _NEUTRAL and value == _NEUTRAL[key])


def _setting(key: str, value: Any, make_inner: Callable[[Any], Any]) -> Any:
    if key == "name":
        return valid_name(value)
    if key == "dtype":
        name = value["config"]["name"] if isinstance(value, dict) else value
        return name if name in _KEPT_TYPES else "float32"
    if key == "axis" and isinstance(value, list) and len(value) == 1:
        return value[0]
    if isinstance(value, dict) and value.get("class_name") == "function":
        return _setting(key, value["config"], make_inner)
    if isinstance(value, dict) and "class_name" in value:
        return make_inner(value)
    if key == "cells":
        return [make_inner(cell) for cell in value]
    if key.endswith("activation"):
        return OLD_ACTIVATIONS.get(value, value)
    return value
