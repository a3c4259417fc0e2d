"""Cuts the graph before and after each activation, so that its values can be read and edited between the parts.

Each weight is in one part only, and a run goes no deeper than it must.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deepcover_lab.models.model import OFF
from deepcover_lab.models.onnx.activations import Neurons
from deepcover_lab.models.onnx.graph import MAX_THREADS, Graph, Session, Step, before
from deepcover_lab.network.arrays import Array

THREADED_VALUES = 2**16  # that a part makes for one input


@dataclass(frozen=True, eq=False)
class Stage:
    graph: Graph
    steps: Sequence[Step]
    outputs: list[str]
    layer: Neurons | None = None  # if these steps are its activation

    @cached_property
    def inputs(self) -> set[str]:
        made = {name for step in self.steps for name in step.outputs}
        return {name for step in self.steps for name in self.graph.variables(step)} - made

    def reads_any(self, constants: Container[str]) -> bool:
        return any(name in constants for step in self.steps for name in step.inputs)

    @cached_property
    def session(self) -> Session:
        is_large = not self.layer and sum(map(self.graph.size, self.outputs)) >= THREADED_VALUES
        return self.graph.session(self.steps, self.outputs, MAX_THREADS if is_large else 1)


def cut(graph: Graph, layers: Sequence[Neurons]) -> list[Stage]:
    stages, done = [], set[Step]()
    ends = {layer.u for layer in layers}
    for layer in layers:
        if steps := [step for step in before(graph.steps, [layer.u]) if step not in done]:
            inside = set(steps)
            made = (name for step in steps for name in step.outputs)
            outputs = [name for name in made if name in ends or not inside.issuperset(graph.readers[name])]
            stages.append(Stage(graph, steps, outputs))
        if layer.steps:
            stages.append(Stage(graph, layer.steps, [layer.v], layer))
        done.update(steps, layer.steps)
    return stages


def needed(stages: Sequence[Stage], tensors: Iterable[str]) -> list[tuple[Stage, set[str]]]:
    """The stages that make these tensors, each with the tensors that are still wanted after it."""
    wanted, found = set(tensors), []
    for stage in reversed(stages):
        if wanted.intersection(stage.outputs):
            found.append((stage, wanted))
            wanted = wanted | stage.inputs
    return found[::-1]


def run(
    plan: list[tuple[Stage, set[str]]], values: dict[str, Array], edits: Mapping[str, Array]
) -> dict[str, Array]:
    for stage, wanted in plan:
        if stage.layer and stage.layer.name in edits:
            u = values[stage.layer.u]
            edit = edits[stage.layer.name].reshape(u.shape)
            edited = np.where(np.isfinite(edit), edit, u).astype(u.dtype, copy=False)
            [v] = stage.session({stage.layer.u: edited})
            v[edit == OFF] = 0
            made = [v]
        else:
            made = stage.session(values)
        values = {name: x for name, x in (*values.items(), *zip(stage.outputs, made)) if name in wanted}
    return values
