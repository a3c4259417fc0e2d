"""The Explore tab: one pair, and the two inputs that cover it."""

from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np

from deepcover_lab.debug.query import Query
from deepcover_lab.debug.scene import Frame, Scene
from deepcover_lab.results import NotFound, Remedy
from deepcover_lab.search.goals import GOALS
from deepcover_lab.subject import Subject
from deepcover_lab.views import verdict
from deepcover_lab.views.advice import gap_html
from deepcover_lab.views.inputs import scores_html
from deepcover_lab.views.pair import PairView
from deepcover_lab.views.text import escape
from deepcover_lab.widgets.criterion_form import CriterionMenu
from deepcover_lab.widgets.explore.controls import query_fields
from deepcover_lab.widgets.explore.inputs_view import InputsView
from deepcover_lab.widgets.explore.signs import Signs
from deepcover_lab.widgets.explore.slider import PathSlider
from deepcover_lab.widgets.kit.form import Form
from deepcover_lab.widgets.kit.heatmap_controls import heatmap_html, heatmap_keys
from deepcover_lab.widgets.kit.sheet import Sheet, button_html
from deepcover_lab.widgets.kit.style import error_html
from deepcover_lab.widgets.tabs import Tab

MARKUP = Path(__file__).with_name("explore").joinpath("sheet.html").read_text(encoding="utf-8")
MISSED = "No {} witness turned up for this pair. Try {}another pair."
HARDER = 10  # times the effort


class ExploreTab(Tab):
    def __init__(self, subject: Subject, lab: Any) -> None:
        super().__init__(subject, lab, lab.worker)
        self._drawn: Scene | NotFound | Exception | None = None  # None while searching
        self.controls, self._menu = Form(self, lab.choose), CriterionMenu()
        self._pair, self._inputs = PairView(), InputsView(subject)
        self._signs = signs = Signs(self, self.guarded(self._pick), self._move)
        self.slider, self._code = PathSlider(), widgets.HTML()
        self.slider.observe(self._move, "value")
        buttons = {
            "Stop": lambda _: self.worker.stop(),
            "Search again": self.guarded(lambda _: lab.choose()),
            "Prove harder": self.guarded(lambda _: lab.choose(effort=HARDER * lab.effort or 1)),
        }
        kind = "dc-pictures" if subject.domain.picture else "dc-bars"
        self.sheet = Sheet(
            MARKUP.format(kind=kind, stop=button_html("Stop"), heatmap=heatmap_html(subject)),
            [self._pair.figure, self._inputs.figure, signs.heatmap.figure],
            {**buttons, **heatmap_keys(signs.heatmap)},
            self.slider,
        )
        self.children = [self._attention, self.controls, self.notice, self.sheet, signs.pagers, self._code]
        self.searching(lab.query)

    def searching(self, query: Query) -> None:
        """The old picture fades, after a moment in which most searches end."""
        self._drawn = None
        self.controls.show(query_fields(self.subject, query, self._menu))
        self.notice.clear()
        self._dom_classes = ["dc-explore", "dc-busy"]
        self.reveal("dc-answer")

    def show(
        self, query: Query, outcome: Scene | NotFound | Exception, remark: str = "", is_early: bool = False
    ) -> None:
        """The picture is sent first, and what matters less follows it."""
        self.controls.show(query_fields(self.subject, query, self._menu))
        self._signs.follow(query)
        with self.sheet.hold():
            if isinstance(outcome, Scene):
                is_met = remark or is_early or GOALS[query.goal].is_met(outcome.witness)
                wider = "a larger Radius, or " * (query.radius < 1)
                self._show_scene(outcome, "" if is_met else MISSED.format(query.goal, wider))
            else:
                self._show_gap(outcome)
            self._signs.mark()
        self._dom_classes = ["dc-explore", *["dc-early"] * is_early]
        self._code.value = f'<pre class="dc-code">{escape(self.lab.code(query) + remark)}</pre>'
        if isinstance(outcome, Scene):
            self.slider.marks = outcome.events
            self.slider.move_to(1)
        self._drawn = None if is_early else outcome

    def fail(self, error: Exception) -> None:
        super().fail(error)
        self.reveal(self.notice)

    def _pick(self, layer: str, neurons: list[int], adds: bool) -> None:
        self.lab.choose(**self.lab.query.clicked(self.subject, layer, neurons, adds))

    def _move(self, *_: Any) -> None:
        """Follow the slider, or a turn of a heatmap's page."""
        scene, position = self._drawn, self.slider.value

        def draw(frame: Any) -> None:
            with self.sheet.hold():
                self._draw(scene, frame, position) if isinstance(scene, Scene) else self._signs.show(
                    None, None
                )
                self._signs.mark()
            self.slider.drawn()

        if scene is not None:
            self.work(lambda: isinstance(scene, Scene) and scene.at(position), draw)

    def _draw(self, scene: Scene, frame: Frame, position: float) -> None:
        """Draw `frame`, which lies at this position between x1 and x2, in x2's place."""
        title = "x2" if position == 1 else f"{position:.0%} to x2"
        self._signs.show(scene.first, frame, title)
        self._inputs.show(scene, frame.x, title)
        self._pair.move(scene, frame.u)
        outputs, ends = {"x1": scene.first.output, title: frame.output}, (scene.first, scene.second)
        order = np.stack([end.output for end in ends])
        self.sheet.write(scores=scores_html(self.subject.head, self.subject.class_names, outputs, order))

    def _show_scene(self, scene: Scene, note: str) -> None:
        self._pair.show(scene)
        self._draw(scene, scene.second, 1)
        self.sheet.write(
            status=verdict.verdict_html(scene.witness, self.subject, note),
            remedy="",
            table=verdict.table_html(scene),
            checks=verdict.checklist_html(scene),
            origin=verdict.origin(scene.witness),
        )

    def _show_gap(self, gap: NotFound | Exception) -> None:
        """With no checks, the stylesheet hides both cards of the witness."""
        self._signs.show(None, None)
        status = gap_html(gap) if isinstance(gap, NotFound) else error_html(gap)
        self.sheet.write(status=status, remedy=_remedy_html(gap), table="", checks="", origin="", scores="")


def _remedy_html(gap: NotFound | Exception) -> str:
    """A search that was stopped, or was part of a sweep, has no remedies but to search again."""
    if type(gap) is not NotFound:
        return ""
    if not gap.remedies:
        return button_html("Search again")
    return button_html("Prove harder") * (Remedy.EFFORT in gap.remedies)
