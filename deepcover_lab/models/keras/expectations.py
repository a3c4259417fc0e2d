"""What a model's steps reveal: of the inputs that it was made for, of its weights, and of what it hides."""

import math
from typing import Any

import numpy as np

from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.program import CASTS, Program, Ref, Step, to_numpy
from deepcover_lab.models.model import Expectations, WeightRole
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Network
from deepcover_lab.network.ops import Linear

_READS_IDS = (
    "Embedding", "CategoryEncoding", "IntegerLookup", "Hashing", "HashedCrossing", "OneHot", "MultiHot",
)  # fmt: skip
_SCALERS = ("Rescaling", "Normalization", "BatchNormalization", "Multiply", "Divide", "TrueDivide")


def id_mask(program: Program, network: Network, tensor_of: dict[int, int]) -> Array:
    """Which values of the joined inputs are read as ids, perhaps after being sliced off or shifted."""

    def sources(tensor: int, read: Array) -> Array:
        if not tensor:
            return read
        _, op, inputs = network.nodes[tensor]
        if type(op) is not Linear:
            parts = [sources(t, np.ones(whole[t], bool)) for t in inputs if t in whole and tensor in whole]
            return np.any([nothing, *parts], axis=0)
        return np.any([sources(t, read @ abs(matrix) > 0) for t, matrix in zip(inputs, op.matrices)], axis=0)

    whole = {tensor_of[t]: program.size(t) for t in tensor_of if program.is_whole(t)}
    nothing = np.zeros(sum(map(program.size, range(program.inputs))), bool)
    read = [tensor for step in program.steps for tensor in _ids_of(step, program)]
    return np.any([nothing, *(sources(tensor_of[t], np.ones(program.size(t), bool)) for t in read)], axis=0)


def _ids_of(step: Step, program: Program) -> list[int]:
    if step.kind in _READS_IDS or (step.kind == "Take" and not isinstance(step.args[0], Ref)):
        return list(step.inputs)
    inside = private.all_layers(step.op) if step.hides_neurons else []
    if any(type(layer).__name__ in _READS_IDS for layer in inside):
        return [tensor for tensor in step.inputs if keras.backend.is_int_dtype(program.specs[tensor].dtype)]
    return []


def expectations(program: Program, tensor: int, reads_ids: bool) -> Expectations:
    if not (steps := program.after([tensor])):
        return Expectations()
    first = next((s for s in steps if not s.keeps_values and s.kind not in (*CASTS, "NotEqual")), steps[0])
    telling = next(step for step in steps if _scales(step) or step.activation or step.variables)
    moments = None
    if first.kind == "Normalization" and first.inputs == (tensor,) and not first.op.invert:
        moments = to_numpy(first.op.mean).ravel(), to_numpy(first.op.variance).ravel()
    vocabulary = first.op.input_dim if first.kind == "Embedding" else None
    return Expectations(first.name, _scales(telling), reads_ids, vocabulary, moments)


def _scales(step: Step) -> bool:
    shifts = step.kind in ("Add", "Subtract") and len(step.inputs) == 1 and not step.variables
    return shifts or step.kind in _SCALERS


def opaque_layers(program: Program, weights: list[Any]) -> dict[str, float]:
    def count(variables: list[Any]) -> int:
        return sum(math.prod(variable.shape) for variable in variables)

    return {s.name: count(s.op.weights) / max(count(weights), 1) for s in program.steps if s.hides_neurons}


def weight_roles(program: Program) -> dict[str, tuple[Any, WeightRole]]:
    """Each variable that a run reads, by a path of its own. Normalization has no use for its own once built."""
    roles: dict[str, tuple[Any, WeightRole]] = {}
    fed: dict[int, str] = {}  # for each tensor, the first layer that it reaches
    for step in reversed(program.steps):
        layer = step.name if step.activation else next(fed[t] for t in step.outputs if t in fed)
        fed |= dict.fromkeys(step.inputs, layer)
    seen = set()
    for step in program.steps:
        for variable in step.variables if step.kind != "Normalization" else ():
            if id(variable) in seen or not keras.backend.is_float_dtype(variable.dtype):
                continue
            seen.add(id(variable))
            path = f"{step.name}/{variable.name}"
            while path in roles:
                path += "'"
            layer = step.name if step is program.steps[-1] else next(fed[t] for t in step.outputs if t in fed)
            roles[path] = variable, _role(step, variable, layer, program)
    return roles


def _role(step: Step, variable: Any, layer: str, program: Program) -> WeightRole:
    rank = len(variable.shape)
    is_plain = step.kind in ("Dense", "Matmul", "BatchNormalization") or step.kind.startswith("Conv")
    is_plain = is_plain and not step.hides_neurons
    axis = rank - 2 if "Transpose" in step.kind and rank > 1 else rank - 1
    has_axis = is_plain and program.size(step.outputs[0]) == program.size(program.layers[layer].inputs[0])
    return WeightRole(layer, axis if has_axis else None, is_plain and rank > 1)
