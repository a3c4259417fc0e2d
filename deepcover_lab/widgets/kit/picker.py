"""HTML with buttons in it."""

from collections.abc import Callable
from pathlib import Path

import anywidget
import traitlets


class Picker(anywidget.AnyWidget):
    """A click on an element of `value` with `data-pick='3'` calls `pick(3)`."""

    _esm = Path(__file__).with_name("picker.js").read_text(encoding="utf-8")
    value = traitlets.Unicode().tag(sync=True)

    def __init__(self, pick: Callable[[int], object]) -> None:
        super().__init__()
        self.pick = pick
        self.on_msg(lambda _widget, message, _buffers: pick(message["pick"]))
