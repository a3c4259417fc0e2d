"""Which of a graph's constants are its weights, and what each is for."""

from collections.abc import Sequence

import numpy as np

from deepcover_lab.models.model import WeightRole
from deepcover_lab.models.onnx import operators
from deepcover_lab.models.onnx.activations import Neurons
from deepcover_lab.models.onnx.graph import Graph, Step, before

_HAVE_WEIGHTS = {*operators.WITH_KERNELS, *operators.STANDARDISERS, "BatchNormalization", "PRelu", "Gather"}
_MASK = 1e4  # a constant this large hides positions from attention


def roles(graph: Graph, layers: Sequence[Neurons]) -> dict[str, WeightRole]:
    """Numbers that are added or multiplied count once a kernel has been applied: before, they scale the input."""
    found: dict[str, WeightRole] = {}
    for layer in layers:
        for step in before(graph.steps, [layer.u]):
            for place, name in enumerate(step.inputs):
                values = graph.constants.get(name)
                if values is None or values.dtype.kind != "f" or not values.ndim or name in found:
                    continue
                is_learnt = step.kind in ("Add", "Mul") and found and np.abs(values).max(initial=0) < _MASK
                if step.kind in operators.WITH_KERNELS and place < 2:
                    found[name] = WeightRole(layer.name, _output_axis(step, place, values.ndim), True)
                elif step.kind in _HAVE_WEIGHTS or is_learnt:
                    is_vector = values.size == max(values.shape) and step.kind != "PRelu"
                    axis = int(np.argmax(values.shape)) if is_vector else None
                    found[name] = WeightRole(layer.name, axis, False)
    return found


def _output_axis(step: Step, place: int, rank: int) -> int | None:
    if step.kind == "Conv":
        return 0
    if step.kind == "ConvTranspose":
        return 1 if step.get("group", 1) == 1 else None
    if step.kind == "Einsum" or rank < 2:
        return None
    return rank - 2 + (place ^ step.get("transB" if place else "transA", 0))
