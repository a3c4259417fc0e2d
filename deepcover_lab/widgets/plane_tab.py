"""The Plane tab: drag two inputs over the activation regions, and see which pairs they cover."""

from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np

from deepcover_lab.coverage.measure.measuring import compare
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.criteria.criteria import CRITERIA, Criterion
from deepcover_lab.debug import plane
from deepcover_lab.results import Witness
from deepcover_lab.subject import Subject
from deepcover_lab.views.plane import PlaneView, covered_html, key_html
from deepcover_lab.widgets.criterion_form import first_of
from deepcover_lab.widgets.kit.host import BokehHost
from deepcover_lab.widgets.kit.style import card, controls, row
from deepcover_lab.widgets.tabs import Tab

GRIP = 0.07  # of the window: how near to an input a drag must start
BOXES = {"none": 0, **{f"{n} × {n}": n for n in (4, 8, 16, 32, 64)}}


class PlaneTab(Tab):
    """For a subject with two inputs. `inputs` is (2, 2), x1 then x2, and `suite` is what they cover."""

    place = 30

    def __init__(self, subject: Subject, lab: Any = None) -> None:
        super().__init__(subject, lab)
        self._window = plane.whole_window(subject)
        self.view = PlaneView(subject)
        self.inputs = subject.samples.flat[[0, min(1, len(subject.x) - 1)]].astype(float)
        self.suite: Suite | None = None
        self._polygon = np.zeros((0, 2))
        self._held: int | None = None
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
        self.covered, self.safety = w.HTML(), w.HTML()
        drawing = card("Drag x1 or x2", self.host, self.zoom, w.HTML(key_html(subject))).add_class("dc-plane")
        choices = [controls(*fields) for fields in self.fields] + [controls(self.criterion, self.boxes)]
        results = card("What the two cover", *choices, self.covered, self.safety)
        self.fill(self.notice, row(drawing, results))
        self._moved()
        self._survey()

    @staticmethod
    def fits(subject: Subject) -> bool:
        return subject.samples.flat.shape[1] == 2

    def follow(self) -> str | None:
        return self.follow_witness(self.show)

    def show(self, witness: Witness) -> None:
        """Go to a witness: its inputs, its criterion and, if an LP found it, the feasible polygon."""
        self.inputs = np.stack([witness.x1.ravel(), witness.x2.ravel()]).astype(float)
        self._polygon = plane.feasible_polygon(self.subject, witness)
        with self.quietly():
            self.criterion.options = _criteria(witness.criterion)
            self.criterion.value = witness.criterion
        self._moved()
        if self.zoom.value:
            self._survey()

    def move(self, which: int, point: Any) -> None:
        """Put x1 (0) or x2 (1) at a point, or at the nearest one within the data's range."""
        self.inputs = self.inputs.copy()
        self.inputs[which] = np.clip(point, self.subject.domain.low, self.subject.domain.high)
        if which == 0:
            self._polygon = np.zeros((0, 2))  # it held for the old x1 only
        self._moved()

    def _typed(self, which: int, axis: int) -> None:
        self.move(which, np.where(np.arange(2) == axis, self.fields[which][axis].value, self.inputs[which]))

    def _grab(self, event: Any) -> None:
        away = np.hypot(*((self.inputs - (event.x, event.y)) / np.ptp(self._window, axis=0)).T)
        nearest = int(away[1] <= away[0] + GRIP / 5)  # where they overlap, x2 lies on top
        self._held = nearest if away[nearest] < GRIP else None

    def _drag(self, event: Any) -> None:
        if self._held is not None:
            self.move(self._held, np.clip((event.x, event.y), *self._window))

    def _moved(self) -> None:
        with self.host.hold():
            self.view.place(self.inputs)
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
            self.view.mark(self.suite.witnesses if self.suite else [])

    def _survey(self) -> None:
        near = plane.window_around(self.subject, np.concatenate([self.inputs, self._polygon]))
        window = near if self.zoom.value else plane.whole_window(self.subject)
        self.work(partial(plane.survey, self.subject, window), self._surveyed, self._surveyor)

    def _surveyed(self, surveyed: plane.Plane) -> None:
        self._window = surveyed.window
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
