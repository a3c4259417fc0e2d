"""Writes small ONNX graphs, by hand or at random."""

import copy

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


class Graph:
    """`g.Relu(x)` adds a node and gives its output's name. Arrays and numbers become constants."""

    def __init__(self, opset=17, seed=0, dtype=np.float32):
        self.opset, self.rng, self.dtype = opset, np.random.default_rng(seed), dtype
        self.nodes, self.constants, self.inputs = [], [], []

    def input(self, *shape, name="x", dtype=None):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def weights(self, *shape, fan_in=1):
        return self.rng.normal(size=shape) / np.sqrt(fan_in)

    def dense(self, x, before, after):
        return self.Add(self.MatMul(x, self.weights(before, after, fan_in=before)), self.weights(after) / 4)

    def __getattr__(self, kind):
        def add(*inputs, outputs=1, **attributes):
            names = [f"{kind.lower()}{len(self.nodes)}" + "'" * place for place in range(outputs)]
            self.nodes.append(helper.make_node(kind, [*map(self._name, inputs)], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        values = np.asarray(operand)
        values = values.astype(self.dtype) if values.dtype.kind == "f" else values
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, *outputs, shape=None):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        ends = [helper.make_tensor_value_info(name, kind, shape) for name in outputs]
        graph = helper.make_graph(self.nodes, "made", self.inputs, ends, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def shape(self, tensor):
        zeros = np.zeros(
            [side.dim_value or 1 for side in self.inputs[0].type.tensor_type.shape.dim], self.dtype
        )
        return zeros.shape if tensor == "x" else session(self.model(tensor)).run(None, {"x": zeros})[0].shape


def session(model):
    """Without the inputs' shapes, from which ONNX would infer wrong ones after some pools with ceil_mode."""
    model = copy.deepcopy(model)
    for value in model.graph.input:
        value.type.tensor_type.ClearField("shape")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def mlp(batch="N", opset=17, dtype=np.float32):
    g = Graph(opset, dtype=dtype)
    hidden = g.Relu(g.dense(g.Relu(g.dense(g.input(batch, 4), 4, 6)), 6, 5))
    return g.model(g.Softmax(g.dense(hidden, 5, 3)), shape=[batch, 3])


def saved(model, path, **options):
    onnx.save(model, path, **options)
    return path


def _window(g, sides, ceil=False):
    size = [int(g.rng.integers(1, min(side, 3) + 1)) for side in sides]
    settings = {"kernel_shape": size, "strides": g.rng.integers(1, 3, len(sides)).tolist()}
    if g.rng.random() < 0.3 and all(k >= stride for k, stride in zip(size, settings["strides"])):
        return settings | {"auto_pad": str(g.rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))}
    settings |= {"ceil_mode": int(g.rng.integers(2))} if ceil and min(size) > 1 else {}
    return settings | {"pads": [int(g.rng.integers(k)) for k in size * 2]}


def _convolution(g, x, shape):
    window, groups = _window(g, shape[2:]), int(g.rng.choice([1, 1, shape[1]]))
    if "pads" in window and min(shape[2:]) > 4:
        window["dilations"] = [2, 1]
    kernel = g.weights(2 * groups, shape[1] // groups, *window["kernel_shape"], fan_in=4 * shape[1] / groups)
    return g.Conv(x, kernel, *[g.weights(2 * groups)] * int(g.rng.integers(2)), group=groups, **window)


def _transposed(g, x, shape):
    groups, extra = int(g.rng.choice([1, shape[1]])), [int(g.rng.integers(2)), 0]
    padding = [{"pads": [1, 0, 0, 1]}, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}][
        g.rng.integers(3)
    ]
    kernel = g.weights(shape[1], 2, 3, 2, fan_in=shape[1])
    return g.ConvTranspose(x, kernel, strides=[2, 1], group=groups, output_padding=extra, **padding)


def _channels(g, shape):
    return g.weights(shape[1], 1, 1)


def _gelu(g, x, _):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)


# Each takes the graph, a tensor of four axes and its shape, and gives another of four axes.
LINEAR = [
    _convolution,
    _convolution,
    _transposed,
    lambda g, x, s: g.MaxPool(x, **_window(g, s[2:], ceil=True)),
    lambda g, x, s: g.AveragePool(
        x, count_include_pad=int(g.rng.integers(2)), **_window(g, s[2:], ceil=True)
    ),
    lambda g, x, s: g.BatchNormalization(x, *g.weights(3, s[1]), g.rng.uniform(0.5, 2, s[1])),
    lambda g, x, s: g.Transpose(x, perm=[0, *(g.rng.permutation(3) + 1).tolist()]),
    lambda g, x, s: g.Transpose(g.Transpose(x, perm=[1, 0, 3, 2]), perm=[1, 0, 2, 3]),
    lambda g, x, s: g.Reshape(g.Neg(g.Reshape(x, [-1, 1, *s[2:]])), [-1, *s[1:]]),
    lambda g, x, s: g.Reshape(
        g.Conv(g.Reshape(x, [-1, 1, *s[2:]]), g.weights(1, 1, 3, 3), pads=[1] * 4), [-1, *s[1:]]
    ),
    lambda g, x, s: g.Reshape(x, g.Concat(g.Slice(g.Shape(x), [0], [2]), [-1, s[2]], axis=0)),
    lambda g, x, s: g.Pad(x, [0, 0, 1, 0, 0, 1, 0, 2], 0.5),
    lambda g, x, s: g.Pad(x, [0, 0, 0, 1, 0, 0, 1, 0], mode="edge"),
    lambda g, x, s: g.Slice(x, [-1], [-99], [3], [-2]),
    lambda g, x, s: g.Gather(x, [0, -1, 0], axis=1),
    lambda g, x, s: g.Sub(*g.Split(g.Concat(x, g.Relu(x), axis=2), axis=2, outputs=2)),
    lambda g, x, s: g.Concat(g.weights(1, 1, *s[2:]), x, axis=1),
    lambda g, x, s: g.Add(x, g.Relu(g.Conv(x, g.weights(s[1], s[1], 1, 1, fan_in=s[1])))),
    lambda g, x, s: g.Sub(_channels(g, s), g.Div(g.Mul(g.weights(s[3]), x), 2.0)),
    lambda g, x, s: g.Sub(x, g.ReduceMean(x, axes=[1, 3])),
    lambda g, x, s: g.Add(g.ReduceMin(x, axes=[-1]), g.Mean(g.GlobalMaxPool(x), g.GlobalAveragePool(x))),
    lambda g, x, s: g.Min(g.Abs(x), g.Max(x, _channels(g, s)), g.Clip(x, 0.2, 0.7)),
    lambda g, x, s: g.Resize(x, "", [1.0, 1.0, 2.0, 1.5], mode=str(g.rng.choice(["nearest", "linear"]))),
    lambda g, x, s: g.dense(x, s[3], 3),
    lambda g, x, s: g.MatMul(g.weights(2, s[2]), x),
    lambda g, x, s: g.MatMul(x, g.weights(s[1], s[3], 2)),
    lambda g, x, s: g.Einsum(x, g.weights(2, s[1]), equation="bc...,dc->b...d"),
    lambda g, x, s: g.Relu(x),
    lambda g, x, s: g.LeakyRelu(x, alpha=0.2),
    lambda g, x, s: g.PRelu(x, _channels(g, s)),
    lambda g, x, s: g.Clip(x, 0.0, 1.5),
    lambda g, x, s: g.Max(x, g.Mul(x, 0.1)),
]
SMOOTH = [
    *(
        lambda g, x, s, kind=kind: getattr(g, kind)(x)
        for kind in (
            "Sigmoid",
            "Tanh",
            "Elu",
            "Selu",
            "Celu",
            "Softplus",
            "Softsign",
            "HardSwish",
            "HardSigmoid",
        )
    ),
    _gelu,
    lambda g, x, s: g.Mul(x, g.Sigmoid(x)),
    lambda g, x, s: g.Mul(x, g.Sigmoid(g.GlobalAveragePool(x))),
    lambda g, x, s: g.Div(x, g.Sqrt(g.Add(g.ReduceSumSquare(x, axes=[1]), 1.0))),
    lambda g, x, s: g.Where(g.Greater(x, 0.31), g.Sin(x), g.Exp(g.Neg(g.Pow(x, 2.0)))),
    lambda g, x, s: g.Softmax(x, axis=int(g.rng.integers(1, 4))),
    lambda g, x, s: g.LogSoftmax(x, axis=1),
    lambda g, x, s: g.LayerNormalization(x, g.weights(*s[2:]), g.weights(*s[2:]), axis=2, epsilon=0.01),
    lambda g, x, s: g.InstanceNormalization(x, g.weights(s[1]), g.weights(s[1]), epsilon=0.01),
    lambda g, x, s: g.LRN(x, size=3, alpha=0.3),
    lambda g, x, s: g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2]))), x),
]


def random_graph(seed, blocks):
    """Block number `seed` is always among its four, so that a run of seeds tries them all."""
    g = Graph(seed=seed)
    x = g.input(1, 2, 6, 5)
    chosen = [seed % len(blocks), *g.rng.integers(len(blocks), size=3)]
    for number in g.rng.permutation(chosen):
        x = blocks[number](g, x, g.shape(x))
    size = int(np.prod(g.shape(x)))
    kernel = g.weights(3, size, fan_in=size)
    return g.model(g.Gemm(g.Reshape(x, [1, -1]), kernel, g.weights(3), transB=1, alpha=0.5, beta=2.0))
