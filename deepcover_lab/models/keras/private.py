"""Every use of a private name of Keras. It has no public way for these, so its version is bounded."""

from collections.abc import Mapping
from typing import Any


def calls_in_order(model: Any) -> list[Any]:
    """A functional model's nodes, each after those that feed it."""
    nodes = (node for _, level in sorted(model._nodes_by_depth.items(), reverse=True) for node in level)
    return [node for node in nodes if node.operation and not node.is_input]


def all_layers(layer: Any) -> list[Any]:
    """With those inside wrappers and cells."""
    return layer._flatten_layers()


def keyed_outputs(model: Any) -> Mapping[str, Any] | None:
    outputs = getattr(model, "_outputs_struct", None)
    return outputs if isinstance(outputs, Mapping) else None


def maker_of(tensor: Any) -> Any:
    return tensor._keras_history.operation


def takes_training(op: Any) -> bool:
    return getattr(op, "_call_has_training_arg", False)


def start_from(variable: Any, value: Any) -> None:
    """Spares a weight its random start, which JAX takes 0.3 s to compile."""
    variable._initializer = lambda *_, **__: value
