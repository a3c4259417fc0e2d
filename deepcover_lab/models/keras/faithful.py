"""Checks that a model's steps, as they are run here, give what the model gives when it is called whole."""

import contextlib
import math
from dataclasses import replace

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras.compiling import in_float64
from deepcover_lab.models.keras.running import Executor
from deepcover_lab.models.keras.steps import Blueprint
from deepcover_lab.models.keras.symbolic import cannot_run
from deepcover_lab.network.arrays import Array

# As shares of the largest value.
ROUNDING = 1e-3
ROUNDING_IN_16_BITS = 0.1
BETWEEN_ROWS = 1e-5
WITHOUT_FLOAT64 = 1e-4


def executor(blueprint: Blueprint) -> Executor:
    """Looks into as much of the user's code as gives the same when traced. A test of a type, for one, may not."""
    first = Executor(blueprint)
    if not (opened := list(first.program.opened)) or _passes_probe(first):
        return first
    for closed in (*([code] for code in opened), opened):
        if _passes_probe(other := Executor(replace(blueprint, closed=closed))):
            break
    return other


def _passes_probe(executor: Executor) -> bool:
    """Zeros and ones serve as ids too, and trailing zeros as padding. No row is all padding."""
    rng, parts = np.random.default_rng(0), []
    for shape in executor.blueprint.shapes:
        ones = rng.integers(0, 2, (2, math.prod(shape)))
        ones[:, 0] = 1
        ones[1, (ones.shape[1] + 1) // 2 :] = 0
        parts.append(np.vstack([1 + rng.random(math.prod(shape)), ones]))
    with contextlib.suppress(InputError):
        if executor.is_alike_in_batches:
            check(executor, np.hstack(parts))
            return True
    return False


def check(executor: Executor, x: Array) -> None:
    program = executor.program
    output = program.steps[-1].name
    try:
        if program.is_plain and not executor.wants_float64 and executor.is_the_whole_model(x):
            return
        theirs = executor.whole(x)
        # At the size that the data will run at, so that nothing is compiled for this alone.
        layers = program.layers if program.opened else [output]
        values = executor.run(np.vstack([x[:1], x]), layers, few_is_cheap=False)
        mine = executor.activate(values[output][1:])
    except Exception as error:  # the user's code may raise anything
        raise cannot_run(executor.blueprint.interface.model.name, error) from error
    errors = _errors(mine, theirs)
    in_16_bits = executor.blueprint.copies.replaced
    is_equal = np.median(errors) <= ROUNDING_IN_16_BITS if in_16_bits else errors.max() <= ROUNDING
    if is_equal and all(_errors(u[:1], u[1:2]).max() <= BETWEEN_ROWS for u in values.values()):
        return
    if program.suspects:
        raise InputError(
            f"The model's output does not depend on one input alone: look at {program.suspects}. A layer that draws "
            "random numbers, or mixes the inputs of a batch, must not do so when training=False."
        )
    raise InputError(
        "The model's layers, run one by one, do not give what the model gives when it is called whole, so nothing "
        "found could be trusted. Build it of the same layers with each called in the ordinary way."
    )


def check_float32_suffices(executor: Executor, x: Array) -> None:
    short = executor.whole(x)
    with in_float64():
        full = executor.whole(x)
    if _errors(short, full).max() > WITHOUT_FLOAT64:
        raise InputError(
            "The model is float64, and in float32, which JAX uses by default, it gives other outputs on this data. "
            "Set the environment variable JAX_ENABLE_X64=1 before starting Python, and load the model again."
        )


def _errors(mine: Array, theirs: Array) -> Array:
    """For each row. NaN and infinity in both are left to the check that names their input."""
    if mine.shape != theirs.shape:
        return np.array([np.inf])
    is_finite = np.isfinite(theirs)
    gaps = np.abs(np.subtract(mine, theirs, where=is_finite, out=np.zeros(mine.shape)))
    return np.nan_to_num(gaps, nan=np.inf).max(axis=1) / (np.abs(theirs[is_finite]).max(initial=0) or 1)
