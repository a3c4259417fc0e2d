"""Which steps apply an activation, and so make a layer."""

from typing import Any

import numpy as np

from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.program import Program, Ref, Step, is_activated, is_built_in, to_numpy

NOT_ELEMENTWISE = ("softmax", "log_softmax", "sparsemax", "glu")
_FUSED = tuple(
    kind
    for name, kind in vars(keras.layers).items()
    if name in ("Dense", "EinsumDense") or ("Conv" in name and "LSTM" not in name)
)
_LAYERS = {"ReLU": "relu", "LeakyReLU": "leaky_relu", "PReLU": "prelu", "ELU": "elu", "Softmax": "softmax"}
_OPERATIONS = {  # such as keras.ops.relu(x), called on a symbolic tensor
    name.title().replace("_", ""): name for name in vars(keras.activations) if name[0] != "_"
} | {"ReLU": "relu"}


def is_fused(layer: Any) -> bool:
    """Is it a linear layer with an activation of its own?"""
    return type(layer) in _FUSED and is_activated(layer)


def function_name(function: Any) -> str:
    name = getattr(function, "__name__", None) or _built_in_name(function)
    return name if name and name.isidentifier() else "custom"


def activation_of(step: Step) -> str | None:
    if len(step.inputs) != 1:
        return None
    if step.kind == "Maximum" and any(isinstance(part, int | float) and part == 0 for part in step.args):
        return "relu"
    return _built_in_name(step.op)


def _built_in_name(op: Any) -> str | None:
    kind = type(op).__name__
    if not is_built_in(op):
        return None
    if kind == "Activation":
        return function_name(op.activation) if is_activated(op) else None
    return (_LAYERS if isinstance(op, keras.Layer) else _OPERATIONS).get(kind)


def acts_as_one(step: Step, program: Program) -> bool:
    """Does this code of the user's bend each weighted sum by itself, as an activation does?"""
    if len(step.inputs) != 1 or not _is_weighted_sum(step.inputs[0], program):
        return False
    shape = (1, *program.specs[step.inputs[0]].shape[1:])
    x, other = np.random.default_rng(0).normal(0, 4, (2, *shape)).astype(np.float32)
    is_kept = np.arange(x.size).reshape(shape) % 2 == 0
    probes = x, np.where(is_kept, x, other), -x, 2 * x, 0 * x
    try:
        with keras.StatelessScope():
            outputs = [to_numpy(step({step.inputs[0]: keras.ops.convert_to_tensor(p)})) for p in probes]
        y, beside_others, opposite, doubled, zero = np.stack(outputs).astype(float)
    except Exception:  # the user's code may raise anything
        return False
    if y.shape != shape or not np.allclose(y[is_kept], beside_others[is_kept], 1e-5, 1e-6):
        return False
    near = 1e-4 * np.abs(y).max()
    is_linear = np.allclose([zero - opposite, (doubled - zero) / 2], y - zero, 0, near)
    is_a_size = np.allclose(opposite, y, 0, near)  # as in a distance, which ignores the sign
    return bool(np.isfinite(y).all()) and not (is_linear or is_a_size)


def is_plain_chain(steps: list[Step], start: Ref) -> bool:
    """Is this one known activation, with steps before and after it that nothing bypasses?"""
    feeding = [start.number, *(step.outputs[0] for step in steps)]
    is_chain = all(step.inputs == (tensor,) for step, tensor in zip(steps, feeding))
    return is_chain and sum(bool(step.activation) for step in steps) == 1


def _is_weighted_sum(tensor: int, program: Program) -> bool:
    """Has a kernel been applied since the last activation?"""
    reached = {tensor}
    for step in reversed(program.steps):
        if reached.intersection(step.outputs) and not step.activation:
            if any(len(variable.shape) > 1 for variable in step.variables):
                return True
            reached.update(step.inputs)
    return False
