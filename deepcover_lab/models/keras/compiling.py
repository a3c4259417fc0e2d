"""Compiling and differentiating a function of tensors, on whichever backend Keras runs.

All three compute at full float32 precision: a GPU's default, TF32, changes signs near zero.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras.backend import keras

type Function = Callable[[Any, Any], Any]  # (x, other arrays) -> a list of tensors
type Replaced = dict[int, Any]  # values that stand in for some of the variables, by their place
type Forward = Callable[[Any, Any, Replaced], Any]
# Also gives a function from weights to the gradient at x.
type Differentiated = Callable[[Any, Any, Replaced], tuple[Any, Callable[[Any], Any]]]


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


def _jax(function: Function, variables: list[Any], needs_values: bool) -> tuple[Forward, Differentiated]:
    jax = _jax_knowing_stored()

    def stateless(values: list[Any], x: Any, rest: Any) -> Any:
        with keras.StatelessScope(list(zip(variables, values))), jax.default_matmul_precision("highest"):
            return function(x, rest)

    def current(replaced: Replaced) -> list[Any]:
        """Read at each call, since Keras's predict replaces them."""
        return [replaced.get(i, variable.value) for i, variable in enumerate(variables)]

    def uncompiled(x: Any, rest: Any, replaced: Replaced) -> tuple[Any, Callable[[Any], Any]]:
        outputs, pull = jax.vjp(lambda x: stateless(current(replaced), x, rest), x)
        return outputs, lambda weights: pull(weights)[0]

    if needs_values:
        return lambda x, rest, replaced: stateless(current(replaced), *_tensors((x, rest))), uncompiled

    @jax.jit
    def linearised(values: list[Any], x: Any, rest: Any) -> Any:
        outputs, pull = jax.vjp(lambda x: stateless(values, x, rest), x)
        places = {id(value): Stored(place) for place, value in enumerate(values)}
        return outputs, jax.tree.map(lambda part: places.get(id(part), part), pull)

    @jax.jit
    def backward(values: list[Any], pull: Any, weights: Any) -> Any:
        pull = jax.tree.map(lambda part: values[part] if _is_stored(part) else part, pull, is_leaf=_is_stored)
        return pull(weights)[0]

    def differentiated(x: Any, rest: Any, replaced: Replaced) -> tuple[Any, Callable[[Any], Any]]:
        outputs, pull = linearised(current(replaced), x, rest)
        return outputs, lambda weights: backward(current(replaced), pull, weights)

    forward = jax.jit(stateless)
    return lambda x, rest, replaced: forward(current(replaced), x, rest), differentiated


def _torch(function: Function, variables: list[Any], needs_values: bool) -> tuple[Forward, Differentiated]:
    import torch

    stateless = _stateless(function, variables)

    @contextlib.contextmanager
    def full_precision() -> Iterator[None]:
        before = torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        try:
            yield
        finally:
            torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32 = before

    def forward(*arrays: Any) -> Any:
        with torch.no_grad(), full_precision():
            return stateless(*_tensors(arrays))

    def differentiated(*arrays: Any) -> tuple[Any, Callable[[Any], Any]]:
        x, rest, replaced = _tensors(arrays)
        with torch.enable_grad(), full_precision():
            outputs = stateless(x.requires_grad_(), rest, replaced)
            outputs = [output + 0 * x[:, :1] for output in outputs]  # one that only ids feed has no gradient
        return outputs, lambda weights: torch.autograd.grad(outputs, x, _tensors(weights))[0]

    return forward, differentiated


def _tensorflow(
    function: Function, variables: list[Any], needs_values: bool
) -> tuple[Forward, Differentiated]:
    import tensorflow as tf

    tf.config.experimental.enable_tensor_float_32_execution(False)  # it has no scoped form
    stateless = _stateless(function, variables)
    compiled = stateless if needs_values else tf.function(stateless, autograph=False)

    def differentiated(*arrays: Any) -> tuple[Any, Callable[[Any], Any]]:
        x, rest, replaced = _tensors(arrays)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(x)
            outputs = compiled(x, rest, replaced)
        return outputs, lambda weights: tape.gradient(outputs, x, _tensors(weights), "zero")

    return lambda *arrays: compiled(*_tensors(arrays)), differentiated


def _eager(function: Function, variables: list[Any], needs_values: bool) -> tuple[Forward, Differentiated]:
    def differentiated(*arrays: Any) -> Any:
        raise InputError(
            "Gradient search needs Keras on JAX, PyTorch or TensorFlow. Set KERAS_BACKEND to one."
        )

    return lambda *arrays: _stateless(function, variables)(*_tensors(arrays)), differentiated


def _stateless(function: Function, variables: list[Any]) -> Forward:
    def stateless(x: Any, rest: Any, replaced: Replaced) -> Any:
        with keras.StatelessScope([(variables[place], value) for place, value in replaced.items()]):
            return function(x, rest)

    return stateless


def _tensors(arrays: Any) -> Any:
    return keras.tree.map_structure(keras.ops.convert_to_tensor, arrays)


def are_one_computation(first: Function, second: Function, x: Any, rest: Any) -> bool:
    """Only JAX can tell, and without compiling either. False says nothing."""
    if keras.backend.backend() != "jax":
        return False
    with keras.StatelessScope():
        one, other = (_jax_knowing_stored().make_jaxpr(function)(x, rest) for function in (first, second))
    return str(one) == str(other) and all(
        a is b or np.array_equal(a, b) for a, b in zip(one.consts, other.consts)
    )


def lacks_float64() -> bool:
    return keras.backend.backend() == "jax" and not _jax_knowing_stored().config.jax_enable_x64


def in_float64() -> contextlib.AbstractContextManager[Any]:
    """Where the backend `lacks_float64`, gives it that for a while, on this thread."""
    return _jax_knowing_stored().enable_x64(True)


compile_function = {"jax": _jax, "torch": _torch, "tensorflow": _tensorflow}.get(
    keras.backend.backend(), _eager
)
