"""The user's inputs, and the check that further ones are like them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.data.frames import is_pandas
from deepcover_lab.data.several import Inputs, read_inputs
from deepcover_lab.data.tables import Labels, positions_of
from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.layout import Layout, Part, in_type, model_shape, same_layout
from deepcover_lab.inputs.places import Places
from deepcover_lab.inputs.units import Units, find_units
from deepcover_lab.models.model import Model
from deepcover_lab.network.arrays import Array, chunks


class Samples:
    """`flat` is (inputs, size), and `x` the same in the data's shape. Several inputs of a model are joined."""

    def __init__(self, given: Inputs, model: Model) -> None:
        """`model` is built."""
        self.expectations = list(model.input_expectations.values())
        self.units: list[Units] = []
        parts, arrays, names = [], [], list[str]()
        for (name, data), taken in zip(given.data.items(), model.input_shapes.values()):
            shape, columns, size = data.x.shape[1:], data.columns, data.x[0].size
            if columns is not None and len(columns) != size:
                raise InputError(f"There are {len(columns)} column names for inputs of shape {shape}.")
            if len(given.data) > 1:
                names += columns or ([name] if size == 1 else [f"{name}[{at}]" for at in range(size)])
            x = checked_inputs(data.x, names[-size:] or columns).reshape(-1, size)
            is_ids = model.input_expectations[name].reads_ids
            self.units.append(Units.table(size) if is_ids else find_units(x, shape, taken, columns))
            parts.append(Part(name, shape, taken, x.dtype.name, self.units[-1].picture))
            arrays.append(x)
        self.layout = Layout(tuple(parts), given.form)
        self.columns = tuple(names) or columns
        self.places = Places(self.layout, self.columns)
        self.flat = _joined(arrays)
        self.x = self.flat if names else self.flat.reshape(-1, *shape)

    def __len__(self) -> int:
        return len(self.flat)

    @cached_property
    def as_given(self) -> Any:
        return self.layout.split(self.flat)

    def one(self, given: Any) -> Array:
        """An input in the shape of `x`, from its number in the data or from its values."""
        if isinstance(given, int | np.integer) and not isinstance(given, bool):
            if not 0 <= given < len(self.x):
                raise InputError(f"There is no input {given}: the data has {len(self.x)}, numbered from 0.")
            return self.x[given]
        if is_pandas(given, "Series") and self.columns:
            given = given.iloc[positions_of(self.columns, list(map(str, given.index))) or slice(None)]
        try:
            parts = self._parts(given)
            values = np.asarray(given)[None] if parts is None else [np.asarray(x)[None] for x in parts]
        except (TypeError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError("An input must be an array of numbers, or its number in the data.") from None
        return (self.like(values) if parts is None else self._join(values))[0]

    def index_of(self, given: Any) -> int:
        """The number in the data of what `one` takes, or -1."""
        if isinstance(given, int | np.integer):
            return int(given)
        values = self.one(given).ravel()
        alike = np.flatnonzero(self.flat[:, values.argmax()] == values.max())
        return next((int(i) for i in alike if np.array_equal(self.flat[i], values)), -1)

    def like(self, x: Any) -> Array:
        """Further inputs, checked and in the shape of `x`; in its type too, if that holds them."""
        if (parts := self._parts(x)) is not None:
            return self._join(parts)
        return _fitted(x, self.x.shape[1:], self.x.dtype, "An input")

    def read(self, source: Any) -> Array:
        """The same, from anything that a Subject takes as its inputs."""
        parts, columns = self.layout.parts, self.columns
        given = read_inputs(source, None, {part.name: part.model_shape for part in parts}, columns=columns)
        return self._join([data.x for data in given.data.values()])

    def ask(self, option: str, function: Callable[[Any], Any], rows: Array) -> Array:
        """What the user's function says of these flat rows, which it gets in the data's form."""
        if not callable(function):
            raise InputError(Option(option), f" must be a function of a batch of inputs, not {function!r}.")
        try:
            return np.asarray(function(self.layout.split(np.array(rows))))
        except Exception as error:
            raise InputError(
                Option(option),
                f" failed on a batch of {len(rows)} inputs ({type(error).__name__}: {error}). It gets them "
                "as NumPy arrays, like `subject.x`.",
            ) from error

    def _parts(self, given: Any) -> list[Any] | None:
        """The values for each of the model's inputs, if they are given apart."""
        parts, names = self.layout.by_part(given), self.layout.names
        if isinstance(given, Mapping) and (parts is None or len(given) < len(names)):
            wanted = "an array" if self.layout.form == "array" else f"a dict of {names}"
            raise InputError(f"An input must be {wanted}, and this is a dict of {list(given)}.")
        return parts

    def _join(self, arrays: Any) -> Array:
        fitted = [
            _fitted(np.asarray(x), part.shape, part.dtype, repr(part.name) if len(arrays) > 1 else "An input")
            for x, part in zip(arrays, self.layout.parts)
        ]
        if len(counts := {len(x) for x in fitted}) > 1:
            raise InputError(
                f"The model's inputs must come in equal numbers, and these have {sorted(counts)}."
            )
        return _joined([x.reshape(len(x), -1) for x in fitted]).reshape(-1, *self.x.shape[1:])


def load_samples(
    model: Model, x: Any, y: Any, label: str | None, columns: Any
) -> tuple[Samples, Labels | None]:
    """Reads the data, and builds the model for it. Also returns the labels, as they were given."""
    declared = model.declared_shapes
    given = read_inputs(x, y, declared, label=label, columns=columns, for_output=model.for_output)
    parts = given.data.items()
    model.build(*(model_shape(d.x.shape[1:], declared[n], n if len(parts) > 1 else None) for n, d in parts))
    return Samples(given, model), given.labels


def _joined(arrays: list[Array]) -> Array:
    flat = arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=1)
    flat.flags.writeable = False
    return flat


def _fitted(x: Array, shape: tuple[int, ...], dtype: Any, what: str) -> Array:
    x = checked_inputs(np.asarray(x))
    if not same_layout(x.shape[1:], shape):
        raise InputError(f"{what} must have the data's shape {shape}, not {x.shape[1:]}.")
    x = x.reshape(-1, *shape)
    return x.astype(dtype, copy=False) if np.dtype(dtype).kind == "f" else in_type(x, dtype)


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
