"""The model under test, with its data."""

import hashlib
import html
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.criteria.changes import Seen
from deepcover_lab.criteria.features import Feature, as_feature
from deepcover_lab.errors import InputError, check_choice, check_count
from deepcover_lab.network.graph import Edits, Layer
from deepcover_lab.network.wiring import Wiring, adjacent_layers, wiring
from deepcover_lab.subject import profile
from deepcover_lab.subject.arrays import checked_inputs, model_shape, same_layout
from deepcover_lab.subject.data_files import read_data
from deepcover_lab.subject.head import class_labels, find_head, implied_head
from deepcover_lab.subject.interface import chosen_output, declared_shape, for_output, loss_name
from deepcover_lab.subject.legal_inputs import find_domain
from deepcover_lab.subject.model_files import open_model
from deepcover_lab.subject.runner import Runner
from deepcover_lab.subject.sanity import check_accuracy, check_model_fits, check_scale_is_stated
from deepcover_lab.subject.scaling import Scaling
from deepcover_lab.subject.tables import positions_of

Array = np.ndarray
SMALL = 40_000  # neurons; up to here the NumPy network is quick enough to search on
STREAM_VALUES = 2**22


class Subject:
    """A Keras model (or its path) with inputs `x` and, if there are any, their labels `y`.

    The model gets `x * scale + offset`. `value_range`, `resolution` and `fixed` say which inputs are legal;
    by default the data does. docs/api.md describes each option. Neither the model nor the data is changed.
    """

    def __init__(
        self,
        model: Any,
        x: Any,
        y: Any = None,
        *,
        scale: Any = None,
        offset: Any = 0,
        value_range: Any = None,
        resolution: Any = None,
        fixed: Any = None,
        class_names: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        label: str | None = None,
        first_label: int = 0,
        output: str | int | None = None,
        head: str | None = None,
        name: str | None = None,
    ) -> None:
        from_file = isinstance(model, str | os.PathLike)
        self.model = open_model(model) if from_file else model
        declared = declared_shape(self.model)
        self.name = name or (Path(model).stem if from_file else self.model.name)
        self.output = chosen_output(self.model, output)
        y = for_output(self.model, self.output, y)
        data = read_data(x, y, label=label, input_shape=declared, columns=columns)
        self.columns = data.columns if columns is None else tuple(map(str, columns))
        if self.columns and len(self.columns) != np.prod(data.x.shape[1:]):
            raise InputError(
                f"There are {len(self.columns)} column names for inputs of shape {data.x.shape[1:]}."
            )
        self.x = checked_inputs(data.x, self.columns)
        self.flat = self.x.reshape(len(self.x), -1)
        self.input_shape = model_shape(self.x.shape[1:], declared)
        self.runner = Runner(self.model, self.input_shape, self.output)
        shapes, holds_ids = (self.x.shape[1:], self.input_shape), self.runner.program.id_reader is not None
        self.domain = find_domain(self.flat, shapes, self.columns, value_range, resolution, fixed, holds_ids)

        self.network = self.runner.network
        self.layers = tuple(self.network.layers)
        self.adjacent = tuple(adjacent_layers(self.network))
        self._wirings: dict[tuple[str, str], Wiring] = {}
        self._errors: dict[str, Array] = {}
        self._seen: dict[str, Seen] = {}
        head = head or implied_head(self.layer(self.layers[-1]), data.y, loss_name(self.model, self.output))
        self._read_labels(data.y, head, class_names, first_label)

        if scale is None:
            check_scale_is_stated(self)
        self.scale, self.offset = 1 if scale is None else scale, offset
        self.scaling = Scaling.of(self.scale, offset, self.input_shape, self.runner.dtype)
        with np.errstate(over="ignore"):  # predict names that mistake
            check_model_fits(self)
            self.predictions = self.predict(self.x)
        self.truth = self.predictions if self.y is None or not self.head.classes else self.y
        check_accuracy(self)

    def __repr__(self) -> str:
        score = "" if self.accuracy is None else f", accuracy {self.accuracy:.2%}"
        return f"<Subject {self.name!r}: {len(self.layers)} layers, {len(self.x):,} inputs{score}>"

    def _repr_html_(self) -> str:
        cells = ((x.name, x.activation, " × ".join(map(str, x.shape))) for x in self.network.layers.values())
        rows = "".join(
            f"<tr>{''.join(f'<td>{html.escape(cell)}</td>' for cell in row)}</tr>" for row in cells
        )
        heading = "<tr><th>layer</th><th>activation</th><th>neurons</th></tr>"
        return f"<p class='tex2jax_ignore'>{html.escape(repr(self)[1:-1])}</p><table>{heading}{rows}</table>"

    @property
    def accuracy(self) -> float | None:
        """On the subject's data; None without labels, and for a regressor."""
        return None if self.truth is self.predictions else float(np.mean(self.truth == self.predictions))

    def layer(self, name: str) -> Layer:
        check_choice("layer", name, self.layers)
        return self.network.layers[name]

    def channel(self, layer: str, channel: int) -> Feature:
        """One whole feature map."""
        return self.patch(layer, slice(None), slice(None), channel)

    def patch(self, layer: str, rows: Any, columns: Any, channels: Any = slice(None)) -> Feature:
        """A block of a layer's feature maps. Each axis takes a number, a range or a slice."""
        grid = self.layer(layer).grid
        try:
            return as_feature((layer, grid[:, :, channels][:, columns][rows]), self.network.layers)
        except IndexError:
            raise InputError(
                f"That is outside {layer!r}, whose (rows, columns, channels) are {grid.shape}."
            ) from None

    def wiring(self, source: str, target: str) -> Wiring:
        """Which neurons of two adjacent layers are connected."""
        if (self.layer(source).name, self.layer(target).name) not in self.adjacent:
            feeders = [repr(a) for a, b in self.adjacent if b == target]
            remedy = (
                f"Take the condition from {' or '.join(feeders)}." if feeders else "Choose a later decision."
            )
            raise InputError(
                f"{source!r} and {target!r} are not adjacent: the first must feed the second. {remedy}"
            )
        if (source, target) not in self._wirings:
            self._wirings[source, target] = wiring(self.network, source, target)
        return self._wirings[source, target]

    def receptive_field(self, feature: Feature) -> Array:
        """A flat mask of the input values that can reach the feature."""
        weights = np.zeros((1, self.layer(feature.layer).size), np.float32)
        weights[0, feature.neurons] = np.random.default_rng(0).uniform(
            1, 2, len(feature.neurons)
        )  # none cancel
        return self.network.slopes(feature.layer, weights)[0] != 0

    def one_input(self, given: Any) -> Array:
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
        return self.like_inputs(values)[0]

    def index_of(self, given: Any) -> int:
        """The number in the data of what `one_input` takes, or -1."""
        if isinstance(given, int | np.integer):
            return int(given)
        values = self.one_input(given).ravel()
        alike = np.flatnonzero(self.flat[:, values.argmax()] == values.max())
        return next((int(i) for i in alike if np.array_equal(self.flat[i], values)), -1)

    def like_inputs(self, x: Array) -> Array:
        """Further inputs, checked and in the data's shape; in its type too, if that holds them."""
        x = checked_inputs(x)
        if not same_layout(x.shape[1:], self.x.shape[1:]):
            raise InputError(f"An input must have the data's shape {self.x.shape[1:]}, not {x.shape[1:]}.")
        x = x.reshape(-1, *self.x.shape[1:])
        with np.errstate(invalid="ignore"):
            typed = x.astype(self.x.dtype, copy=False)
        return typed if typed.dtype.kind == "f" or np.array_equal(typed, x) else x

    def batches(
        self, x: Array, layers: Iterable[str] | None = None
    ) -> Iterator[tuple[slice, dict[str, Array]]]:
        """The layers' u for a few of the inputs at a time, so that memory stays small."""
        names = self.layers if layers is None else tuple(layers)
        per_input = self.flat.shape[1] + sum(self.network.layers[name].size for name in names)
        count = max(1, STREAM_VALUES // per_input // self.runner.batch) * self.runner.batch
        for start in range(0, len(x), count):
            rows = slice(start, start + count)
            yield rows, self.values(x[rows], names)

    def values(
        self,
        x: Array,
        layers: Iterable[str] | None = None,
        edits: Edits | None = None,
        *,
        activated: bool = False,
    ) -> dict[str, Array]:
        """What the Keras model computes for inputs in the data's units: each layer's u, or its v."""
        return self.runner.run(
            self.scaling(x), self.layers if layers is None else layers, edits, activated=activated
        )

    def predict(self, x: Array) -> Array:
        """The model's labels; -1 throughout for a regressor."""
        labels = []
        for rows, values in self.batches(x, [self.head.layer]):
            if (bad := ~np.isfinite(values[self.head.layer]).all(axis=1)).any():
                raise InputError(
                    f"The model gives NaN or infinity on input {rows.start + bad.argmax()}. Check the scale."
                )
            labels.append(self.head.labels(values[self.head.layer]))
        return np.concatenate(labels)

    @cached_property
    def starts(self) -> profile.Starts:
        if not (self.truth == self.predictions).any():
            raise InputError(
                "The model labels none of the inputs correctly. Check the labels, or leave them out."
            )
        return profile.pool_of_starts(self)

    @cached_property
    def ranges(self) -> dict[str, tuple[Array, Array]]:
        return profile.value_ranges(self, self.x)

    def seen(self, layer: str) -> Seen:
        """Each neuron's spread and rounding noise on the data."""
        if layer not in self._seen:
            has_starts = (self.truth == self.predictions).any()
            u = (self.starts.u if has_starts else self.values(self.x[: profile.MIN_POOL], [layer]))[layer]
            measurable = self.is_small and self.lp_obstacle(layer) is None
            self._seen[layer] = profile.summarise(u, self._errors[layer] if measurable else 0.0)
        return self._seen[layer]

    @property
    def is_small(self) -> bool:
        return self.network.neurons <= SMALL

    def lp_obstacle(self, layer: str) -> str | None:
        """Why the NumPy network cannot stand in for Keras as deep as this layer; None if it can."""
        if name := self.network.obstacle([layer]):
            return f"{name!r} is not a piecewise-linear layer that the LP supports"
        if layer not in self._errors:
            together = [name for name in self.layers if not self.network.obstacle([name])]
            self._errors |= profile.conversion_errors(self, together if self.is_small else [layer])
        size = (
            np.abs(self.values(self.x[:1], [layer])[layer]).max() if self._errors[layer].max() > 1e-4 else 1.0
        )
        if not self._errors[layer].max() <= max(1e-2 * size, 1e-4):
            return f"the piecewise-linear copy of the model differs from Keras at {layer!r}"
        return None

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        """Digests of the model, and of the data with all that says how it is read."""
        digest = hashlib.sha256(repr((self.x.shape, self.x.dtype.name)).encode())
        domain, scaling = self.domain, self.scaling
        parts = (domain.low, domain.high, domain.resolution, domain.fixed, scaling.scale, scaling.offset)
        for part in (self.x, *parts, *([] if self.accuracy is None else [self.truth])):
            digest.update(np.ascontiguousarray(part).data)
        return {"model": self.runner.fingerprint, "data": digest.hexdigest()}

    def _read_labels(
        self, y: Array | None, head: str | None, names: Sequence[str] | None, first: int
    ) -> None:
        if y is not None and (y.ndim == 0 or len(y) != len(self.x)):
            raise InputError(f"There are {len(self.x):,} inputs and {len(y) if y.ndim else 1:,} labels.")
        check_count("first_label", first, at_least=-(2**31))
        self.head = find_head(self.network.layers[self.network.output], y, head)
        names = None if names is None else [str(name) for name in names]
        if names is not None and len(names) != self.head.classes:
            raise InputError(
                f"There are {len(names)} class_names, and the model has {self.head.classes} classes."
            )
        if y is not None and self.head.classes:
            y, names = class_labels(y, self.head.classes, names, first)
        self.y = None if y is None else np.array(y)
        self.class_names = tuple(names or map(str, range(self.head.classes)))
