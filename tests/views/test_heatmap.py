from types import SimpleNamespace

import numpy as np
import pytest

from deepcover_lab.network.graph import Layer
from deepcover_lab.views.heatmap import Heatmap, Mark, Panel, Row, flipped
from deepcover_lab.views.mosaic import CELLS, Mosaic, coordinates

SHAPES = [((70,), False), ((9, 5), False), ((6, 7, 5), False), ((5, 6, 7), True), ((40, 40, 50), False)]


@pytest.mark.parametrize(("shape", "channels_first"), SHAPES)
def test_the_pages_show_every_neuron_once_at_its_place(shape, channels_first):
    layer = Layer("a", shape, "relu", 0, 0, channels_first)
    neurons = np.arange(layer.size)
    np.testing.assert_array_equal(layer.grid[coordinates(layer, neurons)], neurons)
    pages = [Mosaic(layer, page).numbers for page in range(Mosaic(layer).pages)]
    np.testing.assert_array_equal(np.sort(np.concatenate([page[page >= 0] for page in pages])), neurons)


def test_a_tile_is_a_channels_feature_map():
    layer = Layer("a", (6, 7, 5), "relu", 0, 0)
    mosaic = Mosaic(layer)
    np.testing.assert_array_equal(mosaic.numbers[:6, 8:15], layer.grid[:, :, 1])
    np.testing.assert_array_equal(mosaic.within(0, 5, 8, 14), layer.grid[:, :, 1].ravel())
    assert mosaic.blocks(layer.grid[2:4, 1:4, 1].ravel()) == [(2, 4, 9, 12)]


def drawn(heatmap, name):
    return heatmap.figure.select_one({"name": name}).data


def test_the_arrow_keys_cross_a_thinned_map_and_its_neighbours_and_the_zoom_follows():
    layer, picks = Layer("a", (80, 80, 4), "relu", 0, 0), []
    heatmap = Heatmap(["x1"], lambda _layer, neurons, _adds: picks.extend(neurons), width=300)
    heatmap.show([Row(Mosaic(layer), [Panel(np.ones(layer.size), "u")])])
    heatmap.mark([Mark("a", [layer.grid[0, 50, 0]], "red")])
    [cell] = drawn(heatmap, "panels")["cell"]
    heatmap.zoom_by(4)
    assert drawn(heatmap, "panels")["cell"] == [4 * cell]
    heatmap.move(-1, 0)
    for _ in range(31):
        heatmap.move(0, 1)
    assert picks == [*layer.grid[0, 51:, 0], *layer.grid[0, :2, 1]]
    [shown], marks = drawn(heatmap, "panels")["numbers"], drawn(heatmap, "marks")
    assert layer.grid[0, 0, 1] in shown and shown.size < 80 * 80 / 8
    x, y = (np.mean([marks[a], marks[b]]) for a, b in (("left", "right"), ("top", "bottom")))
    heatmap._click(SimpleNamespace(x=x, y=y, modifiers={}))
    assert picks[-1] == layer.grid[0, 0, 1]


@pytest.mark.parametrize(("count", "dots"), [(300, 300), (301, 0)])
def test_every_flip_gets_a_dot_or_none_does(count, dots):
    layer = Layer("a", (40, 40, 8), "relu", 0, 0)
    heatmap = Heatmap(["flipped"], print, width=300)
    heatmap.show([Row(Mosaic(layer), [flipped(np.ones(layer.size), np.arange(layer.size) - count)])])
    assert len(heatmap._dots.data["x"]) == dots


def test_three_million_neurons_send_one_small_page_and_lose_no_flip_on_it():
    layer = Layer("a", (224, 224, 64), "relu", 0, 0)
    u1 = np.ones(layer.size, np.float32)
    u2 = u1.copy()
    u2[layer.grid[1, 1, 0]] = -1  # between the rows and columns that are drawn
    heatmap = Heatmap(["x1", "flipped"], print)
    heatmap.show([Row(Mosaic(layer), [Panel(u1, "u"), flipped(u1, u2)])])
    assert all(image.size <= CELLS for image in heatmap.figure.select_one({"name": "images"}).data["image"])
    assert len(heatmap._dots.data["x"]) == 1
