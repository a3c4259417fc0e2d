"""The pair: conditions wired to the decision, each edge as wide as its share of the decision's change."""

import numpy as np
from bokeh.models import Bezier, Scatter

from deepcover_lab.debug.scene import OTHERS, Scene
from deepcover_lab.network.arrays import Array
from deepcover_lab.views import palette
from deepcover_lab.views.canvas import add_text, canvas, fill, source
from deepcover_lab.views.text import number, shorten

WIDTH, HEIGHT = 260, 112
LEFT, RIGHT, WIDEST = 104, 190, 11


class PairView:
    def __init__(self) -> None:
        self.figure = plot = canvas(WIDTH, HEIGHT, "pair")
        plot.styles = {"height": f"{HEIGHT}px"}
        self._edges = source("y", "width", "colour")
        self._nodes = source("x", "y", "size", "fill", "ring", name="nodes")
        middle, bend = HEIGHT / 2, (LEFT + RIGHT) / 2
        curve = Bezier(x0=LEFT, y0="y", cx0=bend, cy0="y", cx1=bend, cy1=middle, x1=RIGHT, y1=middle)
        curve.update(line_width="width", line_color="colour")
        plot.add_glyph(self._edges, curve)
        node = Scatter(x="x", y="y", size="size", fill_color="fill", line_color="ring", line_width=3)
        plot.add_glyph(self._nodes, node)
        self._names = add_text(plot, 11, text_font_style="bold")
        self._texts = add_text(plot, 11)

    def show(self, scene: Scene) -> None:
        witness, edges = scene.witness, scene.edges
        largest = max(abs(edge.effect) for edge in edges) or 1
        step = HEIGHT / (OTHERS + 2)
        self._rows = HEIGHT / 2 + (np.arange(len(edges)) - (len(edges) - 1) / 2) * step
        name = shorten(witness.decision.layer, 7)
        lines = []
        texts: list[tuple] = []
        names = [(WIDTH - 2, HEIGHT / 2 - 28, f"{name}[{witness.decision.neurons[0]}]", "right")]
        for y, edge in zip(self._rows, edges):
            colour = palette.CONDITION if edge.is_chosen else f"{palette.MUTED}70"
            lines.append((y, 0.75 + WIDEST * abs(edge.effect) / largest, colour))
            label = f"{len(edge.neurons):,} {'neurons' if edge.is_chosen else 'others'}"
            if len(edge.neurons) == 1:
                label = f"{shorten(witness.condition.layer, 7)}[{edge.neurons[0]}]"
            (names if edge.is_chosen else texts).append((LEFT - 11, y, label, "right"))
        fill(self._edges, lines[::-1])  # the chosen edge goes on top
        fill(self._names, names)
        self._labels = texts

    def move(self, scene: Scene, u: dict[str, Array]) -> None:
        """Colour the neurons by their signs at one input."""
        witness, nodes = scene.witness, []
        for y, edge in zip(self._rows, scene.edges):
            ring = palette.CONDITION if edge.is_chosen else None
            nodes.append(
                (LEFT, y, 14 if ring else 12, _colour(u[witness.condition.layer][edge.neurons]), ring)
            )
        decision = u[witness.decision.layer][witness.decision.neurons[0]]
        fill(self._nodes, [*nodes, (RIGHT, HEIGHT / 2, 28, _colour(decision), palette.DECISION)])
        fill(self._texts, [*self._labels, (WIDTH - 2, HEIGHT / 2 + 28, f"u = {number(decision)}", "right")])


def _colour(u: Array) -> str:
    return palette.POSITIVE if np.all(u >= 0) else palette.NEGATIVE if np.all(u < 0) else palette.MUTED
