"""Reads the data for each of a model's inputs: from a dict, a list, batches, one table or one .npz."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from deepcover_lab import limits
from deepcover_lab.data import csv_files, tables
from deepcover_lab.data.array_files import read_named_arrays
from deepcover_lab.data.batches import are_batches, gathered
from deepcover_lab.data.frames import is_pandas
from deepcover_lab.data.reading import Data, file_kind, read_data, read_labels
from deepcover_lab.data.shapes import Declared, size_of
from deepcover_lab.errors import InputError, Option

type Form = Literal["array", "dict", "list"]


class Inputs(NamedTuple):
    data: dict[str, Data]  # by input, in the model's order
    labels: tables.Labels | None
    form: Form


def read_inputs(
    x: Any,
    y: Any,
    shapes: Mapping[str, Declared],
    *,
    label: str | None = None,
    columns: Any = None,
    for_output: Callable[[Any], Any] = lambda labels: labels,
) -> Inputs:
    """`shapes` are the model's, by input. `for_output` picks the tested output's labels from those of all."""
    if are_batches(x, shapes):
        x, labels = gathered(x, shapes)
        y = labels if y is None else y
    y, names = for_output(y), list(shapes)
    if len(names) == 1:
        form: Form = "dict" if isinstance(x, Mapping) and names[0] in x else "array"
        if isinstance(x, Mapping):  # with one input, any name will do
            others = [key for key in x if key not in tables.LABEL_KEYS]
            sources, labels = _by_name(x, others if form == "array" and len(others) == 1 else names)
            x, y = *sources.values(), labels if y is None else y
        data = read_data(x, y, label=label, input_shape=shapes[names[0]], columns=columns)
        return Inputs({names[0]: _named(data, columns)}, data.labels, form)

    wanted, form = _columns_by_input(columns, shapes), "list" if isinstance(x, list | tuple) else "dict"
    path = limits.local_path(x) if isinstance(x, str | os.PathLike) else None
    if is_pandas(x) or path and file_kind(path) == "csv":
        return _from_table(x, y, shapes, label, wanted)
    if path and file_kind(path) == "npz":
        x = read_named_arrays(path, [*names, *tables.LABEL_KEYS])
    sources, labels = _by_name(x, names)
    parts = {
        name: _named(read_data(source, input_shape=shapes[name], columns=wanted.get(name)), wanted.get(name))
        for name, source in sources.items()
    }
    counts = {name: len(data.x) for name, data in parts.items()}
    if len(set(counts.values())) > 1:
        raise InputError(f"Each of the model's inputs needs the same number of rows, and they have {counts}.")
    if (y := labels if y is None else y) is not None:
        return Inputs(parts, read_labels(y, label, counts[names[0]]), form)
    return Inputs(parts, next(filter(None, (data.labels for data in parts.values())), None), form)


def _named(data: Data, columns: Sequence[str] | None) -> Data:
    return data if columns is None else replace(data, columns=tuple(map(str, columns)))


def _by_name(x: Any, names: list[str]) -> tuple[dict[str, Any], Any]:
    """Each input's source, and any labels that stand beside them."""
    if isinstance(x, list | tuple) and len(x) == len(names):
        return dict(zip(names, x)), None
    if isinstance(x, Mapping) and all(name in x for name in names):
        labels = (x[key] for key in tables.LABEL_KEYS if key in x and key not in names)
        return {name: x[name] for name in names}, next(labels, None)
    found = f"a {type(x).__name__}"
    if isinstance(x, Mapping | list | tuple):
        found = f"data for {list(x)}" if isinstance(x, Mapping) else f"a list of {len(x):,}"
    raise InputError(
        f"The model's inputs are {names}, and it was given {found}. Give a dict or an .npz with "
        "those names, a list in that order, or a table."
    )


def _columns_by_input(columns: Any, shapes: Mapping[str, Declared]) -> dict[str, list[str]]:
    """From a dict by input, or from one list of all the values in the model's order."""
    if columns is None or isinstance(columns, Mapping) and set(columns) <= set(shapes):
        given = (columns or {}).items()
        return {name: [names] if isinstance(names, str) else list(names) for name, names in given}
    sizes = [size_of(shape) or 0 for shape in shapes.values()]
    if isinstance(columns, Mapping) or sum(sizes) != len(columns):
        raise InputError(
            Option("columns"),
            f" must be a dict of lists for the inputs {list(shapes)}, or name all their values.",
        )
    ends = np.cumsum(sizes)
    return {name: list(columns[end - size : end]) for name, size, end in zip(shapes, sizes, ends)}


def _from_table(
    table: Any, y: Any, shapes: Mapping[str, Declared], label: str | None, wanted: dict[str, list[str]]
) -> Inputs:
    """An input takes the columns that are named for it, or after it. One input may take all that are left."""
    is_frame = is_pandas(table)
    found = [*map(str, table.columns)] if is_frame else csv_files.column_names(limits.local_path(table))
    for name, shape in shapes.items():
        exact = [column for column in found if tables.folded(column) == tables.folded(name)]
        pattern = re.escape(name) + r"(\d+|[\W_].*)"
        begun = [c for c in found if re.fullmatch(pattern, c, re.IGNORECASE) and c not in shapes]
        for chosen in exact, begun:
            if chosen and len(chosen) == (size_of(shape) or len(chosen)):
                wanted.setdefault(name, chosen)
    if len(left := [name for name in shapes if name not in wanted]) == 1:
        taken = {tables.folded(column) for chosen in wanted.values() for column in chosen}
        rest = [column for column in found if tables.folded(column) not in taken]
        target = label or (y if isinstance(y, str) and y in found else None)
        inputs, _ = tables.choose_columns(rest, tables.Wanted(target, size_of(shapes[left[0]])))
        wanted[left[0]] = [rest[at] for at in inputs]
    elif left:
        raise InputError(
            f"The table's names do not say which columns feed the inputs {left}. Pass ",
            Option("columns", {name: ["..."] for name in left}),
            ".",
        )
    columns = [column for name in shapes for column in wanted[name]]
    if not tables.positions_of(columns, found):
        raise InputError("The table has none of the names in ", Option("columns"), f". It has {found[:8]}.")
    whole = read_data(table, y, label=label, columns=columns)
    parts = {name: _own_columns(whole, table, found, columns, wanted[name]) for name in shapes}
    return Inputs(parts, whole.labels, "dict")


def _own_columns(whole: Data, table: Any, found: list[str], columns: list[str], own: list[str]) -> Data:
    """In their own type: ids stay whole numbers beside another input's fractions."""
    if is_pandas(table):
        x = tables.read_frame(table.iloc[:, tables.positions_of(own, found)], tables.Wanted(columns=own))[0]
    else:
        x = whole.x[:, [columns.index(column) for column in own]]
    return Data(x, None, tuple(own))
