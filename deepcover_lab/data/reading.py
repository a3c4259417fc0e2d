"""Reads inputs and labels from arrays, data frames, files and folders, as they are."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab import limits
from deepcover_lab.data import array_files, csv_files, image_folders, tables
from deepcover_lab.data.array_files import FORMATS
from deepcover_lab.data.frames import is_pandas
from deepcover_lab.data.numerals import Marks
from deepcover_lab.data.shapes import Declared, channel_move, size_of
from deepcover_lab.errors import InputError, Option

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_Y = Option("labels", python="y")


@dataclass(frozen=True)
class Data:
    """Inputs `x` (n, ...), raw labels `y` (n, ...), and a table's column names."""

    x: np.ndarray
    y: np.ndarray | None = None
    columns: tuple[str, ...] | None = None
    rows: tables.Rows = tables.Rows()  # of the labels

    @property
    def labels(self) -> tables.Labels | None:
        return None if self.y is None else tables.Labels(self.y, self.rows)

    def labelled(self, labels: tables.Labels | None) -> Data:
        return self if labels is None else replace(self, y=labels.values, rows=labels.rows)


def read_data(
    x: Any,
    y: Any = None,
    *,
    label: str | None = None,
    input_shape: Declared = None,
    columns: Sequence[str] | None = None,
) -> Data:
    """Reads `x` and `y`, each in its own shape and type. A given `y` replaces labels that come with `x`.

    `label` names a table's label column, and so may `y`. `input_shape` is the model's, without the batch
    axis: images are brought to it, and it tells a table's inputs from its other columns. `columns` picks
    those inputs by name, in its own order.
    """
    source = limits.local_path(x) if isinstance(x, str | os.PathLike) else x
    kind = "frame" if is_pandas(x) else "array"
    if isinstance(source, Path):
        kind = file_kind(source)
    is_table = kind in ("csv", "frame")
    if is_table and isinstance(y, str) and label in (None, y) and not _is_file_name(y):
        y, label = None, y
    if label is not None and not is_table and not (isinstance(y, str | os.PathLike) or is_pandas(y)):
        raise InputError(
            Option("label", label),
            " names a column, but the data is not a table. Pass the labels as ",
            _Y,
            ".",
        )
    if label is not None and is_table and y is not None:
        raise InputError(
            "The labels are given twice, as ", _Y, " and as ", Option("label", label), ". Keep one."
        )
    wanted = tables.Wanted(label, size_of(input_shape), columns)

    if kind == "array":
        data = Data(as_array(x, "x"))
    elif kind == "frame":
        data = _of_table(*tables.read_frame(x, wanted))
    else:
        with limits.reading(source):
            data = _read_path(source, kind, wanted, input_shape, with_labels=y is None)
        if (move := channel_move(data.x.shape[1:], input_shape)) is not None:
            data = replace(data, x=np.moveaxis(data.x, *move))
    if data.x.dtype.kind not in "biuf":
        raise InputError(f"x must hold real numbers, not {data.x.dtype.name}. Encode text as numbers first.")
    if data.x.ndim == 0 or data.x.size == 0:
        raise InputError(f"x holds no inputs (its shape is {data.x.shape}). Give one input a row.")
    return data if y is None else data.labelled(read_labels(y, None if is_table else label, len(data.x)))


def _of_table(x: np.ndarray, labels: tables.Labels | None, columns: tuple[str, ...] | None) -> Data:
    return Data(x, columns=columns).labelled(labels)


def _is_file_name(y: str) -> bool:
    return os.path.isfile(os.path.expanduser(y)) or y.lower().endswith((*_TEXT_SUFFIXES, ".npy", ".gz"))


def file_kind(path: Path) -> str:
    if path.is_dir():
        return "folder"
    with limits.reading(path):
        start = limits.checked_start(path, limits.LESS_DATA)
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith(limits.ZIP_START):
        return "npz"
    if start.startswith((array_files.GZIP_START, b"\0\0")):
        return "idx"
    if start.startswith(b"\x80"):
        raise InputError(f"{path.name} is a Python pickle, which is never opened: it can run code. {FORMATS}")
    if path.suffix.lower() in image_folders.SUFFIXES:
        raise InputError(f"{path.name} is a single image. Give the folder that holds the images.")
    if b"\0" in start and path.suffix.lower() not in _TEXT_SUFFIXES:
        raise InputError(f"{path.name} is not in a format that can be read as data. {FORMATS}")
    return "csv"


def _read_path(
    path: Path, kind: str, wanted: tables.Wanted, input_shape: Declared, with_labels: bool
) -> Data:
    if kind == "folder":
        return Data(*image_folders.read_folder(path, input_shape))
    if kind == "csv":
        return _of_table(*csv_files.read_table(path, wanted))
    if kind == "npz":
        return Data(*array_files.read_npz(path))
    if kind == "npy":
        return Data(array_files.read_npy(path))
    beside = array_files.idx_labels_beside(path) if with_labels else None
    inputs = array_files.read_idx(path)
    return Data(inputs).labelled(read_labels(beside, None, len(inputs)) if beside else None)


def read_labels(y: Any, label: str | None, count: int) -> tables.Labels:
    if is_pandas(y):
        return tables.labels_of_frame(y, label, "Row", Marks())
    if not isinstance(y, str | os.PathLike):
        return tables.Labels(as_array(y, "y"))
    path = limits.local_path(y)
    kind = file_kind(path)
    with limits.reading(path):
        if kind == "csv":
            return csv_files.read_labels(path, label, count)
        if kind in ("npy", "idx"):
            return tables.Labels(array_files.read_npy(path) if kind == "npy" else array_files.read_idx(path))
    raise InputError(
        f"Labels cannot be read from {path.name}. Give y as a .npy, IDX or CSV file, or an array."
    )


def as_array(values: Any, what: str) -> np.ndarray:
    if hasattr(values, "detach"):  # a PyTorch tensor, perhaps on a GPU
        values = values.detach().cpu()
    if hasattr(values, "toarray"):  # a SciPy sparse matrix
        values = values.toarray()
    try:
        array = np.asarray(values)
        if array.dtype == object:
            import pandas as pd

            if array.ndim == 0:
                raise TypeError(f"it is a {type(values).__name__}")
            if pd.isna(array).any():
                raise TypeError(f"row {np.argwhere(pd.isna(array))[0, 0]} has a missing value")
            array = np.array(array.tolist())
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} cannot be read as an array: {error}. Give an array, a list of rows of one shape, "
            "a data frame, a path or an iterable of batches. Give x and y apart."
        ) from None
    return array
