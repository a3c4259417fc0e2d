"""Gathers data that comes in batches: a PyDataset, tf.data, a DataLoader, a generator."""

import dis
import inspect
import itertools
import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from deepcover_lab import limits
from deepcover_lab.data.frames import is_pandas
from deepcover_lab.data.reading import as_array
from deepcover_lab.data.shapes import Declared, size_of
from deepcover_lab.data.tables import LABEL_KEYS
from deepcover_lab.errors import InputError

_ENDLESS_DATASET = -1  # tf.data.INFINITE_CARDINALITY
_TAKE_SOME = "Give some of them: `itertools.islice(batches, 100)`, or `dataset.take(100)`."
_ENDLESS = f"These batches never end. {_TAKE_SOME}"


def are_batches(x: Any, shapes: Mapping[str, Declared]) -> bool:
    if isinstance(x, str | bytes | os.PathLike | Mapping) or hasattr(x, "__array__") or hasattr(x, "toarray"):
        return False
    if not isinstance(x, Sequence):
        return isinstance(x, Iterable) or _is_numbered(x)
    if not x or isinstance(first := x[0], Mapping):
        return bool(x)
    if not isinstance(first, list | tuple):
        return len(shapes) == 1 and _holds_several(first, *shapes.values())
    # Inputs with their labels, unless these are the rows of one input.
    if len(first) not in (2, 3):
        return False
    if isinstance(first[0], Mapping) or _is_tree(first[0]):
        return isinstance(first[1], Mapping) or _is_array(first[1])
    are_unlike = _is_array(first[0]) and _is_array(first[1]) and first[0].shape != first[1].shape
    return are_unlike or len(shapes) == 1 and _holds_several(first[0], *shapes.values())


def gathered(batches: Any, shapes: Mapping[str, Declared]) -> tuple[Any, Any]:
    """The inputs and the labels, each an array, or a dict or a list of arrays. Weights are left out."""
    kept, size = [], 0
    for number, batch in enumerate(_each(batches), 1):
        # Copies, since a generator may fill one buffer again and again.
        x, y = (_mapped(_copied, part) for part in _inputs_and_labels(batch, list(shapes)))
        if number == 1:
            _check_batched(x, y, shapes)
        kept.append([x, y])
        size += sum(leaf.nbytes for leaf in _leaves([x, y]))
        if size > limits.MAX_UNPACKED_BYTES or number > limits.MAX_BATCHES:
            raise InputError(
                f"The batches go on past the limit of {limits.MAX_UNPACKED_BYTES / 2**30:g} GiB or "
                f"{limits.MAX_BATCHES:,} batches, and may never end. {_TAKE_SOME}"
            )
    if not kept:
        raise InputError("The data gave no batches. A generator can be read only once: make it again.")
    try:
        x, y = (_mapped(lambda *leaves: np.concatenate(leaves), *part) for part in zip(*kept))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The batches differ in form or shape ({error}). Pad or resize them alike."
        ) from None
    return x, y


def _each(batches: Any) -> Iterator[Any]:
    if _says_it_is_endless(batches):
        raise InputError(_ENDLESS)
    if _is_numbered(batches):  # its own iterator may start again
        return (batches[number] for number in range(len(batches)))
    if _cannot_end(iterator := iter(batches)):
        raise InputError(_ENDLESS)
    return iterator


def _says_it_is_endless(dataset: Any) -> bool:
    if hasattr(dataset, "cardinality"):
        return int(dataset.cardinality()) == _ENDLESS_DATASET
    try:
        return hasattr(type(dataset), "num_batches") and dataset.num_batches is None
    except NotImplementedError:  # as Keras reads it: a PyDataset with no length
        return True


def _cannot_end(iterator: Iterator[Any]) -> bool:
    if inspect.isgenerator(iterator):
        # It ends by returning, and Python compiles no return after a `while True` that has no way out.
        instructions = {instruction.opname for instruction in dis.get_instructions(iterator.gi_code)}
        return not any("RETURN" in name for name in instructions - {"RETURN_GENERATOR"})
    if isinstance(iterator, itertools.repeat):
        return operator.length_hint(iterator, -1) < 0
    return isinstance(iterator, itertools.cycle)


def _inputs_and_labels(batch: Any, names: list[str]) -> tuple[Any, Any]:
    if isinstance(batch, Mapping):
        label = next((key for key in LABEL_KEYS if key in batch and key not in names), None)
        return {key: value for key, value in batch.items() if key != label}, batch.get(label)
    if not isinstance(batch, list | tuple):
        return batch, None
    if len(names) > 1 and batch and _is_array(batch[0]):  # all in one row, as a TensorDataset has them
        batch = [batch[: len(names)], *batch[len(names) :]]
    if not 1 <= len(batch) <= 3:
        raise InputError(
            f"A batch must be x, (x, y) or (x, y, weights), and this one has {len(batch)} parts. "
            "If these are single inputs, give them as one list."
        )
    return batch[0], batch[1] if len(batch) > 1 else None


def _check_batched(x: Any, y: Any, shapes: Mapping[str, Declared]) -> None:
    if any(leaf.ndim == 0 for leaf in _leaves([x, y])) or _is_array(x) and x.shape in shapes.values():
        raise InputError(
            "The data gives one input at a time, not batches. Use `dataset.batch(32)` or a DataLoader."
        )


def _holds_several(x: Any, declared: Declared) -> bool:
    if not _is_array(x) or len(x.shape) < 2:
        return False
    if (size := size_of(declared)) is None:
        return declared is not None and len(x.shape) > len(declared)
    return len(x) > 1 and math.prod(x.shape[1:]) == size


def _is_numbered(x: Any) -> bool:
    return hasattr(x, "__getitem__") and hasattr(x, "__len__")


def _is_tree(x: Any) -> bool:
    """A list of arrays, as against an array written as a list."""
    return isinstance(x, list | tuple) and any(_is_array(item) and item.shape for item in x)


def _is_array(x: Any) -> bool:
    return hasattr(x, "__array__") and hasattr(x, "shape")


def _copied(x: Any) -> np.ndarray:
    return np.array(as_array(x.to_numpy() if is_pandas(x) else x, "A batch"))


def _mapped(function: Callable[..., Any], *trees: Any) -> Any:
    """Applies the function to the arrays that stand at the same place in each tree of dicts and lists."""
    if isinstance(first := trees[0], Mapping):
        return {key: _mapped(function, *(tree[key] for tree in trees)) for key in first}
    if _is_tree(first):
        return [_mapped(function, *branches) for branches in zip(*trees, strict=True)]
    return None if all(tree is None for tree in trees) else function(*trees)


def _leaves(tree: Any) -> Iterator[np.ndarray]:
    if isinstance(tree, dict | list):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _leaves(branch)
    elif tree is not None:
        yield tree
