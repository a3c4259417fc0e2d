"""Opens a Keras model file by its content, without changing it or running code from it."""

import io
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from deepcover_lab import limits
from deepcover_lab.errors import InputError
from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.files import keras2
from deepcover_lab.models.keras.files.audit import (
    LOAD_IT_YOURSELF,
    check_config,
    check_hdf5,
    is_operation,
    load_within_limits,
)
from deepcover_lab.models.keras.files.keras2_layers import SavedBy

_HDF5_START = b"\x89HDF\r\n\x1a\n"
_CANNOT_REBUILD = (
    "holds a model that this Keras cannot rebuild. In the Keras that made it, "
    "give the model an Input layer and standard layers, and save it again"
)
_WEIGHTS_ONLY = (
    "holds only weights, not the model's layers. Build the model with its own code, call "
    "model.load_weights(path), and pass that model or save it with model.save('model.keras')."
)
_SAVED_MODEL = (
    "is a TensorFlow SavedModel or graph, whose layers Keras 3 cannot read. Convert it with Keras 2 "
    "(pip install tensorflow tf_keras): tf_keras.models.load_model(folder).save('model.h5')."
)


def load_file(path: str | os.PathLike) -> keras.Model:
    """The model in a `.keras` or HDF5 file saved by Keras 2.0 or later, built and not compiled."""
    file = limits.local_path(path)
    with limits.reading(file):
        if file.is_dir():
            raise InputError(f"{file} {_about_folder(file)}")
        start = limits.checked_start(file, LOAD_IT_YOURSELF)
        if start.startswith(_HDF5_START):
            return _open_hdf5(file)
        if start.startswith(limits.ZIP_START):
            return _open_zip(file)
    raise InputError(f"{file.name} {_about_other_file(start)}")


def _open_hdf5(path: Path) -> keras.Model:
    with h5py.File(path, "r", locking=False) as file:
        check_hdf5(path, file)
        if "model_config" not in file.attrs:
            if "layer_names" in file.attrs or {"vars", "layers", "model_weights"} & set(file):
                raise InputError(f"{path.name} {_WEIGHTS_ONLY}")
            raise InputError(
                f"{path.name} is an HDF5 file with no Keras model in it. Save one with model.save()."
            )
        if "model_weights" not in file:
            raise InputError(f"{path.name} holds a model's layers but no weights. Save it with model.save().")
        weights = file["model_weights"]
        saved_by = {**weights.attrs, **file.attrs}
        version = keras2.text(saved_by.get("keras_version", "2"))
        if version.startswith(("0.", "1.")):
            raise InputError(f"{path.name} was saved by Keras {version}. Load and save it once in Keras 2.2.")
        config = _checked_config(path, file.attrs["model_config"])
        training = json.loads(file.attrs.get("training_config", "{}"))
        if version.startswith("2"):
            origin = SavedBy(version, keras2.text(saved_by.get("backend", "tensorflow")))
            return _load(path, lambda: keras2.from_hdf5(config, weights, origin), training)
        text = keras2.text(file.attrs["model_config"])
    return _load_with_keras(path, training, partial(_read_hdf5, text))


def _read_hdf5(config: str, path: Path, copy: Path) -> keras.Model:
    """Keras 3 writes operations such as `x - 1` and `x[..., 0]` to HDF5, but needs help to read them back."""

    def maker(make: Callable[[Any], Any]) -> type:
        return type("Maker", (), {"from_config": staticmethod(lambda config: make(config))})

    def operation_or_layer(name: str, operation: Any, config: dict[str, Any]) -> Any:
        return (operation if is_operation(name, config) else getattr(keras.layers, name)).from_config(config)

    classes = {
        name: maker(partial(operation_or_layer, name, kind)) for name, kind in private.operations().items()
    }
    if path.suffix != ".h5" or '"__ellipsis__"' in config:
        with h5py.File(path := shutil.copyfile(path, copy.with_suffix(".h5")), "r+") as file:
            file.attrs["model_config"] = config.replace(
                '"__ellipsis__"', '"Ellipsis", "registered_name": "Ellipsis"'
            )
    classes["Ellipsis"] = maker(lambda _: ...)
    with keras.saving.custom_object_scope(classes):
        return keras.saving.load_model(path, compile=False, safe_mode=True)


def _read_zip(path: Path, copy: Path) -> keras.Model:
    named = path if path.suffix == ".keras" else shutil.copyfile(path, copy.with_suffix(".keras"))
    return keras.saving.load_model(named, compile=False, safe_mode=True)


def _open_zip(path: Path) -> keras.Model:
    with zipfile.ZipFile(path) as archive:
        limits.check_archive(path, archive, LOAD_IT_YOURSELF)
        names = archive.namelist()
        if not {"config.json", "metadata.json", "model.weights.h5"} <= set(names):
            raise InputError(f"{path.name} {_about_other_zip(names)}")
        configs = (archive.getinfo(name) for name in names if ".json" in name)
        if any(config.file_size > limits.MAX_CONFIG_BYTES for config in configs):
            limit = limits.MAX_CONFIG_BYTES // 2**20
            raise InputError(
                f"The config in {path.name} is over the limit of {limit} MiB. {LOAD_IT_YOURSELF}"
            )
        config = _checked_config(path, archive.read("config.json"))
        version = json.loads(archive.read("metadata.json"))["keras_version"]
        training = config.get("compile_config") or {}
        with io.BytesIO(archive.read("model.weights.h5")) as content, h5py.File(content, "r") as weights:
            check_hdf5(path, weights)
            if version.startswith("2"):
                return _load(path, lambda: keras2.from_archive(config, weights, SavedBy(version)), training)
    return _load_with_keras(path, training, _read_zip)


def _checked_config(path: Path, text: str | bytes) -> dict[str, Any]:
    config = json.loads(text)
    check_config(path, config)
    return config


def _load_with_keras(
    path: Path, training: dict[str, Any], read: Callable[[Path, Path], keras.Model]
) -> keras.Model:
    """`read` also gets a place for a copy, since Keras picks its reader by the name's ending."""
    with tempfile.TemporaryDirectory() as folder:
        return _load(path, partial(read, path.absolute(), Path(folder, "model")), training)


def _load(path: Path, load: Callable[[], keras.Model], training: dict[str, Any]) -> keras.Model:
    with limits.reading(path, _CANNOT_REBUILD):
        model = load_within_limits(path, load)
    if not getattr(model, "inputs", None):
        raise InputError(
            f"{path.name} was saved before it was built. Start it with keras.Input(shape), and train it."
        )
    model.loss = training.get("loss")  # as plain data: its name tells a classifier from a regressor
    return model


def _about_folder(folder: Path) -> str:
    if any(folder.glob("saved_model.pb*")):
        return _SAVED_MODEL
    if (folder / "config.json").exists() and (folder / "model.weights.h5").exists():
        return "is an unzipped Keras model. Zip it: keras.saving.load_model(folder).save('model.keras')."
    return "is a folder. Give the path of a .keras, .h5 or .onnx file."


def _about_other_zip(names: list[str]) -> str:
    if any(name.endswith("saved_model.pb") for name in names):
        return _SAVED_MODEL
    if any(name.endswith(".npy") for name in names):
        return "holds NumPy arrays, not a model. Give the model first and the data second."
    return "is a zip archive but not a Keras model. Unpack it, and give the .keras or .h5 file inside."


def _about_other_file(start: bytes) -> str:
    if start[:1] == b"\x80":
        return f"is a Python pickle, which is never opened because it can run code. {LOAD_IT_YOURSELF}"
    if start[:3] == b"\x08\x01\x12":  # the first protobuf field is a version, in a SavedModel always 1
        return _SAVED_MODEL
    if start[4:8] == b"TFL3":
        return "is a TensorFlow Lite file. Give the .keras or .h5 file that it was converted from."
    if start[8:10] == b'{"':
        return f"is a safetensors file, which {_WEIGHTS_ONLY}"
    if start.lstrip().startswith(b"{") and b"class_name" in start:
        return (
            "holds a model's layers but no weights. In the Keras that made it, call model_from_json, "
            "then load_weights, then model.save('model.h5')."
        )
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "is a web page, not a model. Download the raw file instead of the page that shows it."
    return "is not a Keras model file. Give a .keras or .h5 file written by model.save(), or an .onnx file."
