"""The user's inputs, and the check that further ones are like them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.data.tables import positions_of
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.layout import same_layout
from deepcover_lab.network.arrays import Array, chunks


class Samples:
    """`x` is (inputs, ...) in the data's shape, and `flat` the same as (inputs, size)."""

    def __init__(self, x: Array, columns: Sequence[str] | None) -> None:
        self.columns = None if columns is None else tuple(map(str, columns))
        if self.columns and len(self.columns) != np.prod(x.shape[1:]):
            raise InputError(f"There are {len(self.columns)} column names for inputs of shape {x.shape[1:]}.")
        self.x = checked_inputs(x, self.columns)
        self.flat = self.x.reshape(len(self.x), -1)

    def one(self, given: Any) -> Array:
        """An input in the data's shape, from its number in the data or from its values."""
        if isinstance(given, int | np.integer) and not isinstance(given, bool):
            if not 0 <= given < len(self.x):
                raise InputError(f"There is no input {given}: the data has {len(self.x)}, numbered from 0.")
            return self.x[given]
        if isinstance(given, pd.Series) and self.columns:
            given = given.iloc[positions_of(self.columns, list(map(str, given.index))) or slice(None)]
        try:
            values = np.asarray(given)[None]
        except ValueError:
            raise InputError("An input must be an array of numbers, or its number in the data.") from None
        return self.like(values)[0]

    def index_of(self, given: Any) -> int:
        """The number in the data of what `one` takes, or -1."""
        if isinstance(given, int | np.integer):
            return int(given)
        values = self.one(given).ravel()
        alike = np.flatnonzero(self.flat[:, values.argmax()] == values.max())
        return next((int(i) for i in alike if np.array_equal(self.flat[i], values)), -1)

    def like(self, x: Array) -> Array:
        """Further inputs, checked and in the data's shape; in its type too, if that holds them."""
        x = checked_inputs(x)
        if not same_layout(x.shape[1:], self.x.shape[1:]):
            raise InputError(f"An input must have the data's shape {self.x.shape[1:]}, not {x.shape[1:]}.")
        x = x.reshape(-1, *self.x.shape[1:])
        with np.errstate(invalid="ignore"):
            typed = x.astype(self.x.dtype, copy=False)
        return typed if typed.dtype.kind == "f" or np.array_equal(typed, x) else x


def checked_inputs(x: Array, columns: Sequence[str] | None = None) -> Array:
    """A read-only copy, so that neither side can change the other's."""
    if x.ndim == 0 or x.size == 0:
        raise InputError("The data holds no inputs.")
    if x.dtype.kind not in "fiub":
        raise InputError(f"Inputs must be numbers, and these are of type {x.dtype}.")
    dtype = {"bool": "uint8", "float16": "float32"}.get(x.dtype.name, x.dtype.name)
    x = np.array(x, dtype, order="C")
    flat = x.reshape(len(x), -1)
    for rows in chunks(flat) if x.dtype.kind == "f" else ():
        if (bad := ~(np.abs(flat[rows]) <= np.finfo(np.float32).max)).any():
            row, column = np.argwhere(bad)[0]
            place = columns[column] if columns else int(column)
            raise InputError(
                f"Input {rows.start + row} holds {flat[rows][row, column]} at {place!r}. "
                "NaN, infinity and values beyond float32 cannot be tested: fill in or drop such inputs."
            )
    x.flags.writeable = False
    return x
