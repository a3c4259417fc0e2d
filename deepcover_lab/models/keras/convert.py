"""Turns a Keras model's steps into the NumPy network. A step with no piecewise-linear form stays opaque."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras import linear, windows
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.program import CASTS, Program, Ref, Step, is_built_in
from deepcover_lab.models.keras.windows import Weights
from deepcover_lab.network.arrays import Shape
from deepcover_lab.network.building import copying, numbered
from deepcover_lab.network.graph import Layer, Network, Node
from deepcover_lab.network.ops import Activation, Curve, Dense, Linear, Lookup, Op, Opaque, ValueByValue

_IDLE_AT_INFERENCE = ("Dropout", "Gaussian", "Random", "RandAugment", "AugMix", "CutMix", "MixUp", "Activity")
_MOVING_LAYERS = (
    "ZeroPadding", "Cropping", "Permute", "Concatenate", "RepeatVector", "Flatten", "UpSampling",
)  # fmt: skip
_MOVING_OPERATIONS = [
    "GetItem", "Take", "Transpose", "Swapaxes", "Moveaxis", "Concatenate", "Stack", "Unstack", "Split",
    "Pad", "Flip", "Roll", "Tile", "Repeat", "BroadcastTo", "ExtractPatches",
]  # fmt: skip
_VALUE_BY_VALUE = [
    "Add", "Subtract", "Average", "Negative", "Multiply", "Divide", "TrueDivide", "Maximum", "Minimum",
    "Abs", "Absolute", "Clip", "Exp", "Log", "Log1p", "Power", "Square", "Sqrt", "Rsqrt", "Sin", "Cos",
    "Erf", "Round", "Cast",
]  # fmt: skip
_STANDARDISING = (
    "LayerNormalization", "RMSNormalization", "UnitNormalization", "GroupNormalization", "Softmax",
)  # fmt: skip
_LONGEST_SQUARED = 4096  # an axis for which a square matrix is still small


def convert(program: Program, weights: Weights) -> tuple[Network, dict[int, int]]:
    """Also gives the network's number for each of the program's tensors."""
    nodes: dict[int, Node] = {}
    layers: dict[str, Layer] = {}
    tensor_of = {0: 0}
    if program.inputs > 1:
        ends = np.cumsum([program.size(tensor) for tensor in range(program.inputs)])
        for tensor, part in enumerate(np.split(np.arange(ends[-1]), ends[:-1])):
            nodes[tensor + 1] = Node(f"input {tensor}", Linear((copying(part, ends[-1]),)), (0,))
            tensor_of[tensor] = tensor + 1
    unweighted = {0, *nodes}  # these only pick out, shift or scale the inputs
    channels_first = False
    for step in program.steps:
        inputs = tuple(tensor_of[tensor] for tensor in step.inputs)
        channels_first = getattr(step.op, "data_format", None) == "channels_first" or channels_first
        for output in step.outputs:
            feeding = inputs
            lookup = _lookup(step, program, weights) if inputs[0] in unweighted else []
            for op in lookup or _ops(step, program, output, weights):
                nodes[len(nodes) + 1] = Node(step.name, op, feeding)
                if type(op) is Linear and unweighted.issuperset(feeding):
                    unweighted.add(len(nodes))
                feeding = (len(nodes),)
            tensor_of[output] = feeding[0]
            if step.activation:
                shape = program.shape(output)
                u, v, maps_first = inputs[0], len(nodes), channels_first and len(shape) > 1
                layers[step.name] = Layer(step.name, shape, step.activation, u, v, maps_first)
    return Network(nodes, layers), tensor_of


def _lookup(step: Step, program: Program, weights: Weights) -> list[Op]:
    if not is_built_in(step.op) or getattr(step.op, "quantization_mode", None):
        return []
    if step.kind == "Embedding":
        return [Lookup(weights(step.op.embeddings))]
    if step.kind == "CategoryEncoding" and len(step.inputs) == 1:
        tokens = step.op.num_tokens
        is_one_hot = program.size(step.outputs[0]) == program.size(step.inputs[0]) * tokens
        if is_one_hot and tokens <= _LONGEST_SQUARED:
            return [Lookup(np.eye(tokens, dtype=np.float32))]
    return []


def _activation(step: Step, shape: Shape, weights: Weights) -> Op:
    op = step.op.activation if step.kind == "Activation" else step.op
    if not is_built_in(op) or step.kind == "Lambda" or getattr(op, "threshold", None):
        return Curve()
    match step.activation:
        case "relu":
            leak, cap = getattr(op, "negative_slope", 0), getattr(op, "max_value", None)
            return Activation(float(leak), math.inf if cap is None else float(cap))
        case "relu6":
            return Activation(cap=6.0)
        case "leaky_relu":
            return Activation(float(getattr(op, "negative_slope", 0.2)))
        case "prelu" if not op.built:
            raise InputError(f"The PReLU in {step.name!r} has no weights yet. Call the model once first.")
        case "prelu":
            return Activation(np.broadcast_to(weights(op.alpha), shape).ravel())
    return Curve()


def _ops(step: Step, program: Program, output: int, weights: Weights) -> list[Op]:
    shapes = [tuple(program.specs[tensor].shape) for tensor in step.inputs]
    shape, op = tuple(program.specs[output].shape), step.op
    if step.activation:
        return [_activation(step, shape, weights)]
    keeps_order = step.keeps_values and getattr(op, "data_format", None) != "channels_first"
    if keeps_order or _casts_ids(step, program):
        return []
    ops = None
    if is_built_in(op) and not getattr(op, "quantization_mode", None):
        convert_kind = _layer if isinstance(op, keras.Layer) else _operation
        ops = convert_kind(step, shapes, shape, step.outputs.index(output), weights)
    if ops is None:
        return [Opaque(tuple(map(math.prod, shapes)), math.prod(shape))]
    heeds_mask = step.kind in ("GlobalAveragePooling1D", *_VALUE_BY_VALUE) and isinstance(op, keras.Layer)
    if heeds_mask and program.masks.keys() & step.inputs:
        return [ValueByValue(part.matrices) for part in ops if isinstance(part, Linear)]
    return ops


def _casts_ids(step: Step, program: Program) -> bool:
    """Is it a cast that changes nothing, since its values are whole or are only ever looked up?"""

    def is_looked_up(tensor: int) -> bool:
        return all(looks_up(reader) for reader in program.steps if tensor in reader.inputs)

    def looks_up(reader: Step) -> bool:
        if reader.kind in ("Embedding", "CategoryEncoding", "NotEqual"):
            return True
        only_reshapes = reader.keeps_values and reader.kind not in CASTS
        passes_on = only_reshapes or reader.kind in ("Add", *_MOVING_OPERATIONS)
        return passes_on and all(map(is_looked_up, reader.outputs))

    if step.kind not in CASTS or not keras.backend.is_int_dtype(step.op.dtype):
        return False
    return program.is_whole(step.inputs[0]) or is_looked_up(step.outputs[0])


def _layer(step: Step, shapes: list[Shape], shape: Shape, output: int, weights: Weights) -> list[Op] | None:
    layer, kind, source = step.op, step.kind, shapes[0]
    if any(part in kind for part in _IDLE_AT_INFERENCE) and shape == source:
        return []
    if kind.startswith(_MOVING_LAYERS) and getattr(layer, "interpolation", "nearest") == "nearest":
        return [linear.moves(step, shapes, output)]
    if kind in _VALUE_BY_VALUE:
        return linear.arithmetic(step, shapes, shape) or None
    if len(shapes) > 1:
        return None
    if kind == "UpSampling2D" and layer.data_format == "channels_last" and max(shape) <= _LONGEST_SQUARED:
        return [windows.repeated(linear.interpolation(layer, source), source[0])]
    if kind in _STANDARDISING:
        return [linear.standardising(layer, shape, weights)]
    if kind == "Dense":
        return [Dense(weights(layer.kernel), windows.bias(layer, shape[-1], weights), math.prod(shape[:-1]))]
    if kind in ("BatchNormalization", "Rescaling", "Normalization"):
        return [linear.affine(*linear.scale_and_shift(layer, shape, weights), shape)]
    if "Pooling" in kind and "Adaptive" not in kind:
        return _on_maps(layer, source, shape, lambda maps, _: [windows.pooling(layer, maps)])
    if kind[:-2] in ("Conv", "DepthwiseConv", "SeparableConv"):
        return _on_maps(layer, source, shape, lambda maps, _: windows.convolution(layer, maps, weights))
    if kind in ("Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose") and _is_adjoint(layer):
        return _on_maps(layer, source, shape, lambda _, maps: windows.transposed(layer, maps, weights))
    return None


def _operation(
    step: Step, shapes: list[Shape], shape: Shape, output: int, weights: Weights
) -> list[Op] | None:
    kind, second = step.kind, step.args[1] if len(step.args) == 2 else None
    is_indexed = kind in ("GetItem", "Take", "Repeat") and (len(shapes) > 1 or isinstance(second, Ref))
    if kind in _MOVING_OPERATIONS and not is_indexed:
        return [linear.moves(step, shapes, output)]
    if kind in _VALUE_BY_VALUE and kind != "Average":
        return linear.arithmetic(step, shapes, shape)
    if kind in ("Sum", "Mean"):
        return [linear.reduction(step.op, shapes[0])]
    if kind == "Softmax":
        return [linear.standardising(step.op, shape, weights)]
    if kind in ("Matmul", "Dot") and len(getattr(second, "shape", ())) == 2:
        return [Dense(weights(second), np.zeros(shape[-1], np.float32), math.prod(shape[:-1]))]
    return None


def _is_adjoint(layer: Any) -> bool:
    """Is this transposed convolution exactly the transpose of a plain one, with the same padding?"""
    fills_strides = all(size >= stride for size, stride in zip(layer.kernel_size, layer.strides))
    return fills_strides and layer.output_padding is None and max(layer.dilation_rate) == 1


def _on_maps(layer: Any, source: Shape, target: Shape, build: Callable[[Shape, Shape], list[Op]]) -> list[Op]:
    """`build` gets the shapes of one frame, with their channels last."""
    frames, source, target = source[0], source[1:], target[1:]
    if layer.data_format != "channels_first":
        ops = build(source, target)
    else:
        into, out = np.moveaxis(numbered(source), 0, -1), numbered((*target[1:], target[0]))
        before, after = (Linear((copying(order, order.size),)) for order in (into, np.moveaxis(out, -1, 0)))
        ops = [before, *build(into.shape, out.shape), after]
    return [windows.repeated(op, frames) for op in ops]
