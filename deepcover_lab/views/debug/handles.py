"""x1 and x2 on the plane: each a dot with a tag, either of which can be dragged."""

from typing import Any

import numpy as np
from bokeh.models import CustomJS

from deepcover_lab.network.arrays import Array
from deepcover_lab.views import palette
from deepcover_lab.views.canvas import source

FRAME = 380  # pixels along each side of the plot
# x1 is the larger, so that both show when they coincide. Each tag is on a side of its own for the same reason.
SIZES, OFFSETS = np.array([20, 12]), np.array([-24, 22])
TAG = np.array([14, 11])  # half its width and height
SLACK = 14  # how far from its centre a press still takes a dot
COLOURS = {"fill": ["white", "#222"], "ink": ["#222", "white"]}
OFFER_GRIP = """
const {frame, canvas_view} = cb_context.index.get_one(cb_obj.origin), {x, y, offset} = points.data
for (const i of [0, 1]) {
  const [across, down] = [cb_obj.sx - frame.x_scale.compute(x[i]), cb_obj.sy - frame.y_scale.compute(y[i])]
  const onTag = Math.abs(across - offset[i]) <= tag[0] && Math.abs(down) <= tag[1]
  if (onTag || Math.hypot(across, down) <= slack) canvas_view.ui_event_bus.set_cursor("grab")
}
"""


class Handles:
    def __init__(self, plot: Any) -> None:
        self._source = points = source("x", "y", "name", "size", "offset", *COLOURS, name="inputs")
        plot.line("x", "y", source=points, color=palette.MUTED, line_dash="dotted", line_width=2)
        tags = plot.text("x", "y", "name", source=points, x_offset="offset", text_color="ink", padding=(3, 5))
        tags.glyph.update(
            text_align="center", text_baseline="middle", text_font_style="bold", text_font_size="13px"
        )
        tags.glyph.update(background_fill_color="fill", border_line_color="ink", border_radius=9)
        dots = plot.scatter(
            "x", "y", source=points, size="size", fill_color="fill", line_color="ink", line_width=2
        )
        dots.level = tags.level = "annotation"  # so that the frame does not cut an input on its edge
        arguments = {"points": points, "tag": TAG.tolist(), "slack": SLACK}
        plot.js_on_event("mousemove", CustomJS(args=arguments, code=OFFER_GRIP))

    def place(self, inputs: Array) -> None:
        """`inputs` is (2, 2): x1, then x2."""
        self._inputs = inputs
        columns = {"x": inputs[:, 0], "y": inputs[:, 1], "size": SIZES, "offset": OFFSETS}
        self._source.data = {"name": ["x1", "x2"], **COLOURS, **{k: v.tolist() for k, v in columns.items()}}

    def under(self, pointer: Array, window: Array) -> int | None:
        """The input whose dot or tag is on top there, or else one that is close. Both are in the data's units."""
        pixels = (pointer - self._inputs) / np.ptp(window, axis=0) * FRAME
        away, from_tags = np.hypot(*pixels.T), np.abs(pixels - np.outer(OFFSETS, (1, 0)))
        for hits in (away <= SIZES / 2 + 1, (from_tags <= TAG).all(axis=1)):
            if hits.any():
                return int(hits[1])
        return int(away.argmin()) if away.min() <= SLACK else None
