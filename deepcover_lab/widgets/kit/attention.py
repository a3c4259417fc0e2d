"""Where the user's keys go, and what they see."""

from pathlib import Path

import anywidget
import ipywidgets
import traitlets


class Attention(anywidget.AnyWidget):
    """Invisible. No key but Ctrl+S, and no shift-click, passes from the lab around it to the notebook."""

    _esm = Path(__file__).with_name("attention.js").read_text(encoding="utf-8")
    wanted = traitlets.Dict().tag(sync=True)  # a trait, so that a tab that is still opening gets it too

    def reveal(self, *answers: ipywidgets.DOMWidget | str) -> None:
        """Each is a widget, or the class of an element."""
        classes = [answer if isinstance(answer, str) else _marked(answer) for answer in answers]
        self.wanted = {"classes": classes, "turn": self.wanted.get("turn", 0) + 1}


def _marked(widget: ipywidgets.DOMWidget) -> str:
    """A class that it alone has."""
    widget.add_class(name := f"dc-answer-{widget.model_id}")
    return name
