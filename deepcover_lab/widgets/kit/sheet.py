"""Figures and text in one widget, so that they change together."""

import re
from collections.abc import Sequence

import anywidget
import traitlets
from bokeh.models import ColumnDataSource, Plot

from deepcover_lab.widgets.kit.host import BokehHost, Keys


class Sheet(BokehHost):
    """HTML with places to fill. All that changes in one `hold()` reaches the page in one message.

    | an element with | takes |
    | --- | --- |
    | `data-figure` | The next of `figures`. |
    | `data-text="name"` | The HTML that `write(name=...)` gives. |
    | `data-class="name"` | The class that `write(name=...)` gives. |
    | `data-inset` | The anywidget `inset`. |
    | `data-key="name"` | Clicks, which count as that key. |
    """

    _markup = traitlets.Unicode().tag(sync=True)
    inset = anywidget.WidgetTrait().tag(sync=True)

    def __init__(
        self, markup: str, figures: Sequence[Plot], keys: Keys, inset: anywidget.AnyWidget | None = None
    ) -> None:
        names = re.findall(r'data-(?:text|class)="(\w+)"', markup)
        self._texts = ColumnDataSource({name: [""] for name in names}, name="sheet")
        super().__init__(*figures, self._texts, keys=keys, _markup=markup, inset=inset)

    def read(self) -> dict[str, str]:
        return {name: html for name, [html] in self._texts.data.items()}

    def write(self, **texts: str) -> None:
        self._texts.data.update({name: [html] for name, html in texts.items()})

    def close(self) -> None:
        if self.inset is not None:
            self.inset.close()
            self.inset.layout.close()
        super().close()


def button_html(text: str, key: str | None = None) -> str:
    return f'<button type="button" class="jupyter-button" data-key="{key or text}">{text}</button>'
