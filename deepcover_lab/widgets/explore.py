"""The Explore tab's screen. It draws what it is given, and decides nothing."""

import ipywidgets as widgets
import numpy as np

from deepcover_lab.results import NotFound
from deepcover_lab.subject import Subject
from deepcover_lab.views import verdict
from deepcover_lab.views.canvas import escape
from deepcover_lab.views.inputs import InputsView, scores_html
from deepcover_lab.views.pair import PairView
from deepcover_lab.views.scene import Frame, Scene
from deepcover_lab.widgets import style
from deepcover_lab.widgets.choices import Choices
from deepcover_lab.widgets.controls import Controls
from deepcover_lab.widgets.host import BokehHost
from deepcover_lab.widgets.signs import Signs
from deepcover_lab.widgets.slider import PathSlider

MISSED = "<small>No {} witness turned up for this pair. Try a larger radius, or another pair.</small>"


class Explore(widgets.VBox):
    def __init__(self, subject: Subject, controls: Controls, signs: Signs) -> None:
        self._subject, self.controls, self._signs, domain = subject, controls, signs, subject.domain
        self.message, self.refusal = style.styled(style.MessageBox(), "dc-status"), style.MessageBox()
        self.message.say("Opening…")
        self.slider = PathSlider()
        self._pair = PairView()
        self._inputs = InputsView(domain.picture, domain.low, domain.high, subject.columns)
        self._pair_host, self._inputs_host = BokehHost(self._pair.figure), BokehHost(self._inputs.figure)
        self._checks, self._scores, self._code = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self._origin = widgets.HTML()
        note = "wider edges move the decision more"
        self._cards = style.row(
            style.card("The pair", self._pair_host, self._checks, note=note),
            style.styled(
                widgets.VBox([self._origin, self._inputs_host, self._scores, self.slider]), "dc-card"
            ),
        )
        self._cards.add_class("dc-pictures" if domain.picture else "dc-bars")
        self._picture = style.styled(widgets.VBox([self._cards, signs, self._code]), "dc-picture")
        style.set_visible(self._cards, False)
        super().__init__([controls, self.refusal, self.message, self._picture])
        self.add_class("dc-explore")

    def searching(self) -> None:
        """The old picture fades, after a moment in which most searches end."""
        self.refusal.clear()
        self.add_class("dc-busy")

    def show(self, choices: Choices, outcome: Scene | NotFound | Exception, remark: str = "") -> None:
        self._signs.follow(choices)
        if isinstance(outcome, Scene):
            self._show_scene(outcome)
            if choices.goal != "closest" and not remark and not getattr(outcome.witness, choices.goal):
                self.message.value += MISSED.format(choices.goal)
        else:
            self.blank_signs()
            if isinstance(outcome, NotFound):
                text = f"Not found. {outcome.reason} That does not show that there is none. {outcome.advice}"
                self.message.say(text, "warning")
            else:
                self.message.error(outcome)
        self._code.value = f'<pre class="dc-code">{escape(choices.code() + remark)}</pre>'
        style.set_visible(self._cards, isinstance(outcome, Scene))
        self.remove_class("dc-busy")

    def blank_signs(self) -> None:
        with self._signs.host.hold():
            self._signs.show(None, None)
            self._signs.mark()

    def move(self, scene: Scene, frame: Frame, position: float) -> None:
        """Draw `frame`, which lies at this position between x1 and x2, in x2's place."""
        title = "x2" if position == 1 else f"{position:.0%} to x2"
        with self._signs.host.hold():
            self._signs.show(scene.first, frame, title)
        with self._inputs_host.hold():
            self._inputs.name_panels(["x1", title, "difference"])
            self._inputs.show(scene.first.x, scene.second.x, frame.x, scene.field)
        with self._pair_host.hold():
            self._pair.move(scene, frame.u)
        outputs, ends = {"x1": scene.first.output, title: frame.output}, (scene.first, scene.second)
        order = np.stack([end.output for end in ends])
        self._scores.value = scores_html(self._subject.head, self._subject.class_names, outputs, order)

    def _show_scene(self, scene: Scene) -> None:
        with self._signs.host.hold(), self._pair_host.hold():
            self._pair.show(scene)
            self.move(scene, scene.second, 1)
            self._signs.mark()
        witness = scene.witness
        self.message.value = verdict.verdict_html(witness, self._subject)
        self._checks.value = verdict.table_html(scene) + verdict.checklist_html(scene)
        origin = "" if witness.start is None else f"x1 is number {witness.start}; "
        self._origin.value = style.heading_html("The inputs", f"{origin}the difference is amplified")
        self.slider.marks = scene.events
        self.slider.move_to(1)
