"""The model under test, with its data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.criteria.features import Feature, as_feature
from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.inputs import checks
from deepcover_lab.inputs.fingerprint import data_digest, format_1_digests
from deepcover_lab.inputs.label_forms import numbered_labels
from deepcover_lab.inputs.labels import find_head
from deepcover_lab.inputs.legal import Stated, find_domain, with_rule
from deepcover_lab.inputs.profile import Profile
from deepcover_lab.inputs.raw_pixels import RawPixels
from deepcover_lab.inputs.runner import Runner
from deepcover_lab.inputs.samples import load_samples
from deepcover_lab.inputs.scaling import Scaling, UsualScale
from deepcover_lab.inputs.truth import KnownLabels, ask_oracle
from deepcover_lab.models import open_model
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Edits, Layer
from deepcover_lab.network.wiring import Wiring, adjacent_layers, wiring


class Subject:
    """A model (or its path) with inputs `x` and, if there are any, their labels `y`.

    The model gets `x * scale + offset`. The data shows which inputs are legal, unless `value_range`,
    `resolution`, `fixed`, `categories` or `valid` say; `oracle` gives the true label of any input.
    docs/reference/subject.md describes each option. Neither the model nor the data is changed.
    """

    def __init__(
        self,
        model: Any,
        x: Any,
        y: Any = None,
        *,
        scale: Any = None,
        offset: Any = 0,
        trust_scale: bool = False,
        value_range: Any = None,
        resolution: Any = None,
        fixed: Any = None,
        categories: Sequence[Sequence[str | int]] | None = None,
        valid: Callable[[Any], Any] | None = None,
        oracle: Callable[[Any], Any] | None = None,
        class_names: Sequence[str] | None = None,
        columns: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
        label: str | None = None,
        first_label: int = 0,
        output: str | int | None = None,
        head: str | None = None,
        name: str | None = None,
    ) -> None:
        opened = open_model(model, output)
        samples, y = load_samples(opened, x, y, label, columns)
        self.model, self.name = opened.source, name or opened.name
        self.samples, self.layout, self.columns = samples, samples.layout, samples.columns
        self.network, self.layers = opened.network, tuple(opened.network.layers)
        self.adjacent, self.opaque = tuple(adjacent_layers(self.network)), tuple(opened.opaque)
        self._wirings: dict[tuple[str, str], Wiring] = {}

        self._stated = Stated.of(samples.places, value_range, resolution, fixed, categories)
        self.domain = with_rule(find_domain(samples, self._stated, opened.id_positions), samples, valid)
        found = find_head(self.layer(self.network.output), y.values if y else None, head, opened.loss)
        self.head = replace(found, top_output=opened.top_output)
        labels = ask_oracle(oracle, samples, self.head, samples.flat) if y is None and oracle else y
        self.y, self.class_names, self.label_form = numbered_labels(
            labels, len(samples), self.head, class_names, first_label
        )
        self._classes = classes = self.y if self.head.classes else None
        self.known_labels = KnownLabels(
            samples, self.head, classes, self.class_names, self.label_form, oracle
        )
        self.known_labels.check_oracle()

        self.scale, self.offset = 1 if scale is None else scale, offset
        self.runner = Runner(opened, Scaling.of(scale, offset, self.layout, opened.dtype), self.head)
        self._pixels = RawPixels(self.runner, samples, classes, scale, offset)
        with np.errstate(over="ignore", invalid="ignore"):  # predict names that mistake
            self._pixels.check_scale_is_stated()
            checks.check_expected(self.runner, samples)
            checks.check_faithful(self.runner, samples.flat)
            scores = self.runner.scores(samples.flat, progress=True)
        self.predictions = self.head.labels(scores)
        self.truth = self.predictions if classes is None else classes
        if classes is not None and not trust_scale:
            self._pixels.check_scale_is_plausible(self.predictions == classes)
        if classes is not None and y is not None:
            checks.check_accuracy(self.predictions, classes, self.class_names)
        self.profile = Profile(self.runner, samples.flat, self.truth, scores)

    def __repr__(self) -> str:
        score = "" if self.accuracy is None else f", accuracy {self.accuracy:.2%}"
        return f"<Subject {self.name!r}: {len(self.layers)} layers, {len(self.samples):,} inputs{score}>"

    @property
    def x(self) -> Any:
        """The inputs: an array or, for a model that takes several, a dict or a list of arrays."""
        return self.samples.as_given

    @property
    def accuracy(self) -> float | None:
        """On the subject's data; None without labels, and for a regressor."""
        return None if self.truth is self.predictions else float(np.mean(self.truth == self.predictions))

    def values(
        self,
        x: Any,
        layers: Iterable[str] | None = None,
        edits: Edits | None = None,
        *,
        activated: bool = False,
    ) -> dict[str, Array]:
        """What the model computes on a batch in the data's units: each layer's u, or its v."""
        rows = x if isinstance(x, np.ndarray) else self.samples.like(x)
        return self.runner.values(rows, layers, edits, activated=activated)

    def predict(self, x: Any) -> Array:
        """The model's class numbers for a batch in the data's units; -1 throughout for a regressor."""
        return self.runner.predict(self.samples.like(x))

    def usual_scales(self) -> list[UsualScale]:
        """The usual ways to scale raw pixels, each with its accuracy. None for other data."""
        return self._pixels.scored_scales()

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
            feeders = " or ".join(repr(a) for a, b in self.adjacent if b == target)
            remedy = f"Take the condition from {feeders}." if feeders else "Choose a later decision."
            raise InputError(
                f"{source!r} and {target!r} are not adjacent: the first must feed the second. {remedy}"
            )
        if (source, target) not in self._wirings:
            self._wirings[source, target] = wiring(self.network, source, target)
        return self._wirings[source, target]

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        """Digests of the model, and of the data with all that says how it is read."""
        data = data_digest(self.samples.x, self.domain, self.runner.scaling, self._classes)
        return {"model": self.runner.model.fingerprint, "data": data}

    def has_format_1_data(self, digest: str, low: Array, high: Array) -> bool:
        """Is this the data of a format 1 suite with that digest and range?"""
        legal = [low, high], self._stated.resolution, self._stated.fixed
        return digest in format_1_digests(self.samples.x, *legal, self.runner.scaling, self._classes)


def check_subject(subject: Any) -> None:
    if not isinstance(subject, Subject):
        raise InputError(
            f"The first argument must be a Subject(model, x, y), not a {type(subject).__name__}."
        )
    subject.runner.model.check_unchanged()
