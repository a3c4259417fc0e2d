"""What the lab's pictures share: a bare figure, and sources that change in place."""

from collections.abc import Sequence
from typing import Any

from bokeh.core.properties import value
from bokeh.models import ColumnDataSource, Plot, Range1d, Text

FONT = "system-ui, sans-serif"
EDGES: dict[str, Any] = {side: side for side in ("top", "bottom", "left", "right")}  # a Quad's columns


def canvas(width: float, height: float, name: str) -> Plot:
    """A figure with no axes that fills its parent's width. Its coordinates run right and down.

    Its glyphs have one look: none is selected, muted or thinned.
    """
    plot = Plot(
        name=name,
        tags=["plain"],
        lod_threshold=None,
        x_range=Range1d(start=0, end=width),
        sizing_mode="stretch_width",
        height=None,
        min_border=0,
        toolbar_location=None,
        outline_line_color=None,
        y_range=Range1d(start=height, end=0),
    )
    resize(plot, width, height)
    return plot


def resize(plot: Plot, width: float, height: float, least: float = 0) -> None:
    """On a narrow page the figure shrinks in proportion, but to no less than `least` pixels high."""
    plot.y_range.update(start=height)
    plot.styles = {"aspect-ratio": f"{width} / {height}", "height": "auto", "min-height": f"{least}px"}


def source(*columns: str, name: str | None = None) -> ColumnDataSource:
    return ColumnDataSource({column: [] for column in columns}, name=name)


def fill(target: ColumnDataSource, rows: Sequence[Sequence[Any]]) -> None:
    """Replace the data by these rows, in the order of the source's columns."""
    target.data = {name: [row[i] for row in rows] for i, name in enumerate(target.data)}


def add_text(plot: Plot, size: int = 12, **look: Any) -> ColumnDataSource:
    """Rows of (x, y, text, align). Unlike a title or an axis label, this glyph never reads `$$` as maths."""
    texts = source("x", "y", "text", "align")
    look |= {"text_baseline": "middle", "text_font": value(FONT), "text_font_size": f"{size}px"}
    plot.add_glyph(texts, Text(x="x", y="y", text="text", text_align="align", **look))
    return texts
