"""Where the user's keys go, and what they see."""

from pathlib import Path

import anywidget
import ipywidgets
import traitlets


class Attention(anywidget.AnyWidget):
    """Invisible. No key but Ctrl+S, and no shift-click, passes from the lab around it to the notebook."""

    _esm = Path(__file__).with_name("attention.js").read_text(encoding="utf-8")
    wanted = traitlets.Dict().tag(sync=True)  # a trait, so that a tab that is still opening gets it too

    def reveal(self, *answers: ipywidgets.DOMWidget) -> None:
        classes = [f"dc-answer-{answer.model_id}" for answer in answers]
        for answer, name in zip(answers, classes):
            answer.add_class(name)
        self.wanted = {"classes": classes, "turn": self.wanted.get("turn", 0) + 1}
