"""The colours of a heatmap's cells."""

from typing import NamedTuple

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.views import palette
from deepcover_lab.views.mosaic import Mosaic

SHADES = 32
GAP, QUIET, FIRST_NEGATIVE, FIRST_POSITIVE = 0, 1, 2, 2 + SHADES
PALETTE = ["#00000000", f"{palette.MUTED}2e"] + [
    f"{colour}{round(alpha):02x}"
    for colour in (palette.NEGATIVE, palette.POSITIVE)
    for alpha in np.linspace(85, 255, SHADES)
]


class Panel(NamedTuple):
    """A value for each neuron. Orange from zero up and blue below, at full strength from `scale`.

    With `only`, a mask, just those are coloured, by the sign of `signs`.
    """

    values: Array
    meaning: str
    scale: float | None = None
    only: Array | None = None
    signs: Array | None = None

    def shades(self, mosaic: Mosaic) -> Array:
        """Each cell's place in the palette. In a thinned map, a cell shows any of `only` that lies under it."""
        if self.only is None:
            values = self.values[mosaic.numbers]
            strength = np.sqrt(np.minimum(np.abs(values) / (self.scale or np.abs(values).max() or 1), 1))
            shades = np.where(values >= 0, FIRST_POSITIVE, FIRST_NEGATIVE) + np.rint(strength * (SHADES - 1))
        else:
            shades, (neurons, *cells) = np.full(mosaic.shape, QUIET), mosaic.place(np.flatnonzero(self.only))
            signs = (self.values if self.signs is None else self.signs)[neurons]
            shades[*cells] = np.where(signs >= 0, FIRST_POSITIVE, FIRST_NEGATIVE) + SHADES - 1
        return np.where(mosaic.numbers < 0, GAP, np.nan_to_num(shades, nan=QUIET)).astype(np.uint8)
