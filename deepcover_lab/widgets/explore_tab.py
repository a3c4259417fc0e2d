"""The Explore tab: one pair, and the two inputs that cover it."""

from typing import Any

import ipywidgets as widgets
import numpy as np

from deepcover_lab.debug.query import Query
from deepcover_lab.debug.scene import Frame, Scene
from deepcover_lab.results import NotFound, Remedy, Witness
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
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.form import Form
from deepcover_lab.widgets.kit.host import BokehHost
from deepcover_lab.widgets.tabs import Tab

MISSED = "No {} witness turned up for this pair. Try {}another pair."
HARDER = 10  # times the effort


class ExploreTab(Tab):
    def __init__(self, subject: Subject, lab: Any) -> None:
        super().__init__(subject, lab, lab.worker)
        self.controls, self._menu = Form(self, lab.choose), CriterionMenu()
        self._signs = signs = Signs(self, self.guarded(self._pick), self._move)
        self._drawn: Scene | NotFound | Exception | None = None  # None while searching
        self._early: Witness | None = None  # on show while its search goes on
        self.message = style.MessageBox(_dom_classes=["dc-status"])
        self.stop_button = self.button("Stop", self.worker.stop, _dom_classes=["dc-stop"])
        self.again_button = self.button("Search again", lab.choose)
        self.prove_button = self.button("Prove harder", lambda: lab.choose(effort=HARDER * lab.effort or 1))
        self.slider = PathSlider()
        self.slider.observe(self._move, "value")
        self._pair, self._inputs = PairView(), InputsView(subject)
        self._pair_host, self._inputs_host = BokehHost(self._pair.figure), BokehHost(self._inputs.figure)
        self._table, self._checks, self._origin, self._scores, self._code = (widgets.HTML() for _ in range(5))
        wiring = widgets.Box([self._pair_host, self._table], _dom_classes=["dc-pair"])
        pair = style.card("The pair", wiring, self._checks, note="wider edges move the decision more")
        self._cards = style.row(
            pair, style.card("", self._origin, self._inputs_host, self._scores, self.slider)
        )
        self._cards.add_class("dc-pictures" if subject.domain.picture else "dc-bars")
        style.set_visible(self._cards, False)
        self._offer_buttons(None)
        answer = [
            self.message,
            self.stop_button,
            style.controls(self.again_button, self.prove_button),
            self._cards,
        ]
        self._answer = widgets.VBox(answer, _dom_classes=["dc-answer"])
        self.children = [self._attention, self.controls, self.notice, self._answer, signs, self._code]
        self._dom_classes = ["dc-explore"]

    def searching(self, query: Query) -> None:
        """The old picture fades, after a moment in which most searches end."""
        self._drawn = self._early = None
        self.controls.show(query_fields(self.subject, query, self._menu))
        self.notice.clear()
        self._dom_classes = ["dc-explore", "dc-busy"]
        self.reveal(self._answer)

    def show(
        self, query: Query, outcome: Scene | NotFound | Exception, remark: str = "", is_early: bool = False
    ) -> None:
        self.controls.show(query_fields(self.subject, query, self._menu))
        self._signs.follow(query)
        if isinstance(outcome, Scene):
            is_met = remark or GOALS[query.goal].is_met(outcome.witness)
            wider = "a larger Radius, or " * (query.radius < 1)
            self._show_scene(outcome, "" if is_met else MISSED.format(query.goal, wider), is_early)
        else:
            self._blank_signs()
            if isinstance(outcome, NotFound):
                self.message.value = gap_html(outcome)
            else:
                self.message.error(outcome)
        self._offer_buttons(outcome)
        self._code.value = f'<pre class="dc-code">{escape(self.lab.code(query) + remark)}</pre>'
        style.set_visible(self._cards, isinstance(outcome, Scene))
        self._dom_classes = ["dc-explore", *["dc-early"] * is_early]
        self._drawn = None if is_early else outcome

    def show_early(self, query: Query, witness: Witness) -> None:
        """A confirmed witness, while the search goes on. Another takes its place only by meeting the goal."""
        is_met = GOALS[query.goal].is_met
        if self._early is None or is_met(witness) > is_met(self._early):
            self._early = witness
            self.show(query, Scene.of(self.subject, witness), "  # still searching", is_early=True)

    def fail(self, error: Exception) -> None:
        super().fail(error)
        self.reveal(self.notice)

    def _offer_buttons(self, outcome: object) -> None:
        """A search that was stopped, or was part of a sweep, has no remedies but to search again."""
        remedies = outcome.remedies if type(outcome) is NotFound else None
        style.set_visible(self.again_button, remedies == ())
        style.set_visible(self.prove_button, Remedy.EFFORT in (remedies or ()))

    def _pick(self, layer: str, neurons: list[int], adds: bool) -> None:
        self.lab.choose(**self.lab.query.clicked(self.subject, layer, neurons, adds))

    def _move(self, *_: Any) -> None:
        """Follow the slider, or a turn of a heatmap's page."""
        scene, position = self._drawn, self.slider.value

        def draw(frame: Any) -> None:
            self._draw(scene, frame, position) if isinstance(scene, Scene) else self._blank_signs()
            self.slider.drawn()

        if scene is not None:
            self.work(lambda: isinstance(scene, Scene) and scene.at(position), draw)

    def _blank_signs(self) -> None:
        with self._signs.host.hold():
            self._signs.show(None, None)
            self._signs.mark()

    def _draw(self, scene: Scene, frame: Frame, position: float) -> None:
        """Draw `frame`, which lies at this position between x1 and x2, in x2's place."""
        title = "x2" if position == 1 else f"{position:.0%} to x2"
        with self._signs.host.hold():
            self._signs.show(scene.first, frame, title)
        with self._inputs_host.hold():
            self._inputs.show(scene, frame.x, title)
        with self._pair_host.hold():
            self._pair.move(scene, frame.u)
        outputs, ends = {"x1": scene.first.output, title: frame.output}, (scene.first, scene.second)
        order = np.stack([end.output for end in ends])
        self._scores.value = scores_html(self.subject.head, self.subject.class_names, outputs, order)

    def _show_scene(self, scene: Scene, note: str, is_early: bool) -> None:
        with self._signs.host.hold(), self._pair_host.hold():
            self._pair.show(scene)
            self._draw(scene, scene.second, 1)
            self._signs.mark()
        witness = scene.witness
        self.message.value = verdict.verdict_html(witness, self.subject, note, is_early)
        self._table.value, self._checks.value = verdict.table_html(scene), verdict.checklist_html(scene)
        self._origin.value = style.heading_html("The inputs", verdict.origin(witness))
        self.slider.marks = scene.events
        self.slider.move_to(1)
