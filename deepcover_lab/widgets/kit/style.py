"""The small parts that the tabs share."""

import traceback
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from deepcover_lab.errors import InputError
from deepcover_lab.views.style import heading_html, style_html
from deepcover_lab.views.text import escape


def stylesheet() -> widgets.HTML:
    """Invisible. It styles whatever is inside a widget with the class `dc-lab`."""
    return hidden(style_html())


def hidden(styles: str) -> widgets.HTML:
    return widgets.HTML(styles, layout={"display": "none"})


def card(title: str, *children: widgets.Widget, note: str = "") -> widgets.VBox:
    heading = [widgets.HTML(heading_html(title, note))] if title else []
    return widgets.VBox([*heading, *children], _dom_classes=["dc-card"])


def row(*children: widgets.Widget) -> widgets.Box:
    """Cards side by side, or one under another where there is no room."""
    return widgets.Box(children, _dom_classes=["dc-row"])


def controls(*children: widgets.Widget) -> widgets.Box:
    """A wrapping line of controls, each with its description above it."""
    return widgets.Box(children, _dom_classes=["dc-controls"])


def set_visible(widget: widgets.DOMWidget, visible: bool) -> None:
    widget.layout.display = None if visible else "none"


def progress_html(doing: str, share: float | None = None) -> str:
    """With no share, the bar only moves to and fro."""
    value = "" if share is None else f" value='{share:.3f}'"
    return f"<small role='status'><progress{value}></progress>{escape(doing)}</small>"


def message_html(text: str, kind: str) -> str:
    """`kind` is "note", "warning" or "error"."""
    role = "alert" if kind == "error" else "status"
    return f'<div class="dc-message dc-{kind}" role="{role}">{escape(text)}</div>'


def error_html(error: Exception) -> str:
    if isinstance(error, InputError):
        return message_html(str(error), "error")
    message = message_html(f"Something went wrong: {type(error).__name__}: {error}", "error")
    trace = escape("".join(traceback.format_exception(error)))
    return f"{message}<details><summary>Details</summary><pre>{trace}</pre></details>"


class MessageBox(widgets.HTML):
    """A line for news and errors, which takes no room while it is empty."""

    def say(self, text: str, kind: str = "note") -> None:
        self.value = message_html(text, kind)

    def error(self, error: Exception) -> None:
        self.value = error_html(error)

    def clear(self) -> None:
        self.value = ""

    def guard(self, callback: Callable[..., object]) -> Callable[..., None]:
        """The callback, with whatever it raises shown here. Jupyter would only log it."""
        return guarded(callback, self.error)


def guarded(callback: Callable[..., object], on_error: Callable[[Exception], object]) -> Callable[..., None]:
    def run(*arguments: Any) -> None:
        try:
            callback(*arguments)
        except Exception as error:
            on_error(error)

    return run


def close_children(box: widgets.Box) -> None:
    """Close everything inside the box, and its layout. ipywidgets keeps each widget until it is closed."""
    for child in box.children:
        for part in (child, child.layout, getattr(child, "style", None)):
            if isinstance(part, widgets.Widget):
                part.close()
        if isinstance(child, widgets.Box):  # only now: a lab must stop its worker before its tabs close
            close_children(child)
    box.layout.close()
