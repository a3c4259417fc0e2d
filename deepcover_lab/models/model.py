"""What the rest of the package needs of a model, whichever library runs it.

Inputs are (batch, size) in the model's units. Results are (batch, neurons) for each layer.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.graph import Edits, Engine, Network

OFF = -np.inf  # as an edit: the neuron's v becomes zero


class Expectations(NamedTuple):
    """What the model's first layer reveals of the inputs that it was made for."""

    layer: str = ""
    is_scaler: bool = False  # so raw pixels need no scale
    reads_ids: bool = False
    vocabulary: int | None = None
    moments: tuple[Array, Array] | None = None  # each input value's mean and variance in training


class Model(Engine, Protocol):
    source: Any  # the user's own object
    name: str
    declared_shape: tuple[int | None, ...]  # of one input
    output: int | None  # which of several outputs is tested
    loss: str  # that it was trained with, such as "binarycrossentropy"; or empty
    input_shape: Shape  # this and the rest are set by `build`
    network: Network
    dtype: type[np.floating]
    batch: int  # inputs to run at once
    expectations: Expectations

    def build(self, input_shape: Shape) -> None: ...

    def for_output(self, given: Any) -> Any:
        """The labels of the tested output, from those given for each."""

    def run(
        self, x: Array, layers: Iterable[str], edits: Edits | None = None, *, activated: bool = False
    ) -> dict[str, Array]:
        """Each layer's u or, if `activated`, its v."""

    def check_faithful(self, x: Array) -> None:
        """Raises unless `run` gives, on these few inputs, what the user's model does when called whole."""

    def check_unchanged(self) -> None:
        """Raises if the user has changed the model since `build`."""

    @property
    def fingerprint(self) -> str: ...
