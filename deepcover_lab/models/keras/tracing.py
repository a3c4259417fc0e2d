"""Follows a model's calls, into nested models and into the user's own code, and notes each as a step."""

import contextlib
import inspect
import threading
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from deepcover_lab.models.keras import activations, private, symbolic
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.program import (
    Program,
    Ref,
    Step,
    filled,
    is_graph,
    is_users_code,
    numbers_in,
    with_mask,
)
from deepcover_lab.models.keras.twins import Float32Copies, twin

_WRAPPERS = (keras.layers.TimeDistributed, keras.layers.SpectralNormalization)
_ONE_AT_A_TIME = threading.RLock()  # tracing code changes shared objects, and then puts them back
type Naming = Callable[[Any], str]


class Tracer:
    """Arguments and results are nested as Keras has them, with a `Ref` for each tensor.

    Code in `closed` is not looked into; with None, no code is.
    """

    def __init__(self, program: Program, copies: Float32Copies, closed: Container[Any] | None) -> None:
        self._program, self._copies, self._closed = program, copies, closed

    def call(self, layer: Any, args: Any, kwargs: dict[str, Any], name: str) -> Any:
        op = self._copies.of(layer)
        step = Step(name, op, tuple(args), kwargs)
        if is_graph(op):
            return self._graph(step)
        if activations.is_fused(op):
            u = self.add(replace(step, op=twin(op, activation=keras.activations.linear)))
            return self.add(Step(name, op.activation, (u,), {}, (), activations.function_name(op.activation)))
        is_composite = is_users_code(op) or isinstance(op, (*_WRAPPERS, keras.layers.Pipeline))
        if is_composite and isinstance(op, keras.Layer) and self._closed is not None:
            return self._composite(step)
        return self.add(replace(step, activation=activations.activation_of(step)))

    def add(self, step: Step) -> Any:
        program = self._program

        def numbered(spec: Any) -> Ref:
            program.specs[len(program.specs)] = spec
            return Ref(len(program.specs) - 1)

        outputs = keras.tree.map_structure(numbered, symbolic.output_specs(step, program))
        program.steps.append(replace(step, outputs=numbers_in(outputs)))
        if not isinstance(step.op, keras.Operation) and step.inputs[0] in program.masks:
            program.masks[outputs.number] = program.masks[step.inputs[0]]
        with contextlib.suppress(Exception):  # at run time the mask still travels with the tensor
            program.masks.update(self._output_masks(step, outputs))
        return outputs

    def _graph(self, step: Step) -> Any:
        model, name = step.op, partial(_within, step.name)
        given = inspect.signature(model.call).bind(*step.args, **step.kwargs).arguments
        if isinstance(model, keras.Sequential):
            inputs = self._masked(given["inputs"], given.get("mask"), step.name)
            for layer in model.layers:
                inputs = self.call(layer, (inputs,), {}, name(layer))
            return inputs
        inputs = self._masked(_in_order(given["inputs"], model), given.get("mask"), step.name)
        refs = {id(tensor): self._fitted(ref, tensor, step.name) for tensor, ref in zip(model.inputs, inputs)}
        outputs = self._follow(private.calls_in_order(model), refs, private.structures(model)[1], name)
        return outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs

    def _follow(self, calls: Iterable[Any], refs: dict[int, Ref], outputs: Any, name: Naming) -> Any:
        for node in calls:
            args, kwargs = node.arguments.fill_in(refs)
            results = self.call(node.operation, args, kwargs, name(node.operation))
            refs.update(zip(map(id, node.outputs), keras.tree.flatten(results)))
        return keras.tree.map_structure(lambda t: None if t is None else refs[id(t)], outputs)

    def _fitted(self, ref: Ref | None, declared: Any, name: str) -> Any:
        """A model casts what it is given, and adds or drops a last axis of length 1."""
        if ref is None:
            return None
        spec = self._program.specs[ref.number]
        if spec.ndim != declared.ndim:
            change = keras.ops.squeeze if spec.ndim > declared.ndim else keras.ops.expand_dims
            ref = self._inline(partial(change, axis=-1), (ref,), {}, lambda _: name)
        if len(set(map(keras.backend.is_float_dtype, (spec.dtype, declared.dtype)))) > 1:
            ref = self._inline(partial(keras.ops.cast, dtype=declared.dtype), (ref,), {}, lambda _: name)
        return ref

    def _composite(self, step: Step) -> Any:
        """A layer's own steps, if its code can be traced. Code that is an activation stays one step."""
        program, outputs = self._program, None
        code = step.op.function if step.kind == "Lambda" else type(step.op)
        count, undo = len(program.steps), _restorer(program)
        if code not in (self._closed or ()) and type(step.op).__call__ is keras.Layer.__call__:
            try:
                outputs = self._opened(step)
                program.opened.setdefault(code, step.name or step.op.name)
            except Exception as error:  # such as for a backend's own functions
                undo()
                program.needs_values |= isinstance(error, symbolic.BranchesOnValues)
        is_leaf = len(private.all_layers(step.op)) == 1
        is_known = activations.is_plain_chain(program.steps[count:], Ref(step.inputs[0]))
        if is_leaf and not is_known and activations.acts_as_one(step, program):
            undo()
            name = activations.function_name(code) if step.kind == "Lambda" else "custom"
            return self.add(replace(step, activation=name))
        return self.add(replace(step, name=step.name or step.op.name)) if outputs is None else outputs

    def _opened(self, step: Step) -> Any:
        layer, members = step.op, private.all_layers(step.op)
        known = {id(member) for member in members}
        wrapped = layer.layer if isinstance(layer, _WRAPPERS) else None

        def name(op: Any) -> str:
            has_own_name = id(op) in known and (op is not wrapped or is_graph(op))
            return _within(step.name, op) if has_own_name else step.name or layer.name

        is_over_time = type(layer) is keras.layers.TimeDistributed
        call = partial(_over_time, layer.layer) if is_over_time else twin(layer, add_loss=lambda _: None).call
        kwargs = step.kwargs | self._mask_arguments(step)
        kwargs |= {"training": False} if private.takes_training(layer) else {}
        with _ONE_AT_A_TIME, private.calls_forgotten(members), symbolic.comparing_by_value():
            outputs = self._inline(call, step.args, kwargs, name)
        masks = self._output_masks(step, outputs)
        fresh = [None if n in self._program.masks else masks.get(n) for n in numbers_in(outputs)]
        return self._masked(outputs, fresh, name(None))

    def _inline(self, function: Callable[..., Any], args: Any, kwargs: Any, name: Naming) -> Any:
        """Calls the function on symbolic tensors, and follows the calls that it made."""
        program, given = self._program, numbers_in((args, kwargs))
        masks = {number: program.masks[number].number for number in given if number in program.masks}
        specs = {number: program.specs[number] for number in (*given, *masks.values())}
        tensors = {number: keras.KerasTensor(spec.shape, spec.dtype) for number, spec in specs.items()}
        for number, mask in masks.items():
            private.set_mask(tensors[number], tensors[mask])
        with keras.StatelessScope():
            outputs = function(*filled(args, tensors), **filled(kwargs, tensors))
        refs = {id(tensor): Ref(number) for number, tensor in tensors.items()}
        return self._follow(symbolic.calls_behind(outputs, refs), refs, outputs, name)

    def _masks_of(self, tensors: Any) -> Any:
        masks = self._program.masks
        return keras.tree.map_structure(
            lambda t: masks.get(t.number) if isinstance(t, Ref) else None, tensors
        )

    def _mask_arguments(self, step: Step) -> dict[str, Any]:
        """Those that Keras fills in when a layer is called."""
        signature = inspect.signature(step.op.call)
        given = signature.bind_partial(*step.args, **step.kwargs).arguments
        tensors = {key: value for key, value in given.items() if numbers_in(value)}
        masks = {"mask" if len(tensors) == 1 else f"{key}_mask": value for key, value in tensors.items()}
        return {
            key: self._masks_of(value)
            for key, value in masks.items()
            if key in signature.parameters and given.get(key) is None
        }

    def _output_masks(self, step: Step, outputs: Any) -> dict[int, Ref]:
        if not getattr(step.op, "supports_masking", False):
            return {}
        first = step.args[0] if step.args else next(iter(step.kwargs.values()))
        previous = step.kwargs.get("mask") or self._masks_of(first)
        if not (numbers_in(previous) or step.kind in ("Masking", "Embedding") or is_users_code(step.op)):
            return {}
        masks = self._inline(step.op.compute_mask, (first, previous), {}, lambda _: step.name)
        return {number: mask for number, mask in zip(numbers_in(outputs), keras.tree.flatten(masks)) if mask}

    def _masked(self, tensors: Any, masks: Any, name: str) -> Any:
        flat = keras.tree.flatten(tensors)
        for place, mask in enumerate(keras.tree.flatten(masks)):
            if mask is not None:
                flat[place] = self.add(Step(name, with_mask, (flat[place], mask), {}))
                self._program.masks[flat[place].number] = mask
        return keras.tree.pack_sequence_as(tensors, flat)


def _within(path: str, op: Any) -> str:
    return f"{path}/{op.name}" if path else op.name


def _in_order(given: Any, model: Any) -> list[Any]:
    """A dict goes to a model's inputs by its keys, or else by their names."""
    declared = private.structures(model)[0]
    if isinstance(given, Mapping) and not isinstance(declared, Mapping):
        return [given[tensor.name] for tensor in model.inputs]
    by_path = dict(keras.tree.flatten_with_path(given))
    paths = [path for path, _ in keras.tree.flatten_with_path(declared)]
    return [by_path[path] for path in paths] if by_path.keys() >= set(paths) else keras.tree.flatten(given)


def _over_time(layer: Any, inputs: Any, **_: Any) -> Any:
    """What TimeDistributed computes, with the time steps folded into the batch."""
    outputs = layer(keras.ops.reshape(inputs, (-1, *inputs.shape[2:])))
    return keras.ops.reshape(outputs, (-1, inputs.shape[1], *outputs.shape[1:]))


def _restorer(program: Program) -> Callable[[], None]:
    copies = {name: value.copy() for name, value in vars(program).items() if isinstance(value, list | dict)}
    needs_values = program.needs_values
    return lambda: vars(program).update({k: v.copy() for k, v in copies.items()}, needs_values=needs_values)
