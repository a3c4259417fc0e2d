"""What the rest of the package needs of a model, whichever library runs it.

Inputs are (batch, size) in the model's units; where a model has several, each is flattened and they are joined
in the order of `declared_shapes`. Results are (batch, neurons) for each layer.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.graph import Edits, Engine, Network

OFF = -np.inf  # as an edit: the neuron's v becomes zero
WEIGHTS_CHANGED = "The model's weights have changed since this Subject was made. Make a new Subject."
IN_16_BITS = "The model computes in {}, too coarsely to prove a sign, so it is tested as a float32 copy."


class Expectations(NamedTuple):
    """What the model's first layer reveals of an input that it was made for."""

    layer: str = ""
    is_scaler: bool = False  # so raw pixels need no scale
    reads_ids: bool = False  # in all of the input's values
    vocabulary: int | None = None
    moments: tuple[Array, Array] | None = None  # each input value's mean and variance in training


class WeightRole(NamedTuple):
    layer: str  # the first whose u the weight feeds
    axis: int | None  # the weight's axis that runs over that layer's channels, if it has one
    is_kernel: bool  # of a dense layer or a convolution


class Model(Engine, Protocol):
    source: Any  # the user's own object
    name: str
    declared_shapes: dict[str, tuple[int | None, ...]]  # of each input, with no batch axis
    output: int | None  # which of several outputs is tested
    loss: str  # that it was trained with, such as "binarycrossentropy"; or empty
    input_shapes: dict[str, Shape]  # this and the rest are set by `build`
    network: Network
    dtype: type[np.floating]
    batch: int  # inputs to run at once
    input_expectations: dict[str, Expectations]
    id_positions: Array  # the input values that are read as ids
    opaque: dict[str, float]  # the layers that hide neurons, each with its share of the weights
    notes: tuple[str, ...]  # where what is tested differs from what the user may expect
    weights: dict[str, Array]  # those in floating point that the output depends on, by a readable path
    weight_roles: dict[str, WeightRole]

    def build(self, *shapes: Shape) -> None:
        """Takes a shape for each input."""

    def for_output(self, given: Any) -> Any:
        """The labels of the tested output, from those given for each."""

    def run(
        self, x: Array, layers: Iterable[str], edits: Edits | None = None, *, activated: bool = False
    ) -> dict[str, Array]:
        """Each layer's u or, if `activated`, its v."""

    def with_weights(self, changed: Mapping[str, Array]) -> Model:
        """A twin to run, with these weights in place of its own. The user's model is left as it is."""

    def top_output(self, u: Array) -> Array:
        """From the output layer's u: where the model's own output is largest. Of outputs that tie, the first."""

    def check_faithful(self, x: Array) -> None:
        """Raises unless `run` gives, on these few inputs, what the user's model does when called whole."""

    def check_unchanged(self) -> None:
        """Raises if the user has changed the model since `build`."""

    @property
    def fingerprint(self) -> str:
        """A digest of all that decides what the model computes, but not of its names."""

    @property
    def format_1_fingerprint(self) -> str:
        """It misses some settings, and is empty where it cannot be told."""
