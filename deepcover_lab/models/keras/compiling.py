"""Compiling and differentiating a function of tensors, on whichever backend Keras runs.

All three compute at full float32 precision: a GPU's default, TF32, changes signs near zero.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras.backend import keras

Function = Callable[[Any, Any], Any]  # (x, edits) -> a list of tensors
Differentiated = Callable[[Any, Any], tuple[Any, Callable[[Any], Any]]]  # also gives weights -> gradient at x


class Stored(int):
    """Stands for a variable in a pull-back. JAX would copy it there on each pass."""


def _is_stored(part: Any) -> bool:
    return isinstance(part, Stored)


@cache
def _jax_knowing_stored() -> Any:
    """JAX keeps each registered class for good, so it is told once."""
    import jax

    jax.tree_util.register_static(Stored)
    return jax


def _jax(function: Function, variables: list[Any]) -> tuple[Function, Differentiated]:
    jax = _jax_knowing_stored()

    def stateless(values: list[Any], x: Any, edits: Any) -> Any:
        with keras.StatelessScope(list(zip(variables, values))), jax.default_matmul_precision("highest"):
            return function(x, edits)

    @jax.jit
    def linearised(values: list[Any], x: Any, edits: Any) -> Any:
        outputs, pull = jax.vjp(lambda x: stateless(values, x, edits), x)
        places = {id(value): Stored(place) for place, value in enumerate(values)}
        return outputs, jax.tree.map(lambda part: places.get(id(part), part), pull)

    @jax.jit
    def backward(values: list[Any], pull: Any, weights: Any) -> Any:
        pull = jax.tree.map(lambda part: values[part] if _is_stored(part) else part, pull, is_leaf=_is_stored)
        return pull(weights)[0]

    def current() -> list[Any]:
        return [variable.value for variable in variables]  # Keras's predict replaces them

    def differentiated(x: Any, edits: Any) -> tuple[Any, Callable[[Any], Any]]:
        outputs, pull = linearised(current(), x, edits)
        return outputs, lambda weights: backward(current(), pull, weights)

    forward = jax.jit(stateless)
    return lambda x, edits: forward(current(), x, edits), differentiated


def _torch(function: Function, variables: list[Any]) -> tuple[Function, Differentiated]:
    import torch

    @contextlib.contextmanager
    def full_precision() -> Iterator[None]:
        before = torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        try:
            yield
        finally:
            torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32 = before

    def forward(x: Any, edits: Any) -> Any:
        with torch.no_grad(), full_precision():
            return function(*_tensors((x, edits)))

    def differentiated(x: Any, edits: Any) -> tuple[Any, Callable[[Any], Any]]:
        x, edits = _tensors((x, edits))
        with torch.enable_grad(), full_precision():
            outputs = function(x.requires_grad_(), edits)
        return outputs, lambda weights: torch.autograd.grad(outputs, x, _tensors(weights))[0]

    return forward, differentiated


def _tensorflow(function: Function, variables: list[Any]) -> tuple[Function, Differentiated]:
    import tensorflow as tf

    tf.config.experimental.enable_tensor_float_32_execution(False)  # it has no scoped form
    compiled = tf.function(function, autograph=False)

    def differentiated(x: Any, edits: Any) -> tuple[Any, Callable[[Any], Any]]:
        x, edits = _tensors((x, edits))
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(x)
            outputs = compiled(x, edits)
        return outputs, lambda weights: tape.gradient(outputs, x, _tensors(weights), "zero")

    return lambda x, edits: compiled(*_tensors((x, edits))), differentiated


def _tensors(arrays: Any) -> Any:
    return keras.tree.map_structure(keras.ops.convert_to_tensor, arrays)


def _eager(function: Function, variables: list[Any]) -> tuple[Function, Differentiated]:
    def differentiated(x: Any, edits: Any) -> Any:
        raise InputError(
            "Gradient search needs Keras on JAX, PyTorch or TensorFlow. Set KERAS_BACKEND to one."
        )

    return lambda x, edits: function(*_tensors((x, edits))), differentiated


compile_function = {"jax": _jax, "torch": _torch, "tensorflow": _tensorflow}.get(
    keras.backend.backend(), _eager
)
