"""Turns an ONNX graph into the NumPy network."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from deepcover_lab.errors import InputError
from deepcover_lab.models.onnx import operators, windows
from deepcover_lab.models.onnx.activations import Neurons, clip_limits
from deepcover_lab.models.onnx.builder import Builder, View, moved
from deepcover_lab.models.onnx.graph import Graph, Session, Step, before
from deepcover_lab.models.onnx.products import product
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.building import numbered
from deepcover_lab.network.graph import Layer, Network
from deepcover_lab.network.ops import Lookup
from deepcover_lab.network.smooth import LogSoftmax, Softmax, StandardiseRows


def convert(graph: Graph, found: list[Neurons], dtype: Any) -> Network:
    sizes = [graph.size(name) for name in graph.inputs]
    builder, layers = Builder(dtype, {0: sum(sizes)}), {}
    views = {
        name: View(0, numbered(graph.shape(name)) + sum(sizes[:place]))
        for place, name in enumerate(graph.inputs)
    }
    maps_first = _with_channels_first(graph)

    def add_layer(neurons: Neurons) -> None:
        shape = graph.shape(neurons.u)
        builder.name = neurons.name
        v = views[neurons.v] = builder.add(neurons.op, [views[neurons.u]], shape)
        shape = (shape[1:] if shape[:1] == (1,) else shape) or (1,)
        [u], is_first = builder.nodes[v.tensor].inputs, neurons.u in maps_first and len(shape) > 1
        layers[neurons.name] = Layer(neurons.name, shape, neurons.activation, u, v.tensor, is_first)

    hidden = {step: neurons for neurons in found[:-1] for step in neurons.steps}
    for step in before(graph.steps, [found[-1].u]):
        if step not in hidden:
            builder.name = step.name
            operands = [
                views[name] if name in views else graph.constants[name] for name in step.inputs if name
            ]
            for name, view in zip(step.outputs, _convert_step(step, operands, graph, builder)):
                is_sole = view.is_sole and len(graph.readers[name]) == 1 and len(step.outputs) == 1
                views[name] = View(view.tensor, view.places.reshape(graph.shape(name)), is_sole)
        elif step is hidden[step].steps[-1]:
            add_layer(hidden[step])
    add_layer(found[-1])
    return Network(builder.nodes, layers)


def _with_channels_first(graph: Graph) -> set[str]:
    """The tensors that are feature maps, laid out as a convolution gives them."""
    found: set[str] = set()
    for step in graph.steps:
        rank = len(graph.shape(step.name))
        follows = any(name in found and len(graph.shape(name)) == rank for name in step.inputs)
        keeps_layout = follows and step.kind not in ("Transpose", "Reshape", "MatMul")
        if keeps_layout or step.kind in operators.WINDOWS:
            found.update(step.outputs)
    return found


def _convert_step(step: Step, operands: list[Any], graph: Graph, builder: Builder) -> list[View]:
    """A view for each output, with its values in C order whatever its shape."""
    kind, (x, *rest) = step.kind, operands
    is_first_alone = graph.variables(step) == step.inputs[:1]
    views: list[Any] = [None]
    if kind in operators.RESHAPES | operators.COPIES and is_first_alone:
        views = [x]
    elif kind == "Gather" and not isinstance(x, View) and step.get("axis", 0) == 0:
        table = x.astype(builder.dtype).reshape(len(x), -1)
        views = [builder.add(Lookup(table), rest, graph.shape(step.name))]
    elif kind == "Concat" or kind in operators.MOVES:
        views = _moves(step, operands, graph, builder)
    elif kind in operators.VALUE_BY_VALUE:
        views = [_value_by_value(step, operands, graph, builder)]
    elif kind in operators.PRODUCTS:
        views = [product(step, operands, builder)]
    elif is_first_alone:
        views = [_of_one_tensor(step, x, rest, graph, builder)]
    unmade = step.outputs[len(views) :]
    if None in views or any(graph.readers[name] or name == graph.output for name in unmade):
        raise InputError(
            f"The operator {kind} (at {step.name!r}) is not supported in this form. Its weights, shapes and "
            "indices must not depend on the input's values, and only its first output may be used."
        )
    return views


def _moves(step: Step, operands: list[Any], graph: Graph, builder: Builder) -> list[View | None]:
    """Runs the step on its inputs' own numbers, to see where each goes."""
    data = [name for n, name in enumerate(step.inputs) if name and n in operators.MOVES.get(step.kind, [n])]
    given = dict(zip(filter(None, step.inputs), operands))
    views = {name: x for name, x in given.items() if isinstance(x, View)}
    if set(views) - set(data) or step.get("reduction", "none") != "none":
        return [None]
    blank = given | {n: np.zeros(given[n].shape) if n in views else given[n].astype(float) for n in data}
    session = Session(graph.opset, [step], blank, step.outputs)
    fills = session(blank)

    def followed(name: str, x: View) -> list[View]:
        outputs = session(blank | {name: x.places + 1.0})
        places = (np.rint(output - fill).astype(np.int32) - 1 for output, fill in zip(outputs, fills))
        return [View(x.tensor, part, x.is_sole) for part in places]

    sources = [followed(name, x) for name, x in views.items()]
    return [
        parts[0]
        if len(parts) == 1 and (parts[0].places >= 0).all()
        else builder.linear([(part.tensor, builder.matrix(part)) for part in parts], fill, fill.shape)
        for fill, *parts in zip(fills, *sources)
    ]


def _value_by_value(step: Step, operands: list[Any], graph: Graph, builder: Builder) -> View | None:
    kind, x, other = step.kind, operands[0], operands[-1]
    made = graph.samples[step.name].dtype.kind
    match kind:
        case "Add" | "Sum" | "Mean":
            return builder.sum(operands, [1 / len(operands) if kind == "Mean" else 1.0] * len(operands))
        case "Sub":
            return builder.sum(operands, [1.0, -1.0])
        case "Neg":
            return builder.affine(x, -1)
        case "Mul" if not (isinstance(x, View) and isinstance(other, View)):
            return builder.affine(x, other) if isinstance(x, View) else builder.affine(other, x)
        case "Mul":
            return builder.formula("product", operands)
        case "Div" if made == "f" and not isinstance(other, View):
            return builder.affine(x, 1 / other.astype(float))
        case "Div":
            quotient = builder.formula("quotient", operands)
            return quotient if made == "f" else builder.formula("trunc", [quotient])
        case "Pow" if not isinstance(other, View) and other.size == 1:
            return builder.formula("power", [x], other.item())
        case "Max" | "Min":
            return builder.largest(operands, 1 if kind == "Max" else -1)
        case "Abs":
            return builder.largest([x, builder.affine(replace(x, is_sole=False), -1)])
        case "Clip" if graph.variables(step) == step.inputs[:1]:
            for limit, sign in zip(clip_limits(step, graph), (1, -1)):
                x = builder.largest([x, np.array(limit)], sign) if math.isfinite(limit) else x
            return x
        case "Cast" | "CastLike" if isinstance(x, View):
            if made == "b":
                return builder.formula("not_equal", [x, np.zeros(())])
            is_rounded = made != "f" and graph.samples[step.inputs[0]].dtype.kind == "f"
            makes_ids = {reader.kind for reader in graph.readers[step.name]} == {"Gather"}
            return builder.formula("trunc", [x]) if is_rounded and not makes_ids else x
    if kind in operators.POWERS:
        return builder.formula("power", [x], operators.POWERS[kind])
    return builder.formula(operators.FUNCTIONS[kind], operands) if kind in operators.FUNCTIONS else None


def _of_one_tensor(
    step: Step, x: View, constants: list[Array], graph: Graph, builder: Builder
) -> View | None:
    kind, epsilon = step.kind, step.get("epsilon", 1e-5)
    if kind in operators.WINDOWS:
        return windows.sliding(step, x, constants, graph.shape(step.name), builder)
    if kind in operators.RESIZES:
        return windows.resized(step, x, graph, builder)
    if kind == "LRN":
        return windows.local_response(step, x, builder)
    if kind in ("BatchNormalization", "InstanceNormalization"):  # whose constants begin at the channels' axis
        constants = [c.reshape(c.shape + (1,) * (len(x.shape) - 1 - c.ndim)).astype(float) for c in constants]
    if kind == "BatchNormalization":
        scale, shift, mean, variance = constants
        scale = scale / np.sqrt(variance + epsilon)
        return builder.affine(x, scale, shift - mean * scale)
    if kind in operators.RESHAPES:
        return None
    axes = graph.axes(step)
    last = list(range(-len(axes), 0))
    turned = moved(x, np.moveaxis, axes, last)
    rows = moved(turned, np.reshape, (-1, math.prod(x.shape[axis] for axis in axes)))
    if kind in operators.REDUCTIONS:
        return _reduced(kind, rows, builder)
    count, width = rows.shape
    if kind in operators.SOFTMAXES:
        op = (Softmax if kind == "Softmax" else LogSoftmax)(count, width)
        return moved(builder.add(op, [rows], turned.shape), np.moveaxis, last, axes)
    standardise = StandardiseRows(count, width, epsilon, kind != "RMSNormalization")
    return builder.affine(builder.add(standardise, [rows], x.shape), *constants)


def _reduced(kind: str, rows: View, builder: Builder) -> View:
    if "Max" in kind or "Min" in kind:
        return builder.largest_row(moved(rows, np.transpose), 1 if "Max" in kind else -1)
    if kind in ("ReduceL2", "ReduceSumSquare"):
        rows = builder.formula("power", [rows], 2)
    count, width = rows.shape
    weight = 1 / width if "Mean" in kind or "Average" in kind else 1.0
    sums = sparse.kron(sparse.eye_array(count), np.full((1, width), weight), format="csr")
    total = builder.linear([(rows.tensor, sums @ builder.matrix(rows))], 0.0, (count,))
    return builder.formula("power", [total], 0.5) if kind == "ReduceL2" else total
