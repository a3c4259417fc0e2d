"""What a search has come to: the verdict, the pair, the inputs and the signs."""

from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.debug.query import Query
from deepcover_lab.debug.scene import Frame, Scene
from deepcover_lab.proofs.settling import HARDER
from deepcover_lab.results import NotFound, Remedy
from deepcover_lab.search.goals import GOALS
from deepcover_lab.views import verdict
from deepcover_lab.views.advice import gap_html
from deepcover_lab.views.inputs import scores_html
from deepcover_lab.views.pair import PairView
from deepcover_lab.widgets.explore.inputs_view import InputsView
from deepcover_lab.widgets.explore.signs import Signs
from deepcover_lab.widgets.explore.slider import PathSlider
from deepcover_lab.widgets.kit.heatmap_controls import heatmap_html, heatmap_keys
from deepcover_lab.widgets.kit.sheet import Sheet, button_html
from deepcover_lab.widgets.kit.style import error_html
from deepcover_lab.widgets.tabs import Tab

MARKUP = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
MISSED = "No {} witness turned up for this pair. Try {}another pair."


class Answer:
    """It is all on one `sheet`, so that the page gets a result in one message."""

    def __init__(self, tab: Tab) -> None:
        self._tab, subject, lab = tab, tab.subject, tab.lab
        self._drawn: Scene | NotFound | Exception | None = None  # None while searching
        self._pair, self._inputs = PairView(), InputsView(subject)
        self.signs, self.slider = Signs(tab, tab.guarded(self._pick), self._move), PathSlider()
        self.slider.observe(self._move, "value")
        self.signs.follow(lab.query)
        self.signs.show(None, None)
        buttons = {
            "Stop": lambda _: lab.worker.stop(),
            "Search again": tab.guarded(lambda _: lab.choose()),
            "Prove harder": tab.guarded(lambda _: lab.choose(effort=HARDER * lab.effort or 1)),
        }
        kind = "dc-pictures" if subject.domain.picture else "dc-bars"
        self.sheet = Sheet(
            MARKUP.format(kind=kind, stop=button_html("Stop"), heatmap=heatmap_html(subject)),
            [self._pair.figure, self._inputs.figure, self.signs.heatmap.figure],
            {**buttons, **heatmap_keys(self.signs.heatmap)},
            self.slider,
        )
        self.outdate()

    def outdate(self) -> None:
        """The old picture fades, after a moment in which most searches end."""
        self._drawn = None
        self.sheet.write(state="dc-busy")

    def show(
        self, query: Query, outcome: Scene | NotFound | Exception, is_early: bool, is_given: bool
    ) -> None:
        """A witness is blamed for missing the goal only if this query's search has ended with it."""
        self.signs.follow(query)
        with self.sheet.hold():
            if isinstance(outcome, Scene):
                is_met = is_early or is_given or GOALS[query.goal].is_met(outcome.witness)
                wider = "a larger Radius, or " * (query.radius < 1)
                self._show_scene(outcome, "" if is_met else MISSED.format(query.goal, wider))
            else:
                self._show_gap(outcome)
            self.signs.mark()
            self.sheet.write(state="dc-early" * is_early)
        if isinstance(outcome, Scene):
            self.slider.marks = outcome.events
            self.slider.move_to(1)
        self._drawn = None if is_early else outcome

    def _pick(self, layer: str, neurons: list[int], adds: bool) -> None:
        lab = self._tab.lab
        lab.choose(**lab.query.clicked(lab.subject, layer, neurons, adds))

    def _move(self, *_: Any) -> None:
        """Follow the slider, or a turn of a heatmap's page."""
        scene, position = self._drawn, self.slider.value

        def draw(frame: Any) -> None:
            with self.sheet.hold():
                if isinstance(scene, Scene):
                    self._draw(scene, frame, position)
                else:
                    self.signs.show(None, None)
                self.signs.mark()
            self.slider.drawn()

        if scene is not None:
            self._tab.work(lambda: isinstance(scene, Scene) and scene.at(position), draw)

    def _draw(self, scene: Scene, frame: Frame, position: float) -> None:
        """Draw `frame`, which lies at this position between x1 and x2, in x2's place."""
        title = "x2" if position == 1 else f"{position:.0%} to x2"
        self.signs.show(scene.first, frame, title)
        self._inputs.show(scene, frame.x, title)
        self._pair.move(scene, frame.u)
        outputs, ends = {"x1": scene.first.output, title: frame.output}, (scene.first, scene.second)
        order = np.stack([end.output for end in ends])
        self.sheet.write(scores=scores_html(scene.subject.head, scene.subject.class_names, outputs, order))

    def _show_scene(self, scene: Scene, note: str) -> None:
        self._pair.show(scene)
        self._draw(scene, scene.second, 1)
        self.sheet.write(
            status=verdict.verdict_html(scene.witness, scene.subject, note),
            remedy="",
            table=verdict.table_html(scene),
            checks=verdict.checklist_html(scene),
            origin=verdict.origin(scene.witness),
        )

    def _show_gap(self, gap: NotFound | Exception) -> None:
        """With no checks, the stylesheet hides both cards of the witness."""
        self.signs.show(None, None)
        status = gap_html(gap) if isinstance(gap, NotFound) else error_html(gap)
        self.sheet.write(status=status, remedy=_remedy_html(gap), table="", checks="", origin="", scores="")


def _remedy_html(gap: NotFound | Exception) -> str:
    """A search that was stopped, or was part of a sweep, has no remedies but to search again."""
    if type(gap) is not NotFound:
        return ""
    if not gap.remedies:
        return button_html("Search again")
    return button_html("Prove harder") * (Remedy.EFFORT in gap.remedies)
