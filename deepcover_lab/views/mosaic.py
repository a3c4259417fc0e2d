"""Where each neuron of a layer goes in a picture: a block of cells, or a tile for each channel."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Layer

CELLS = 24_000  # about as many as a panel has pixels
TILE_SIDE = 76
ROW = 24  # neurons in a row of a small dense layer


class Mosaic:
    """One page of a layer, of about `CELLS` at most. Large feature maps show every `stride`-th neuron."""

    def __init__(self, layer: Layer, page: int = 0, aspect: float = 2.4) -> None:
        self.layer = layer
        self._grid = layer.grid
        rows, columns, self.all_channels = self._grid.shape
        self.has_maps = rows * columns > 1
        self.stride = math.ceil(max(rows, columns) / (TILE_SIDE if rows > 1 else 4 * TILE_SIDE))
        self._gap = int(self.has_maps)
        self._tile = tuple(math.ceil(side / self.stride) + self._gap for side in (rows, columns))
        fit = max(1, CELLS // math.prod(self._tile))
        self.per_page = self.all_channels if self.all_channels <= fit else 2 ** int(math.log2(fit))
        self.pages = math.ceil(self.all_channels / self.per_page)
        self.channels = self.channels_on(min(page, self.pages - 1))
        if self.has_maps:
            wanted = math.log2(self.per_page * self._tile[1] / (aspect * self._tile[0])) / 2
            self._across = math.ceil(self.per_page / 2 ** max(0, round(wanted)))
        else:
            self._across = min(self.per_page, max(ROW, math.ceil(math.sqrt(5 * self.per_page))))
        down = math.ceil(self.per_page / self._across)
        self.shape = (down * self._tile[0] - self._gap, self._across * self._tile[1] - self._gap)

    def channels_on(self, page: int) -> range:
        return range(page * self.per_page, min((page + 1) * self.per_page, self.all_channels))

    @property
    def omissions(self) -> list[str]:
        """What keeps this page from showing the whole layer, in words."""
        kind = "channels" if self.has_maps else "neurons"
        page = f"{kind} {self.channels[0]} to {self.channels[-1]} of {self.all_channels}"
        return [page] * (self.pages > 1) + [f"one row and column in {self.stride}"] * (self.stride > 1)

    def page_of(self, neuron: int) -> int:
        return int(coordinates(self.layer, np.array(neuron))[2]) // self.per_page

    @cached_property
    def numbers(self) -> Array:
        """(rows, columns): the neuron that each cell shows, or -1."""
        numbers = np.full(self.shape, -1, np.int32)
        shown, rows, columns = self.place(self._page[:: self.stride, :: self.stride].ravel())
        numbers[rows, columns] = shown
        return numbers

    def place(self, neurons: Array) -> tuple[Array, Array, Array]:
        """Those of the neurons that are on this page, with their cells' rows and columns."""
        row, column, channel = coordinates(self.layer, neurons)
        here = (channel >= self.channels.start) & (channel < self.channels.stop)
        down, across = np.divmod(channel[here] - self.channels.start, self._across)
        rows = down * self._tile[0] + row[here] // self.stride
        return neurons[here], rows, across * self._tile[1] + column[here] // self.stride

    def beside(self, neuron: int, down: int, across: int) -> int | None:
        """The next neuron that way: in its own feature map, even where that is thinned; else in the picture."""
        row, column, channel = map(int, coordinates(self.layer, np.array(neuron)))
        if 0 <= row + down < self._grid.shape[0] and 0 <= column + across < self._grid.shape[1]:
            return int(self._grid[row + down, column + across, channel])
        for row, column in zip(*self.place(np.array([neuron]))[1:]):
            line = self.numbers[row::down, column] if down else self.numbers[row, column::across]
            return next((int(other) for other in line[1:] if other >= 0), None)
        return None

    def within(self, top: int, bottom: int, left: int, right: int) -> Array:
        """Every neuron under a block of cells, ends included."""
        if top > bottom or left > right:
            return np.zeros(0, int)
        neurons, rows, columns = self.place(self._page.ravel())
        return np.sort(neurons[(rows >= top) & (rows <= bottom) & (columns >= left) & (columns <= right)])

    def blocks(self, neurons: Array) -> list[tuple[int, int, int, int]]:
        """(top, bottom, left, right) around the neurons: one for a tile's full rectangle, else one a cell."""
        _, rows, columns = self.place(neurons)
        cells = np.unique(np.column_stack([rows, columns]), axis=0)
        tiles = cells[:, 0] // self._tile[0] * self._across + cells[:, 1] // self._tile[1]
        blocks = []
        for tile in np.unique(tiles):
            own = cells[tiles == tile]
            (top, left), (bottom, right) = own.min(axis=0).tolist(), (own.max(axis=0) + 1).tolist()
            is_full = len(own) == (bottom - top) * (right - left)
            blocks += (
                [(top, bottom, left, right)] if is_full else [(r, r + 1, c, c + 1) for r, c in own.tolist()]
            )
        return blocks

    @property
    def _page(self) -> Array:
        return self._grid[:, :, self.channels.start : self.channels.stop]


class Window(NamedTuple):
    """These rows and columns of a mosaic, drawn from (left, top) in cells of this size."""

    mosaic: Mosaic
    rows: range
    columns: range
    cell: float
    left: float = 0
    top: float = 0

    @property
    def numbers(self) -> Array:
        return self.crop(self.mosaic.numbers)

    def crop(self, cells: Array) -> Array:
        return cells[self.rows.start : self.rows.stop, self.columns.start : self.columns.stop]

    def around(self, neuron: int) -> Window:
        """Itself if it shows the neuron; else moved to have that in the middle."""
        _, rows, columns = self.mosaic.place(np.array([neuron]))
        is_shown = all(int(r) in self.rows and int(c) in self.columns for r, c in zip(rows, columns))
        return self if is_shown else self.centred_on(neuron)

    def centred_on(self, neuron: int) -> Window:
        def side(middle: Array, length: int, whole: int) -> range:
            start = min(max(0, int(middle.sum()) - length // 2), whole - length)  # 0 if on another page
            return range(start, start + length)

        cell, lengths = self.mosaic.place(np.array([neuron]))[1:], (len(self.rows), len(self.columns))
        rows, columns = map(side, cell, lengths, self.mosaic.shape)
        return self._replace(rows=rows, columns=columns)

    def under(self, x0: float, y0: float, x1: float, y1: float) -> Array:
        """The neurons on show under a box with these opposite corners."""
        top, bottom = sorted(self.rows.start + int((y - self.top) // self.cell) for y in (y0, y1))
        left, right = sorted(self.columns.start + int((x - self.left) // self.cell) for x in (x0, x1))
        rows, columns = self.rows, self.columns
        return self.mosaic.within(
            max(top, rows[0]), min(bottom, rows[-1]), max(left, columns[0]), min(right, columns[-1])
        )

    def boxes(self, blocks: list[tuple[int, int, int, int]]) -> Array:
        """(blocks on show, 4): their top, bottom, left and right in the picture."""
        first = np.repeat([self.rows.start, self.columns.start], 2)
        cells = np.clip(
            np.reshape(blocks, (-1, 4)) - first, 0, np.repeat([len(self.rows), len(self.columns)], 2)
        )
        cells = cells[(cells[:, ::2] < cells[:, 1::2]).all(axis=1)]
        return cells * self.cell + np.repeat([self.top, self.left], 2)


def coordinates(layer: Layer, neurons: Array) -> tuple[Array, Array, Array]:
    """The neurons' rows, columns and channels, as in `layer.grid`."""
    shape = (*layer.shape[1:], layer.shape[0]) if layer.channels_first else layer.shape
    columns, channels = (1, 1, *shape)[-2:]
    if layer.channels_first:
        channel, place = np.divmod(neurons, layer.size // channels)
    else:
        place, channel = np.divmod(neurons, channels)
    return place // columns, place % columns, channel
