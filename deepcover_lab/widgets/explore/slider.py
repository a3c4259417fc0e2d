"""The slider from x1 to x2, with play."""

from pathlib import Path

import anywidget
import traitlets


class PathSlider(anywidget.AnyWidget):
    """`marks` gives the positions where things change. Call `drawn` after each move, to get the next."""

    _esm = Path(__file__).with_name("slider.js").read_text(encoding="utf-8")
    value = traitlets.Float(1.0, min=0, max=1).tag(sync=True)
    marks = traitlets.Dict().tag(sync=True)

    def move_to(self, value: float) -> None:
        """Also stops the play."""
        self.value = value
        self.send({"kind": "moved"})

    def drawn(self) -> None:
        self.send({"kind": "drawn"})
