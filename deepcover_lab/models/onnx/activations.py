"""Finds a graph's layers: its activations, however many nodes an exporter spelt each with, and its output."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from deepcover_lab.models.onnx import operators
from deepcover_lab.models.onnx.graph import Graph, Step, before
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.ops import Activation, Curve, Op
from deepcover_lab.network.smooth import Formula

LONGEST = 16  # nodes in one activation
SELU = (1.6732632, 1.050701, 1.0)
# Each activation's name with its formula and settings. It is recognised by its values.
_SPELT_OUT = [
    *((name, name, ()) for name in ("silu", "hard_silu", "mish", "softplus", "softsign", "log_sigmoid")),
    *(("gelu", name, ()) for name in ("gelu", "gelu_tanh", "gelu_sigmoid")),
    *(("hard_sigmoid", "clip", (slope, 0.5, 0.0, 1.0)) for slope in (1 / 6, 0.2)),
    ("elu", "elu", (1.0, 1.0, 1.0)),
    ("selu", "elu", SELU),
]
_PROBE = np.concatenate([np.linspace(-8, 8, 123), [-40, -15, 15, 40]])
_SCALE_FREE = {"Relu", "LeakyRelu", "Neg", "Abs", "Add", "Sub", "Max", "Min", "Identity"}


@dataclass(frozen=True, eq=False)
class Neurons:
    """A layer of the graph. `steps` make the tensor `v` from the tensor `u`."""

    name: str
    activation: str
    u: str
    v: str
    steps: tuple[Step, ...]
    op: Op


def find_layers(graph: Graph) -> list[Neurons]:
    """In the order they run. The last is the output."""
    found: dict[str, Neurons] = {}
    taken: set[Step] = set()
    for step in graph.steps:
        if step not in taken and (layer := _spelt_out(step, graph) or _single(step, graph)):
            taken.update(layer.steps)
            found[layer.v] = layer
    last = graph.makers[graph.output]
    while last.name not in found and _keeps_values(last, graph) and last.inputs[0] in graph.makers:
        last = graph.makers[last.inputs[0]]
    output = found.pop(last.name, None) or _softmax(last, graph)
    output = output or Neurons("", "linear", graph.output, graph.output, (), Curve())
    hidden = [found[step.name] for step in graph.steps if step.name in found]
    return [*hidden, replace(output, name=graph.output)]


def _keeps_values(step: Step, graph: Graph) -> bool:
    is_between_floats = step.kind == "Cast" and all(
        graph.samples[name].dtype.kind == "f" for name in (step.inputs[0], step.name)
    )
    return is_between_floats or step.kind in operators.RESHAPES | operators.COPIES


def _softmax(last: Step, graph: Graph) -> Neurons | None:
    first = graph.makers.get(last.inputs[0])
    if last.kind == "Log" and first and first.kind == "Softmax":
        return Neurons("", "log_softmax", first.inputs[0], last.name, (first, last), Curve())
    if last.kind in operators.SOFTMAXES:
        return Neurons("", operators.SOFTMAXES[last.kind], last.inputs[0], last.name, (last,), Curve())
    return None


def _single(step: Step, graph: Graph) -> Neurons | None:
    is_activation = step.kind in operators.ACTIVATIONS and graph.variables(step) == step.inputs[:1]
    if is_activation and (found := _activation(step, graph)):
        return Neurons(step.name, found[0], step.inputs[0], step.name, (step,), found[1])
    return None


def clip_limits(step: Step, graph: Graph) -> tuple[float, float]:
    """A limit that stands for none, as the largest float does, is infinite."""
    low = np.asarray(graph.setting(step, 1, "min", -math.inf)).item()
    high = np.asarray(graph.setting(step, 2, "max", math.inf)).item()
    return -math.inf if low < -1e38 else float(low), math.inf if high > 1e38 else float(high)


def _activation(step: Step, graph: Graph) -> tuple[str, Op] | None:
    def smooth(name: str, formula: str = "", *settings: float) -> tuple[str, Op]:
        return name, Formula(formula or name, graph.size(step.name), settings)

    match step.kind:
        case "Relu":
            return "relu", Activation()
        case "LeakyRelu":
            return "leaky_relu", Activation(step.get("alpha", 0.01))
        case "PRelu":
            slopes = np.broadcast_to(graph.setting(step, 1, ""), graph.shape(step.name))
            return "prelu", Activation(slopes.ravel())
        case "Clip":  # it may also keep the input in bounds, or a divisor from zero
            low, high = clip_limits(step, graph)
            if not any(other.kind in operators.WITH_KERNELS for other in before(graph.steps, [step.name])):
                return None
            if low == 0 < high:
                return "relu6" if high == 6 else "relu", Activation(cap=high)
            is_around_zero = -math.inf < low < 0 < high < math.inf
            return smooth("hard_tanh", "clip", 1, 0, low, high) if is_around_zero else None
        case "ThresholdedRelu":
            return smooth("threshold", "threshold", step.get("alpha", 1.0))
        case "HardSigmoid":
            return smooth("hard_sigmoid", "clip", step.get("alpha", 0.2), step.get("beta", 0.5), 0, 1)
        case "Elu":
            return smooth("elu", "elu", step.get("alpha", 1.0), 1, 1)
        case "Selu":
            return smooth("selu", "elu", step.get("alpha", SELU[0]), step.get("gamma", SELU[1]), 1)
        case "Celu":
            return smooth("celu", "elu", step.get("alpha", 1.0), 1, step.get("alpha", 1.0))
        case "Gelu":
            return smooth("gelu", "gelu_tanh" if step.get("approximate") == "tanh" else "gelu")
        case "HardSwish":
            return smooth("hard_silu")
        case "Swish":
            return smooth("silu", "swish", step.get("alpha", 1.0))
    return smooth(step.kind.lower())


def _spelt_out(first: Step, graph: Graph) -> Neurons | None:
    """The longest run of nodes from this one on that computes a known activation of its input."""
    if first.kind not in operators.VALUE_BY_VALUE - operators.COPIES or len(set(graph.variables(first))) > 1:
        return None
    u, best = graph.variables(first)[0], None
    if graph.samples[u].dtype.kind != "f":
        return None
    for steps in _runs(first, u, graph):
        found = _leaky(steps, u, graph) or _smooth(steps, u, graph)
        if found and not (best and best.activation == found[0]):
            best = Neurons(steps[-1].name, found[0], u, steps[-1].name, tuple(steps), found[1])
    return best


def _runs(first: Step, u: str, graph: Graph) -> Iterator[list[Step]]:
    """Those that read only u, value by value, and whose inner tensors nothing else reads."""
    reached, chain, unseen = {u}, list[Step](), {first}
    for step in graph.steps[graph.steps.index(first) :]:
        if len(chain) == LONGEST or not unseen:
            return
        unseen.discard(step)
        is_of_u = step.kind in operators.VALUE_BY_VALUE and reached.issuperset(graph.variables(step))
        if is_of_u and graph.shape(step.name) == graph.shape(u):
            reached.add(step.name)
            chain.append(step)
            unseen.update(graph.readers[step.name])
            steps = before(chain, [step.name])
            is_closed = all(reader in steps for inner in steps[:-1] for reader in graph.readers[inner.name])
            if steps[0] is first and is_closed and (len(steps) > 1 or step.kind == "Max"):
                yield steps


def _leaky(steps: list[Step], u: str, graph: Graph) -> tuple[str, Op] | None:
    """Where scaling u by any positive factor scales v alike, the values at 1 and -1 give the whole function."""
    tests = {step.name for step in steps if step.kind.startswith(("Greater", "Less"))}

    def scales(step: Step) -> bool:
        variables = graph.variables(step)
        if step.kind in ("Mul", "PRelu", "Div"):
            return len(variables) == 1 and (step.kind == "Mul" or variables == step.inputs[:1])
        adds_nothing = not any(graph.constants[name].any() for name in step.inputs if name in graph.constants)
        return adds_nothing and (step.kind in {*_SCALE_FREE, "Where"} or step.name in tests)

    is_joined = steps[-1].kind == "Max" or len(graph.variables(steps[-1])) > 1
    if not (is_joined and all(map(scales, steps))):
        return None
    session, ones = graph.session(steps, [steps[-1].name]), np.ones_like(graph.samples[u])
    above, leak = session({u: ones})[0], -1.0 * session({u: -ones})[0].ravel()
    if (above != 1).any() or (leak == 1).all():
        return None
    if (leak != leak[0]).any():
        return "prelu", Activation(leak)
    return "leaky_relu" if leak[0] else "relu", Activation(float(leak[0]) + 0.0)


def _smooth(steps: list[Step], u: str, graph: Graph) -> tuple[str, Op] | None:
    if any(graph.size(name) > 1 for step in steps for name in step.inputs if name in graph.constants):
        return None
    values: Array = graph.session(steps, [steps[-1].name])({u: _PROBE.astype(graph.samples[u].dtype)})[0]
    for name, formula, settings in _SPELT_OUT:
        op = Formula(formula, graph.size(u), settings)
        if np.allclose(values.ravel(), op.apply([_PROBE], None), rtol=2e-5, atol=2e-5):
            return name, op
    return None
