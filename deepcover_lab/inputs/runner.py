"""The model, run on inputs in the data's units."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.inputs.labels import Head
from deepcover_lab.inputs.scaling import Scaling
from deepcover_lab.models.model import Model
from deepcover_lab.network.arrays import Array, slices
from deepcover_lab.network.graph import Edits
from deepcover_lab.progress_bar import progress_bar

STREAM_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Runner:
    model: Model
    scaling: Scaling
    head: Head

    def values(
        self,
        x: Array,
        layers: Iterable[str] | None = None,
        edits: Edits | None = None,
        *,
        activated: bool = False,
    ) -> dict[str, Array]:
        """What the user's model computes: each layer's u, or its v. All are (inputs, neurons)."""
        names = self.model.network.layers if layers is None else layers
        return self.model.run(self.scaling(x), names, edits, activated=activated)

    def batches(
        self, x: Array, layers: Iterable[str] | None = None
    ) -> Iterator[tuple[slice, dict[str, Array]]]:
        """The layers' u for a few of the inputs at a time, so that memory stays small."""
        names = tuple(self.model.network.layers if layers is None else layers)
        per_input = math.prod(x.shape[1:]) + sum(self.model.network.layers[name].size for name in names)
        count = max(1, STREAM_VALUES // per_input // self.model.batch) * self.model.batch
        for rows in slices(len(x), count):
            yield rows, self.values(x[rows], names)

    def predict(self, x: Array) -> Array:
        """The model's labels; -1 throughout for a regressor."""
        return self.head.labels(self.scores(x))

    def scores(self, x: Array, progress: bool = False) -> Array:
        """The output layer's u, once it is seen to be finite. A regressor's, which may be large, is not kept."""
        kept = []
        with progress_bar(progress, "Opening", "inputs", len(x)) as bar:
            for rows, values in self.batches(x, [self.head.layer]):
                u = values[self.head.layer]
                if (bad := ~np.isfinite(u).all(axis=1)).any():
                    raise InputError(
                        f"The model gives NaN or infinity on input {rows.start + bad.argmax()}. Check the scale."
                    )
                kept.append(u if self.head.classes else np.empty((len(u), 0)))
                bar.update(len(u))
        return np.concatenate(kept)
