"""Refuses model files that would run code, read other files or exhaust memory, before they can."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py

from deepcover_lab import limits
from deepcover_lab.errors import InputError
from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.files.keras2_layers import OLD_ACTIVATIONS
from deepcover_lab.models.keras.files.keras2_operations import OPERATION_LAYERS, OPERATIONS
from deepcover_lab.models.keras.interface import STATEFUL

MODEL_CLASSES = ("Sequential", "Functional", "Model")
LOAD_IT_YOURSELF = "If you trust the file, load it yourself and pass the model object."

_WRAPPERS_OF_CODE = {"TorchModuleWrapper", "JaxLayer", "FlaxLayer", "TFSMLayer"}
_TENSORFLOW_OPERATIONS = {*OPERATION_LAYERS, "TensorFlowOpLayer"}
_KERAS_OPERATIONS = set(private.operations())
_KNOWN_ACTIVATIONS = {*OLD_ACTIVATIONS, *dir(keras.activations)}
_KNOWN_LAYERS = {
    *MODEL_CLASSES,
    "ThresholdedReLU",
    *(name for name in dir(keras.layers) if name[0].isupper()),
}


def check_hdf5(path: Path, file: h5py.File) -> None:
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    outside = InputError(
        f"{path.name} takes weights through a link or from another file, which is never followed. "
        "Save the model again with model.save()."
    )
    if not all(isinstance(link, h5py.HardLink) for link in links.values()):
        raise outside
    datasets = [item for item in map(file.get, links) if isinstance(item, h5py.Dataset)]
    if any(dataset.external or dataset.is_virtual for dataset in datasets):
        raise outside
    size = sum(math.prod(dataset.shape or ()) * dataset.dtype.itemsize for dataset in datasets)
    limits.check_unpacked(path, size, LOAD_IT_YOURSELF)


def load_within_limits(path: Path, load: Callable[[], keras.Model]) -> keras.Model:
    """Allocates the weights only once they are counted: a few bytes of config can declare layers of any size."""

    def run() -> keras.Model:
        with _Deferred(path) as scope:
            scope.count((model := load()).weights)
            scope.initialize_variables = True
        for variable, value in scope.loaded.values():
            variable.assign(value)
        return model

    # Keras notes unallocated weights per thread, and would allocate them at its next chance.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run).result()


class _Deferred(keras.StatelessScope):
    """Here a weight takes memory only if it is loaded or read, as Normalization does while it is built."""

    def __init__(self, path: Path) -> None:
        super().__init__(initialize_variables=False)
        self.loaded: dict[int, tuple[keras.Variable, Any]] = {}  # the last value of each
        self._path = path
        self._values: dict[int, int] = {}

    def add_update(self, update: tuple[keras.Variable, Any]) -> None:
        private.start_from(*update)
        self.loaded[id(update[0])] = update
        super().add_update(update)

    def count(self, variables: list[keras.Variable]) -> None:
        self._values |= {id(variable): math.prod(variable.shape) for variable in variables}
        limits.check_unpacked(self._path, 4 * sum(self._values.values()), LOAD_IT_YOURSELF)

    def get_current_value(self, variable: keras.Variable) -> Any:
        self.count([variable])
        return super().get_current_value(variable)


def check_config(path: Path, config: dict[str, Any]) -> None:
    if config["class_name"] not in MODEL_CLASSES or "layers" not in _settings(config):
        raise InputError(
            f"{path.name} holds a subclassed model ({config['class_name']}), whose layers are wired in "
            "Python code that the file lacks. Load it yourself, with its class defined, and pass the model object."
        )
    if problem := _problem(config):
        raise InputError(f"{path.name} {problem}")


def _settings(item: dict[str, Any]) -> dict[str, Any]:
    settings = item.get("config")
    if isinstance(settings, list):
        return {"layers": settings}
    return settings if isinstance(settings, dict) else {}


def _problem(item: Any, role: str = "") -> str | None:
    """What stands against loading this part of a config, which is found under the key `role`."""
    if isinstance(item, list):
        return next(filter(None, (_problem(part, role) for part in item)), None)
    if isinstance(item, str) and role.endswith("activation") and item not in _KNOWN_ACTIVATIONS:
        return _custom("function", item)
    if not isinstance(item, dict) or role == "compile_config":
        return None
    if isinstance(item.get("vocabulary"), str):
        return f"reads its vocabulary from another file, which is never followed. {LOAD_IT_YOURSELF}"
    if item.get("stateful"):
        return f"has a layer, {item.get('name')!r}, that {STATEFUL}"
    if "class_name" in item and (problem := _object_problem(item, is_layer=role in ("layers", "layer"))):
        return problem
    if item.get("class_name") in MODEL_CLASSES:
        item = {**item, "config": _settings(item)}
    return next(filter(None, (_problem(part, key) for key, part in item.items())), None)


def _object_problem(item: dict[str, Any], is_layer: bool) -> str | None:
    kind, module = item["class_name"], item.get("module") or ""
    name = _settings(item).get("name", kind)
    if kind in ("Lambda", "__lambda__"):
        return (
            f"has a Lambda ({name!r}), which is Python code, and code in a file is never run. "
            f"Replace it with a standard layer, such as Rescaling. {LOAD_IT_YOURSELF}"
        )
    if kind in _WRAPPERS_OF_CODE:
        return (
            f"has a {kind} ({name!r}), which wraps code, and code in a file is never run. {LOAD_IT_YOURSELF}"
        )
    if kind in OPERATION_LAYERS and _settings(item).get("function") in OPERATIONS:
        return None
    if kind in _TENSORFLOW_OPERATIONS:
        return (
            f"has a raw TensorFlow operation ({name!r}), which Keras 3 cannot run. "
            "Replace it with a standard layer, such as Rescaling or Add, and save the model again."
        )
    if kind == "function":
        function = str(item.get("config"))
        is_standard = module.partition(".")[0] in ("builtins", "keras") and function in _KNOWN_ACTIVATIONS
        return None if is_standard else _custom("function", function)
    if "module" in item and module.partition(".")[0] not in ("keras", "tf_keras"):
        return _custom("layer" if is_layer else "object", kind)
    if is_layer and kind not in _KNOWN_LAYERS and not is_operation(kind, _settings(item)):
        return _custom("layer", kind)
    return None


def is_operation(kind: str, settings: dict[str, Any]) -> bool:
    """A layer may have an operation's name, as Add has. Only a layer says whether it is trainable."""
    return kind in _KERAS_OPERATIONS and "trainable" not in settings


def _custom(what: str, name: str) -> str:
    return (
        f"uses the custom {what} {name!r}, which is not part of Keras 3. Load the model yourself with "
        f"keras.saving.load_model(path, custom_objects={{{name!r}: ...}}) and pass the model object."
    )
