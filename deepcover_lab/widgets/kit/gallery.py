"""Cards to click, a page at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as ui

from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.picker import Picker


class Gallery(ui.VBox):
    """`draw` gives an item's HTML, and `on_pick` gets the item that is clicked. `width` is a card's least."""

    def __init__(
        self, title: str, draw: Callable[[Any], str], on_pick: Callable[[Any], object], page: int, width: int
    ) -> None:
        self._title, self._draw, self._page, self._width = title, draw, page, width
        self._heading = ui.HTML().add_class("dc-wide")
        self.earlier, self.later = (ui.Button(description=name) for name in ("Previous", "Next"))
        self.earlier.on_click(lambda _: self._turn_to(self._first - page))
        self.later.on_click(lambda _: self._turn_to(self._first + page))
        self.cards = Picker(lambda place: on_pick(self._items[place]))
        super().__init__([style.controls(self._heading, self.earlier, self.later), self.cards])
        self.add_class("dc-card").add_class("dc-gallery")

    def show(self, items: Sequence[Any], note: str) -> None:
        self._items, self._note = items, note
        self._turn_to(0)

    def _turn_to(self, first: int) -> None:
        count = len(self._items)
        self._first = first = max(first, 0)
        places = range(first, min(first + self._page, count))
        where = f"{first + 1:,} to {places.stop:,} of {count:,}. " * bool(places)
        self._heading.value = style.heading_html(self._title, where + self._note)
        self.earlier.disabled, self.later.disabled = first == 0, places.stop >= count
        for button in (self.earlier, self.later):
            style.set_visible(button, count > self._page)
        cards = "".join(f"<button data-pick='{n}'>{self._draw(self._items[n])}</button>" for n in places)
        self.cards.value = f"<div class='dc-cards' style='--dc-width: {self._width}px'>{cards}</div>"
