"""What a Keras model says of itself from outside: its input, its outputs and its loss."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError, Option
from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.steps import is_graph

STATEFUL = (
    "is stateful, so its values depend on the inputs that came before. "
    "Build the model with stateful=False and load the same weights."
)


def declared_shape(model: Any) -> tuple[int | None, ...]:
    """The shape of one input, for a model that this product can take apart."""
    if not isinstance(model, keras.Model):
        raise InputError(f"The model must be a Keras model or the path of one, not a {type(model).__name__}.")
    if not is_graph(model):
        raise InputError(
            "This model is subclassed, so its layers cannot be traced. Rebuild it around the same layers: "
            "`x = keras.Input(shape); model = keras.Model(x, model.call(x))`."
        )
    if not getattr(model, "inputs", None):
        raise InputError("The model has no input shape yet. Start it with `keras.Input(shape)`, or build it.")
    if len(model.inputs) > 1:
        raise InputError(
            f"The model has {len(model.inputs)} inputs, and only one can be tested. Wrap it in a model with a "
            "single input that is split, or that holds the other inputs constant."
        )
    for layer in private.all_layers(model):
        if getattr(layer, "stateful", False):
            raise InputError(f"{layer.name!r} {STATEFUL}")
    return tuple(model.inputs[0].shape[1:])


def output_names(model: Any) -> list[str]:
    """The keys of a dict of outputs, in Keras's order; or else the names of the layers that give them."""
    if (outputs := private.keyed_outputs(model)) and len(outputs) == len(model.outputs):
        keys = {id(tensor): key for key, value in outputs.items() for tensor in keras.tree.flatten(value)}
        return [keys[id(tensor)] for tensor in model.outputs]
    return [private.maker_of(tensor).name for tensor in model.outputs]


def chosen_output(model: Any, output: str | int | None) -> int | None:
    """The number of the output to test; None where there is no choice."""
    names = output_names(model)
    if output is None and len(names) == 1:
        return None
    if isinstance(output, str) and names.count(output) == 1:
        return names.index(output)
    if isinstance(output, int) and 0 <= output < len(names):
        return output
    example = names[0] if len(set(names)) == len(names) else 0
    raise InputError(
        f"The model's outputs are {names}. Name the one to test, such as ", Option("output", example), "."
    )


def for_output(model: Any, output: int | None, given: Any) -> Any:
    """Labels or losses come by output, in a dict or a list, as `fit` and `compile` take them."""
    names = output_names(model)
    if isinstance(given, Mapping) and names[output or 0] in given:
        return given[names[output or 0]]
    is_by_output = isinstance(given, list | tuple) and len(given) == len(names) > 1
    if is_by_output and not isinstance(given[0], int | float | np.number):
        return given[output or 0]
    return given


def loss_name(model: Any, output: int | None) -> str:
    """In lower case without underscores, such as "binarycrossentropy"; empty if there is none."""
    loss = for_output(model, output, getattr(model, "loss", None))
    if isinstance(loss, Mapping):  # as a file holds it
        loss = loss.get("config") if loss.get("class_name") == "function" else loss.get("class_name")
    name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    return "" if loss is None else name.lower().replace("_", "")
