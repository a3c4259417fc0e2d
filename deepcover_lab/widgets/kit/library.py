"""BokehJS, as the page gets it."""

from pathlib import Path

import anywidget
import bokeh
import traitlets
from bokeh.util.paths import static_path

LIBRARY = static_path() / "js" / "bokeh.min.js"  # no figure here needs WebGL, or Bokeh's own widgets


class BokehWidget(anywidget.AnyWidget):
    # Text and not a path: anywidget keeps every widget of a class that gives it a path, for good.
    _esm = Path(__file__).with_name("host.js").read_text(encoding="utf-8")
    _bokeh_version = traitlets.Unicode(bokeh.__version__).tag(sync=True)


class Preload(BokehWidget):
    """Never shown. It lets the page load its scripts while the kernel is busy, and then closes."""

    _library = traitlets.Bytes().tag(sync=True)

    def __init__(self) -> None:
        super().__init__(_library=LIBRARY.read_bytes())
        self.on_msg(lambda *_: self.close())
