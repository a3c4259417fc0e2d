"""The Explore tab: one pair, and the two inputs that cover it."""

from typing import Any

import ipywidgets as widgets

from deepcover_lab.coverage.garbage import making_old
from deepcover_lab.debug.query import Query
from deepcover_lab.debug.scene import Scene
from deepcover_lab.results import NotFound
from deepcover_lab.subject import Subject
from deepcover_lab.views.text import escape
from deepcover_lab.widgets.criterion_form import CriterionMenu
from deepcover_lab.widgets.explore.controls import query_fields
from deepcover_lab.widgets.kit.form import Form
from deepcover_lab.widgets.tabs import Tab

NOT_SEARCHED = "  # searches for this pair afresh"


class ExploreTab(Tab):
    def __init__(self, subject: Subject, lab: Any) -> None:
        super().__init__(subject, lab, lab.worker)
        self.controls, self._menu, self._code = Form(self, lab.choose), CriterionMenu(), widgets.HTML()
        self.controls.show(query_fields(subject, lab.query, self._menu))
        self.children = [self._attention, self.controls, self.notice, self._code]
        self._dom_classes = ["dc-explore"]

    def follow(self) -> None:
        """Adds the answer, once. The page is then drawing the controls while Bokeh loads."""
        if not hasattr(self, "answer"):
            with making_old():
                from deepcover_lab.widgets.explore.answer import Answer

            self.answer = Answer(self)
            self.children = [*self.children[:-1], self.answer.sheet, self.answer.signs.pagers, self._code]

    def searching(self, query: Query) -> None:
        self.answer.outdate()
        self.controls.show(query_fields(self.subject, query, self._menu))
        self.notice.clear()
        self.reveal("dc-answer")

    def show(
        self, query: Query, outcome: Scene | NotFound | Exception, is_early: bool, is_given: bool
    ) -> None:
        self.controls.show(query_fields(self.subject, query, self._menu))
        self.answer.show(query, outcome, is_early, is_given)
        self._code.value = (
            f'<pre class="dc-code">{escape(self.lab.code(query) + NOT_SEARCHED * is_given)}</pre>'
        )

    def fail(self, error: Exception) -> None:
        super().fail(error)
        self.reveal(self.notice)
