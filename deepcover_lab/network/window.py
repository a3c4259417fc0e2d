"""Which input positions a convolution or a pool reads, in any number of dimensions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Window:
    """`taps[p, t]` is the input position that tap t of output position p reads; `positions` is padding."""

    taps: np.ndarray
    positions: int

    @classmethod
    def sliding(
        cls,
        shape: Sequence[int],
        size: Sequence[int],
        strides: Sequence[int],
        padding: str,
        dilation: Sequence[int] | None = None,
    ) -> Window:
        dilation = dilation or [1] * len(shape)
        spans = [(k - 1) * d + 1 for k, d in zip(size, dilation)]
        positions = math.prod(shape)
        grid = np.arange(positions, dtype=np.int32).reshape(shape)
        pads = [_padding(*axis, padding) for axis in zip(shape, spans, strides)]
        views = np.lib.stride_tricks.sliding_window_view(np.pad(grid, pads, constant_values=positions), spans)
        taps = views[tuple(slice(None, None, step) for step in (*strides, *dilation))]
        return cls(taps.reshape(-1, math.prod(size)), positions)

    def repeated(self, times: int) -> Window:
        """Over that many inputs that lie one after another, such as frames."""
        shifted = self.taps + self.positions * np.arange(times, dtype=np.int32)[:, None, None]
        taps = np.where(self.taps < self.positions, shifted, self.positions * times)
        return Window(taps.reshape(-1, self.taps.shape[1]), self.positions * times)

    def tiled(self, count: int) -> tuple[Window, np.ndarray]:
        """A window for `count` outputs at a time, which reads what they share once; and each old tap's new place."""
        taps = self.taps.reshape(-1, count * self.taps.shape[1])
        sums = self._random[: len(taps)] @ taps.astype(np.uint64)  # equal only for equal columns
        _, distinct, places = np.unique(sums, return_index=True, return_inverse=True)
        order = np.argsort(distinct)
        wider = Window(taps.take(distinct[order], axis=1), self.positions)
        return wider, order.argsort()[places].reshape(count, -1)

    @cached_property
    def _random(self) -> np.ndarray:
        return np.random.default_rng(0).integers(0, 2**64, len(self.taps), np.uint64)

    def gather(self, x: np.ndarray, fill: float = 0) -> np.ndarray:
        """(batch, positions * channels) -> (batch, outputs, taps, channels)."""
        x = x.reshape(len(x), self.positions, -1)
        if self._is_padded:
            x = np.concatenate([x, np.full_like(x[:, :1], fill)], axis=1)
        return x.take(self.taps, axis=1, mode="clip")

    def scatter(self, parts: np.ndarray, places: np.ndarray, batch: int) -> np.ndarray:
        """The transpose of `gather`: (places, taps, channels) -> (batch, positions * channels).

        `places` counts through (batch, outputs). The rest are taken as zero.
        """
        row, output = np.divmod(places, len(self.taps))
        targets = (self.taps[output] + (self.positions + 1) * row[:, None]).ravel()
        entries = (np.ones(len(targets), parts.dtype), targets, np.arange(len(targets) + 1))
        readers = sparse.csc_array(entries, shape=(batch * (self.positions + 1), len(targets)))
        summed = readers @ parts.reshape(len(targets), parts.shape[2])
        return summed.reshape(batch, self.positions + 1, -1)[:, :-1].reshape(batch, -1)

    def scatter_all(self, parts: np.ndarray) -> np.ndarray:
        """The same from every place: (batch, outputs * taps, channels) -> (batch, positions, channels)."""
        summed = self._readers @ parts.swapaxes(0, 1).reshape(self.taps.size, -1)
        return summed.reshape(self.positions, len(parts), -1).swapaxes(0, 1)

    @cached_property
    def _is_padded(self) -> bool:
        return bool((self.taps == self.positions).any())

    @cached_property
    def _readers(self) -> sparse.csr_array:
        entries = (np.ones(self.taps.size, np.float32), self.taps.ravel(), np.arange(self.taps.size + 1))
        return sparse.csc_array(entries, shape=(self.positions + 1, self.taps.size)).tocsr()[:-1]

    def matrix(self) -> sparse.csr_array:
        """(outputs, positions): one where the output reads the position."""
        output, tap = np.nonzero(self.taps < self.positions)
        entries = (np.ones(len(output), bool), (output.astype(np.int32), self.taps[output, tap]))
        return sparse.csr_array(entries, shape=(len(self.taps), self.positions))


def _padding(length: int, span: int, stride: int, padding: str) -> tuple[int, int]:
    if padding == "causal":
        return span - 1, 0
    total = max((math.ceil(length / stride) - 1) * stride + span - length, 0) if padding == "same" else 0
    return total // 2, total - total // 2
