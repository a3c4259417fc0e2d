"""Every use of a private name of Keras. It has no public way for these, so its version is bounded."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from deepcover_lab.models.keras.backend import keras

_masking = importlib.import_module("keras.src.backend.common.masking")


def calls_in_order(model: Any) -> list[Any]:
    """A functional model's nodes, each after those that feed it."""
    nodes = (node for _, level in sorted(model._nodes_by_depth.items(), reverse=True) for node in level)
    return [node for node in nodes if node.operation and not node.is_input]


def call_behind(tensor: Any) -> Any:
    """The node that made a symbolic tensor."""
    history = tensor._keras_history
    return history.operation._inbound_nodes[history.node_index]


@contextlib.contextmanager
def calls_forgotten(layers: list[Any]) -> Iterator[None]:
    """Symbolic calls made in here leave no node on these layers."""
    lists = [nodes for layer in layers for nodes in (layer._inbound_nodes, layer._outbound_nodes)]
    counts = [len(nodes) for nodes in lists]
    try:
        yield
    finally:
        for nodes, count in zip(lists, counts):
            while len(nodes) > count:
                nodes.pop()


def all_layers(layer: Any) -> list[Any]:
    """Itself first, then those inside it, in wrappers and cells too."""
    return layer._flatten_layers()


def structures(model: Any) -> tuple[Any, Any]:
    """A built graph's inputs and outputs, nested as they were given."""
    graph = model._functional if isinstance(model, keras.Sequential) else model
    return graph._inputs_struct, graph._outputs_struct


def maker_of(tensor: Any) -> Any:
    return tensor._keras_history.operation if hasattr(tensor, "_keras_history") else None


def takes_training(op: Any) -> bool:
    return getattr(op, "_call_has_training_arg", False)


def mask_of(tensor: Any) -> Any:
    return _masking.get_keras_mask(tensor)


def set_mask(tensor: Any, mask: Any) -> None:
    _masking.set_keras_mask(tensor, mask)


def in_float32(twin: Any) -> None:
    """The public setter would also reach the layers that a twin shares with the user's."""
    vars(twin)["_dtype_policy"] = keras.DTypePolicy("float32")


def operations() -> dict[str, type]:
    """The classes behind `keras.ops`, and behind operators on symbolic tensors."""
    modules = [
        "ops.core", "ops.image", "ops.linalg", "ops.math", "ops.nn", "ops.numpy", "activations.activations",
    ]  # fmt: skip
    names = (vars(importlib.import_module(f"keras.src.{module}")).items() for module in modules)
    return {
        name: kind
        for items in names
        for name, kind in items
        if isinstance(kind, type) and keras.Operation in kind.__mro__[1:]
    }


def start_from(variable: Any, value: Any) -> None:
    """Spares a weight its random start, which JAX takes 0.3 s to compile."""
    variable._initializer = lambda *_, **__: value


def attributes(value: Any) -> dict[str, Any]:
    """On PyTorch, a layer keeps the layers inside it apart from its other attributes."""
    own = getattr(value, "__dict__", {})
    return {**own, **own.get("_modules", {})}
