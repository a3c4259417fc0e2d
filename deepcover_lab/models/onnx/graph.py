"""An ONNX graph at one input shape, and how ONNX Runtime runs any part of it."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.models.onnx.libraries import onnx, onnxruntime
from deepcover_lab.network.arrays import Array, Shape

MAX_THREADS = 4  # each session has its own


@dataclass(frozen=True, eq=False)
class Step:
    """A node of the graph."""

    proto: onnx.NodeProto

    @classmethod
    def of(cls, kind: str, inputs: Sequence[str], output: str) -> Step:
        return cls(onnx.helper.make_node(kind, inputs, [output]))

    @cached_property
    def kind(self) -> str:
        domain = self.proto.domain
        return self.proto.op_type if domain in ("", "ai.onnx") else f"{domain}.{self.proto.op_type}"

    @cached_property
    def inputs(self) -> list[str]:
        """One that is left out has an empty name."""
        return list(self.proto.input)

    @cached_property
    def outputs(self) -> list[str]:
        return [name for name in self.proto.output if name]

    @property
    def name(self) -> str:
        return self.outputs[0]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        values = {item.name: onnx.helper.get_attribute_value(item) for item in self.proto.attribute}
        return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)


@dataclass(frozen=True, eq=False)
class Graph:
    """Only the steps that depend on the inputs' values. All else is among the constants."""

    opset: int
    steps: list[Step]
    constants: dict[str, Array]
    samples: dict[str, Array]  # for every other tensor: zeros of its shape and type, which take no memory
    inputs: tuple[str, ...]
    output: str

    def shape(self, tensor: str) -> Shape:
        return (self.samples[tensor] if tensor in self.samples else self.constants[tensor]).shape

    def size(self, tensor: str) -> int:
        return math.prod(self.shape(tensor))

    def variables(self, step: Step) -> list[str]:
        return [name for name in step.inputs if name in self.samples]

    def setting(self, step: Step, place: int, attribute: str, default: Any = None) -> Any:
        """What older opsets give as an attribute, and newer ones as a constant input."""
        name = step.inputs[place] if place < len(step.inputs) else ""
        return self.constants[name] if name else step.get(attribute, default)

    def axes(self, step: Step) -> list[int]:
        """Those along which a reduction, a softmax or a normalisation works, counted from the first."""
        rank = len(self.shape(step.inputs[0]))
        if step.kind.startswith("Reduce"):
            axes = [int(axis) % rank for axis in np.ravel(self.setting(step, 1, "axes", []))]
            return axes or ([] if step.get("noop_with_empty_axes") else list(range(rank)))
        if step.kind.startswith(("Global", "Instance")):
            return list(range(2, rank))
        if step.kind.endswith("Softmax") and self.opset < 13:
            return list(range(step.get("axis", 1) % rank, rank))
        axis = step.get("axis", -1) % rank
        return list(range(axis, rank)) if step.kind in ("LayerNormalization", "RMSNormalization") else [axis]

    @cached_property
    def makers(self) -> dict[str, Step]:
        return {name: step for step in self.steps for name in step.outputs}

    @cached_property
    def readers(self) -> dict[str, list[Step]]:
        readers = defaultdict(list)
        for step in self.steps:
            for name in self.variables(step):
                readers[name].append(step)
        return readers

    def session(self, steps: Sequence[Step], outputs: Sequence[str], threads: int = 1) -> Session:
        """These steps alone. It takes whatever they read and do not make, but for the constants."""
        made = {name for step in steps for name in step.outputs}
        read = dict.fromkeys(name for step in steps for name in step.inputs if name and name not in made)
        inputs = {name: self.samples[name] for name in read if name in self.samples}
        constants = {name: self.constants[name] for name in read if name in self.constants}
        return Session(self.opset, steps, inputs, outputs, constants, threads)


class Session:
    """`inputs` gives only each input's type."""

    def __init__(
        self,
        opset: int,
        steps: Iterable[Step],
        inputs: Mapping[str, Array],
        outputs: Sequence[str],
        constants: Mapping[str, Array] | None = None,
        threads: int = 1,
    ) -> None:
        helper, self.inputs, self.outputs = onnx.helper, list(inputs), list(outputs)
        graph = helper.make_graph(
            [step.proto for step in steps],
            "part",
            [helper.make_tensor_value_info(name, type_of(x), None) for name, x in inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [onnx.numpy_helper.from_array(x, name) for name, x in (constants or {}).items()],
        )
        opsets = [helper.make_opsetid("", opset)]
        version = max(4, helper.find_min_ir_version_for(opsets))  # before 4, constants had to be inputs
        model = helper.make_model(graph, opset_imports=opsets, ir_version=version)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors are raised
        options.intra_op_num_threads = min(threads, os.cpu_count() or 1)
        options.enable_cpu_mem_arena = False  # or each session would keep the most that it ever needed
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, values: Mapping[str, Array]) -> list[Array]:
        return self._session.run(
            self.outputs, {name: np.asarray(values[name], order="C") for name in self.inputs}
        )


def evaluate(
    opset: int, steps: Sequence[Step], values: Mapping[str, Array], outputs: Sequence[str]
) -> list[Array]:
    """Runs these steps once."""
    return Session(opset, steps, values, outputs)(values)


def type_of(values: Array) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(values.dtype)


def before(steps: Sequence[Step], tensors: Iterable[str]) -> list[Step]:
    """The steps that these tensors depend on, in the order they run."""
    needed, found = set(tensors), []
    for step in reversed(steps):
        if needed.intersection(step.outputs):
            needed.update(reads(step.proto))
            found.append(step)
    return found[::-1]


def reads(node: onnx.NodeProto) -> list[str]:
    """With what its branches read."""
    return [*node.input, *(name for item in node.attribute for inner in item.g.node for name in reads(inner))]
