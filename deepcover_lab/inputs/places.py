"""The values of one input, as the user's options refer to them: by input, column, position or shape."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.layout import Layout
from deepcover_lab.network.arrays import Array


@dataclass(frozen=True)
class Places:
    layout: Layout
    columns: Sequence[str] | None

    def name(self, position: int) -> str | int:
        return self.columns[position] if self.columns else int(position)

    def numbers(self, what: str, given: Any) -> tuple[Array, Array]:
        """A number for each value, NaN where none is given; and whether it was given for that value alone."""
        values, is_own = np.full(self.layout.size, np.nan), np.zeros(self.layout.size, bool)
        for at, shape, entry in self._entries(what, given):
            try:
                values[at] = np.broadcast_to(np.asarray(entry, float), shape).ravel()
            except TypeError, ValueError:
                raise InputError(
                    Option(what),
                    f" takes a number, one for each value of an input {shape}, or a dict by column or input.",
                ) from None
            if not np.isfinite(values[at]).all():
                raise InputError(Option(what), " must be finite.")
            is_own[at] = np.size(entry) > 1 or values[at].size == 1
        return values, is_own

    def ends(self, value_range: Any) -> tuple[Any, Any]:
        """The lows and the highs, each in a form that `numbers` takes."""
        if value_range is None:
            return None, None
        if isinstance(value_range, Mapping):
            ends = {key: self._within(key).ends(pair) for key, pair in value_range.items()}
            return {key: two[0] for key, two in ends.items()}, {key: two[1] for key, two in ends.items()}
        by_part = self.layout.by_part(value_range)
        if by_part and not all(map(np.isscalar, by_part)):
            return self.ends(dict(zip(self.layout.names, by_part)))
        try:
            low, high = value_range
        except TypeError, ValueError:
            raise InputError(
                f"value_range is (low, high), or {{column: (low, high)}}, not {value_range!r}."
            ) from None
        return low, high

    def mask(self, fixed: Any) -> Array:
        size, mask = self.layout.size, np.zeros(self.layout.size, bool)
        if fixed is None:
            return mask
        if isinstance(fixed, Mapping):
            for key, inner in fixed.items():
                mask[self.positions("fixed", key)] = self._within(key).mask(inner)
            return mask
        keys = np.ravel(np.array(fixed, object))
        if not len(keys) or not all(isinstance(key, bool | np.bool_) for key in keys):
            for key in keys:
                mask[self.positions("fixed", key)] = True
            return mask
        shape = self.layout.parts[0].shape if len(self.layout.parts) == 1 else (size,)
        if len(keys) == size or np.shape(fixed) in (shape[:-1], ()):  # a pixel's mask holds every channel
            return keys.astype(bool).repeat(size // len(keys))
        raise InputError(f"A mask for `fixed` must have an input's shape {shape}, not {np.shape(fixed)}.")

    def groups(self, categories: Any) -> list[Array]:
        if categories is None:
            return []
        is_lists = np.iterable(categories) and not isinstance(categories, str | Mapping)
        groups: list[Any] = list(categories) if is_lists else [None]
        if not all(np.iterable(group) and not isinstance(group, str) for group in groups):
            raise InputError(
                Option("categories"),
                " is a list of groups, each a list of columns: [['red', 'blue'], [4, 5]].",
            )
        found = [[at for key in group for at in self.positions("categories", key)] for group in groups]
        places, counts = np.unique([at for group in found for at in group], return_counts=True)
        if (counts > 1).any():
            raise InputError(Option("categories"), f" names {self.name(places[counts.argmax()])!r} twice.")
        return [np.array(group) for group in found if group]

    def positions(self, what: str, key: Any) -> Array:
        """Of a column, a flat position or a whole input."""
        size = self.layout.size
        if key in self._inputs:
            return np.arange(size)[self.layout.slices[self._inputs.index(key)]]
        if isinstance(key, str) and key in self._columns:
            return np.array([self._columns[key]])
        if isinstance(key, int | np.integer) and 0 <= key < size:
            return np.array([key])
        inputs = f", nor one of the inputs {self._inputs}" if self._inputs else ""
        raise InputError(
            Option(what),
            f" names {key!r}, which is neither a column's name nor a number from 0 to {size - 1}{inputs}.",
        )

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: at for at, name in reversed(list(enumerate(self.columns or ())))}

    @property
    def _inputs(self) -> list[str]:
        return [] if self.layout.form == "array" else self.layout.names

    def _within(self, key: Any) -> Places:
        """The places of the input with this name; else of a single value."""
        if key not in self._inputs:
            return Places(Layout.single((), (), "", None), None)
        number = self._inputs.index(key)
        columns = self.columns and self.columns[self.layout.slices[number]]
        return Places(Layout((self.layout.parts[number],)), columns)

    def _entries(self, what: str, given: Any) -> Iterator[tuple[Any, tuple[int, ...], Any]]:
        """Which positions get which value, and the shape that it is spread over."""
        if by_part := self.layout.by_part(given):
            given = dict(zip(self.layout.names, by_part))
        if isinstance(given, Mapping):
            for key, inner in given.items():
                positions = self.positions(what, key)
                for at, shape, entry in self._within(key)._entries(what, inner):
                    yield positions[at], shape, entry
        elif given is not None:
            parts = self.layout.parts
            yield slice(None), parts[0].shape if len(parts) == 1 else (self.layout.size,), given
