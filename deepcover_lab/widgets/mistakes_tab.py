"""The Mistakes tab: the inputs that the model labels wrongly."""

from functools import partial
from typing import Any

import ipywidgets as w
import pandas as pd

from deepcover_lab.debug.mistakes import mistakes
from deepcover_lab.subject import Subject
from deepcover_lab.views.debug.mistakes import mistake_html
from deepcover_lab.widgets.kit.gallery import Gallery
from deepcover_lab.widgets.kit.style import controls, set_visible
from deepcover_lab.widgets.tabs import Tab

PAGE, CARD_WIDTH = 24, 108


class MistakesTab(Tab):
    def __init__(self, subject: Subject, lab: Any) -> None:
        super().__init__(subject, lab)
        self.kind = w.Dropdown(description="Kind of mistake")
        self.on(self.kind, self._list)
        pick = self.guarded(lambda mistake: lab.explain(mistake.number))
        self.gallery = Gallery("Mislabelled inputs", partial(mistake_html, subject), pick, PAGE, CARD_WIDTH)
        self._body = w.VBox([controls(self.kind.add_class("dc-long")), self.gallery])
        set_visible(self._body, False)
        self.fill(self.notice, self._body)
        self.notice.say("Running the model…")
        self.work(partial(mistakes, subject), self._found)

    def _found(self, found: pd.DataFrame) -> None:
        self._mistakes, names = found, self.subject.class_names
        kinds = [
            (f"{names[truth]}, labelled {names[label]} ({count:,})", (truth, label))
            for (truth, label), count in found.value_counts(["truth", "label"]).items()
        ]
        with self.quietly():
            self.kind.options, self.kind.index = [(f"all ({len(found):,})", ()), *kinds], 0
        self._list()
        set_visible(self._body, True)
        self.notice.clear()

    def _list(self) -> None:
        listed = [
            row for row in self._mistakes.itertuples() if self.kind.value in ((), (row.truth, row.label))
        ]
        self.gallery.show(listed, "The surest come first. Click one to find its cause.")
