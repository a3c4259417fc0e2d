"""The Plane tab: drag two inputs over the activation regions, and see which pairs they cover."""

from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np

from deepcover_lab.coverage.measure.measuring import compare
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.criteria.criteria import CRITERIA, Criterion
from deepcover_lab.debug import plane
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Uncoverable, Witness
from deepcover_lab.subject import Subject
from deepcover_lab.views.debug.plane import PlaneView, covered_html, gap_html, key_html
from deepcover_lab.widgets.criterion_form import first_of
from deepcover_lab.widgets.kit.host import BokehHost
from deepcover_lab.widgets.kit.style import card, controls, row, set_visible
from deepcover_lab.widgets.tabs import Tab

BOXES = {"none": 0, **{f"{n} × {n}": n for n in (4, 8, 16, 32, 64)}}


class PlaneTab(Tab):
    """For a subject with two inputs. `inputs` is (2, 2), x1 then x2, and `suite` is what they cover."""

    def __init__(self, subject: Subject, lab: Any = None) -> None:
        super().__init__(subject, lab)
        self._window = plane.whole_window(subject)
        self.view = PlaneView(subject)
        self.inputs = subject.samples.flat[[0, min(1, len(subject.samples) - 1)]].astype(float)
        self.suite: Suite | None = None
        self._polygon = np.zeros((0, 2))
        self.gap: Uncoverable | None = None  # whose proof is on show
        self._held: tuple[int, Array] | None = None  # an input, and where it is from the pointer
        self._surveyor = self.new_worker()
        for event, action in {"panstart": self._grab, "pan": self._drag, "panend": self._drag}.items():
            self.view.figure.on_event(event, self.guarded(action))
        self.host = BokehHost(self.view.figure)

        self.criterion = w.Dropdown(description="Criterion", options=_criteria())
        self.boxes = w.Dropdown(description="Safety boxes", options=BOXES)
        self.zoom = w.Checkbox(description="Zoom to x1 and x2", indent=False)
        steps = dict(zip(("across", "up"), 10 ** np.floor(np.log10(subject.domain.span / 50))))
        self.fields = [
            [w.FloatText(description=f"x{n} {way}", step=steps[way]) for way in steps] for n in (1, 2)
        ]
        self.on(self.criterion, self._measure)
        self.on(self.boxes, self._tile)
        self.on(self.zoom, self._survey)
        for which, axis in np.ndindex(2, 2):
            self.on(self.fields[which][axis], partial(self._typed, which, axis))
        self.covered, self.safety, self.reason = w.HTML(), w.HTML(), w.HTML()
        self._why = card("", self.reason, self.button("Hide the proof", self._hide_proof))
        set_visible(self._why, False)
        drawing = card("Drag x1 or x2", self.host, self.zoom, w.HTML(key_html(subject))).add_class("dc-plane")
        choices = [controls(*fields) for fields in self.fields] + [controls(self.criterion, self.boxes)]
        results = card("What the two cover", *choices, self.notice, self.covered, self.safety)
        self.fill(row(drawing, w.VBox([self._why, results], layout={"flex": "1 1 280px"})))
        self._moved()
        self._survey()

    def follow(self) -> str | None:
        if not isinstance(self.lab.result, Uncoverable):
            self._hide_proof()
        return self.follow_witness(self.show, Uncoverable)

    def show(self, result: Witness | Uncoverable) -> None:
        """Go to a witness, with its criterion and the polygon that its LP chose from; or show why there is none."""
        self._polygon = np.zeros((0, 2))
        if isinstance(result, Witness):
            self.inputs = np.stack([flatten(result.x1), flatten(result.x2)]).astype(float)
            self._polygon = plane.feasible_polygon(self.subject, result)
        elif not isinstance(result, Uncoverable):
            raise InputError(f"There is neither a witness nor a proof to draw. {result!r}")
        self.gap = None if isinstance(result, Witness) else result
        with self.quietly():
            self.criterion.options = _criteria(result.criterion)
            self.criterion.value = result.criterion
            self.zoom.value &= self.gap is None
        self._moved()
        self._survey()

    def move(self, which: int, point: Any) -> None:
        """Put x1 (0) or x2 (1) at a point, or at the nearest legal one."""
        self.inputs = self.inputs.copy()
        self.inputs[which] = plane.nearest_legal(self.subject, point)
        if which == 0:
            self._polygon = np.zeros((0, 2))  # it held for the old x1 only
        self._moved()
        if not np.array_equal(self.inputs, np.clip(self.inputs, *self._window)):
            self._survey()

    def _typed(self, which: int, axis: int) -> None:
        typed, domain = self.fields[which][axis].value, self.subject.domain
        self.move(which, np.where(np.arange(2) == axis, typed, self.inputs[which]))
        if not domain.low[axis] <= typed <= domain.high[axis]:
            self.notice.say(f"{typed:g} is outside the range, {domain.low[axis]:g} to {domain.high[axis]:g}.")

    def _grab(self, event: Any) -> None:
        pointer = np.array([event.x, event.y])
        which = self.view.handles.under(pointer, self._window)
        self._held = None if which is None else (which, self.inputs[which] - pointer)

    def _drag(self, event: Any) -> None:
        if self._held is not None:
            which, away = self._held
            self.notice.clear()
            self.move(which, np.clip(away + (event.x, event.y), *self._window))

    def _hide_proof(self) -> None:
        if self.gap is not None:
            self.gap = None
            self._survey()

    def _moved(self) -> None:
        with self.host.hold():
            self.view.handles.place(self.inputs)
            self.view.outline(self._polygon)
            self._tile()
        with self.quietly():
            for which, axis in np.ndindex(2, 2):
                self.fields[which][axis].value = float(f"{self.inputs[which, axis]:.6g}")
        self._measure()

    def _measure(self) -> None:
        self.work(partial(compare, self.subject, self.criterion.value, *self.inputs), self._measured)

    def _measured(self, suite: Suite) -> None:
        self.suite = suite
        self.covered.value = covered_html(suite)
        self._mark()

    def _mark(self) -> None:
        with self.host.hold():
            covered = self.suite.witnesses if self.suite else []
            self.view.mark(covered if self.gap is None else [self.gap])

    def _survey(self) -> None:
        subject, gap, is_zoomed = self.subject, self.gap, self.zoom.value
        near = plane.window_around(subject, np.concatenate([self.inputs, self._polygon]))

        def job() -> plane.Plane:
            wide = plane.whole_window(subject) if gap is None else plane.window_for(subject, gap)
            return plane.survey(subject, near if is_zoomed else wide, gap)

        self.work(job, partial(self._surveyed, gap), self._surveyor)

    def _surveyed(self, gap: Uncoverable | None, surveyed: plane.Plane) -> None:
        self._window = surveyed.window
        self.reason.value = "" if gap is None else gap_html(gap, surveyed)
        set_visible(self._why, gap is not None)
        with self.host.hold():
            self.view.draw(surveyed)
            self._mark()

    def _tile(self) -> None:
        boxes = self.boxes.value
        tests = np.concatenate([self.subject.samples.flat, self.inputs])
        tested = plane.tested_boxes(self.subject, tests, boxes) if boxes else np.zeros((0, 2), int)
        with self.host.hold():
            self.view.tile(boxes, tested)
        self.safety.value = (
            f"<p>Safety coverage asks for a test in every small box. The data, x1 and x2 reach "
            f"<b>{len(tested):,} of {boxes**2:,} boxes</b> (shaded). With 784 inputs, as for a digit, "
            f"there would be {boxes}<sup>784</sup>.</p>"
            if boxes
            else ""
        )


def _criteria(*chosen: Criterion) -> dict[str, Criterion]:
    """Each kind with their defaults, and any other that a witness brings."""
    criteria = [*(first_of(kind) for kind in CRITERIA.values()), *chosen]
    return {repr(criterion).removesuffix("()"): criterion for criterion in criteria}
