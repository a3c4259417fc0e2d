"""The model under test, with its data."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.criteria.features import Feature, as_feature
from deepcover_lab.data.reading import read_data
from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.inputs import checks
from deepcover_lab.inputs.labels import find_head, read_labels
from deepcover_lab.inputs.layout import model_shape
from deepcover_lab.inputs.legal import find_domain
from deepcover_lab.inputs.profile import Profile
from deepcover_lab.inputs.runner import Runner
from deepcover_lab.inputs.samples import Samples
from deepcover_lab.inputs.scaling import Scaling
from deepcover_lab.models import open_model
from deepcover_lab.network.graph import Layer
from deepcover_lab.network.wiring import Wiring, adjacent_layers, wiring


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
        opened = open_model(model, output)
        data = read_data(
            x, opened.for_output(y), label=label, input_shape=opened.declared_shape, columns=columns
        )
        self.samples = samples = Samples(data.x, data.columns if columns is None else columns)
        self.model, self.name, self.x, self.columns = (
            opened.source,
            name or opened.name,
            samples.x,
            samples.columns,
        )
        opened.build(model_shape(self.x.shape[1:], opened.declared_shape))
        self.network, self.layers = opened.network, tuple(opened.network.layers)
        self.adjacent = tuple(adjacent_layers(self.network))
        self._wirings: dict[tuple[str, str], Wiring] = {}

        shapes, holds_ids = (self.x.shape[1:], opened.input_shape), opened.expectations.reads_ids
        self.domain = find_domain(
            samples.flat, shapes, self.columns, value_range, resolution, fixed, holds_ids
        )
        self.head = find_head(self.layer(self.network.output), data.y, head, opened.loss)
        self.y, self.class_names = read_labels(data.y, len(self.x), self.head, class_names, first_label)
        self.scale, self.offset = 1 if scale is None else scale, offset
        self.runner = Runner(
            opened, Scaling.of(self.scale, offset, opened.input_shape, opened.dtype), self.head
        )
        self.values = self.runner.values

        with np.errstate(over="ignore"):  # predict names that mistake
            if scale is None:
                checks.check_needs_no_scale(self.runner, samples.flat, self.y, self.domain)
            checks.check_ids(self.runner, samples.flat)
            if not self.domain.picture:
                checks.check_column_order(self.runner, samples)
            opened.check_faithful(self.runner.scaling(samples.flat[[0, -1]]))
            self.truth = self.predictions = self.runner.predict(self.x)
        if self.y is not None and self.head.classes:
            self.truth = self.y
            checks.check_accuracy(self.predictions, self.y, self.class_names)
        self.profile = Profile(self.runner, samples.flat, self.truth, self.predictions)

    def __repr__(self) -> str:
        score = "" if self.accuracy is None else f", accuracy {self.accuracy:.2%}"
        return f"<Subject {self.name!r}: {len(self.layers)} layers, {len(self.x):,} inputs{score}>"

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

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        """Digests of the model, and of the data with all that says how it is read."""
        digest = hashlib.sha256(repr((self.x.shape, self.x.dtype.name)).encode())
        domain, scaling = self.domain, self.runner.scaling
        parts = (domain.low, domain.high, domain.resolution, domain.fixed, scaling.scale, scaling.offset)
        for part in (self.x, *parts, *([] if self.accuracy is None else [self.truth])):
            digest.update(np.ascontiguousarray(part).data)
        return {"model": self.runner.model.fingerprint, "data": digest.hexdigest()}


def check_subject(subject: Any) -> None:
    if not isinstance(subject, Subject):
        raise InputError(
            f"The first argument must be a Subject(model, x, y), not a {type(subject).__name__}."
        )
    subject.runner.model.check_unchanged()
