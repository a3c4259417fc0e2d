"""The operators that may act on a model's input, by what they do."""

RESHAPES = {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}
COPIES = {"Identity", "Dropout"}
# Those that only move values, with the places of the inputs that hold them. Concat's are all.
MOVES = dict.fromkeys(
    ["Transpose", "Slice", "Split", "Gather", "GatherND", "GatherElements", "Expand", "Tile", "Trilu"]
    + ["DepthToSpace", "SpaceToDepth"],
    (0,),
) | {"Pad": (0, 2), "ScatterND": (0, 2)}
ACTIVATIONS = {
    "Relu", "LeakyRelu", "PRelu", "Clip", "ThresholdedRelu", "Sign", "Sigmoid", "HardSigmoid", "Tanh",
    "Elu", "Selu", "Celu", "Gelu", "Softplus", "Softsign", "HardSwish", "Swish", "Mish",
}  # fmt: skip
FUNCTIONS = {  # with their names among the network's formulas
    **{kind: kind.lower() for kind in ("Exp", "Log", "Erf", "Sin", "Cos", "Floor", "Ceil", "Where")},
    **{kind: kind.lower() for kind in ("Equal", "Greater", "Less")},
    **{kind: f"logical_{kind.lower()}" for kind in ("Not", "And", "Or")},
    "GreaterOrEqual": "greater_equal",
    "LessOrEqual": "less_equal",
    "Round": "rint",
}
POWERS = {"Sqrt": 0.5, "Reciprocal": -1.0}
ARITHMETIC = {
    "Add", "Sub", "Sum", "Mean", "Neg", "Mul", "Div", "Pow", "Max", "Min", "Abs", "Cast", "CastLike",
}  # fmt: skip
VALUE_BY_VALUE = {*COPIES, *ACTIVATIONS, *FUNCTIONS, *POWERS, *ARITHMETIC}
PRODUCTS = {"MatMul", "Gemm", "Einsum"}
WITH_KERNELS = {*PRODUCTS, "Conv", "ConvTranspose"}
WINDOWS = {"Conv", "ConvTranspose", "MaxPool", "AveragePool"}
RESIZES = {"Resize", "Upsample"}
REDUCTIONS = {
    "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceSumSquare",
    "GlobalAveragePool", "GlobalMaxPool",
}  # fmt: skip
SOFTMAXES = {"Softmax": "softmax", "LogSoftmax": "log_softmax"}
STANDARDISERS = {"LayerNormalization", "RMSNormalization", "InstanceNormalization"}
KNOWN = {
    *RESHAPES, *MOVES, *VALUE_BY_VALUE, *PRODUCTS, *WINDOWS, *RESIZES, *REDUCTIONS, *SOFTMAXES,
    *STANDARDISERS, "Concat", "BatchNormalization", "LRN",
}  # fmt: skip
