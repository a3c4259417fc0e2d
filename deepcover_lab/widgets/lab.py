"""The lab: its state as traits, the searches that follow from it, and its tabs."""

from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as widgets
import traitlets

from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.results import NotFound, Witness
from deepcover_lab.subject import Subject, check_subject
from deepcover_lab.views.scene import Frame, Scene
from deepcover_lab.views.verdict import title_html
from deepcover_lab.widgets import style
from deepcover_lab.widgets.adopt import adopted
from deepcover_lab.widgets.choices import NAMES, Choices
from deepcover_lab.widgets.controls import Controls
from deepcover_lab.widgets.explore import Explore
from deepcover_lab.widgets.lab_tabs import LabTabs
from deepcover_lab.widgets.signs import Signs
from deepcover_lab.widgets.worker import Cancelled, Worker

Outcome = tuple[Choices, Scene | NotFound]
NOT_SEARCHED = "  # searches for this pair afresh"


class Lab(widgets.VBox):
    """Set a choice, or several with `choose`, and the lab searches again. `wait()` for the `witness`."""

    criterion, condition, decision = traitlets.Any(), traitlets.Any(), traitlets.Any()
    goal, radius, start = traitlets.Any(), traitlets.Any(), traitlets.Any()
    method, solver, constraints = traitlets.Any(), traitlets.Any(), traitlets.Any()
    witness = traitlets.Any(help="None while searching, and if none was found")
    result = traitlets.Any(read_only=True, help="The Witness or the NotFound; None while searching")
    error = traitlets.Any(read_only=True, help="What the search raised, if anything")

    def __init__(
        self, subject: Subject, *, witness: Witness | None = None, tab: str = "Explore", **options: Any
    ) -> None:
        check_subject(subject)
        self._subject = subject
        self._choices = Choices.first(subject).revised(subject, **options)
        witness = None if witness is None else adopted(subject, witness)
        self._worker = Worker()  # it does all the drawing, so that pictures never mix
        self._scene: Scene | None = None
        self._busy = True
        super().__init__()
        self._signs = Signs(subject, style.guarded(self._pick, self._refuse), self._move)
        self._explore = Explore(subject, Controls(subject, self.choose, self._refuse), self._signs)
        self._explore.slider.observe(self._move, "value")
        self._tabs = LabTabs(self, self._explore)
        check_choice("tab", tab, self._tabs.titles)
        self._tabs.get("Explore")
        self.children = [
            style.stylesheet(),
            widgets.HTML(title_html(subject)),
            self._tabs.message,
            self._tabs,
        ]
        self.add_class("dc-lab")
        if witness is not None:
            self.show(witness, options)
        elif options.keys() & {"condition", "decision"}:
            self.choose()
        else:
            first = self._choices
            self._begin(first, lambda cancelled: self._drawable(*first.opening(subject, cancelled)))
        self.tab = tab

    def __repr__(self) -> str:
        return f"<Lab on {self._subject!r}: {self._choices.code()}>" if self.comm else "<Lab, closed>"

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and not hasattr(type(self), name) and "_tabs" in vars(self):
            check_choice("option", name, [*NAMES, "witness", "position", "tab"])
        super().__setattr__(name, value)

    def choose(self, **changes: Any) -> None:
        """Change any of `cover`'s arguments together, and search."""
        choices = self._choices.revised(self.subject, **changes)
        self._begin(
            choices, lambda cancelled: self._drawable(choices, choices.search(self.subject, cancelled))
        )

    def show(self, result: Witness | NotFound, options: Mapping[str, Any] | None = None) -> None:
        """Open this very result in Explore, with the controls set to match it and the search's `options`."""
        if not isinstance(result, NotFound):
            result = adopted(self.subject, result)
        given = {
            name: value for name, value in (options or {}).items() if name in NAMES and value is not None
        }
        given |= {name: getattr(result, name) for name in NAMES[:3]} | {"start": None, "constraints": None}
        choices = self._choices.revised(self.subject, **given)
        self._begin(choices, lambda _: self._drawable(choices, result), NOT_SEARCHED)
        self.tab = "Explore"

    def explain(self, number: int) -> None:
        """Open a mislabelled input in Step, beside the nearest input of its class that the model gets right."""
        self._tabs.step_follows = False
        self._tabs.outdate()
        self.step.show(number)
        self.tab = "Step"

    def wait(self, timeout: float | None = None) -> Witness | NotFound | None:
        """The result, once it is on show. A search's error is raised here too."""
        if not self._worker.wait(timeout):
            raise TimeoutError(f"The lab is still searching after {timeout} seconds.")
        if self.error is not None:
            raise self.error
        return self.result

    def close(self) -> None:
        """Stop searching, and free every widget and figure."""
        if self.comm is not None and "_tabs" in vars(self):
            self._worker.close()
            style.close_children(self)
            self._scene = None
        super().close()

    @property
    def subject(self) -> Subject:
        return self._subject

    @property
    def position(self) -> float:
        """The slider, from 0 at x1 to 1 at x2."""
        return self._explore.slider.value

    @position.setter
    def position(self, value: float) -> None:
        if not (isinstance(value, int | float) and 0 <= value <= 1):
            raise InputError(f"position runs from 0, at x1, to 1, at x2, not {value!r}.")
        self._explore.slider.move_to(value)

    @property
    def tab(self) -> str:
        return self._tabs.selected

    @tab.setter
    def tab(self, title: str) -> None:
        check_choice("tab", title, self._tabs.titles)
        self._tabs.selected_index = self._tabs.titles.index(title)

    step = property(lambda self: self._tabs.get("Step"))
    mistakes = property(lambda self: self._tabs.get("Mistakes"))
    plane = property(lambda self: self._tabs.get("Plane"))
    coverage = property(lambda self: self._tabs.get("Coverage"))
    lp = property(lambda self: self._tabs.get("LP"))

    @traitlets.validate(*NAMES)
    def _checked(self, proposal: Any) -> Any:
        name, value = proposal.trait.name, proposal.value
        if value is getattr(self._choices, name):
            return value
        return getattr(self._choices.revised(self.subject, **{name: value}), name)

    @traitlets.validate("witness")
    def _checked_witness(self, proposal: Any) -> Witness | None:
        is_ours = proposal.value is (self.result or None)
        return proposal.value if is_ours else adopted(self.subject, proposal.value)

    @traitlets.observe(*NAMES, "witness")
    def _changed(self, change: Any) -> None:
        if change.name == "witness":
            if change.new is not None and change.new is not self.result:
                self.show(change.new)
        elif change.new is not getattr(self._choices, change.name):
            self.choose(**{change.name: change.new})

    def _pick(self, layer: str, neurons: list[int], adds: bool) -> None:
        self.choose(**self._choices.clicked(self.subject, layer, neurons, adds))

    def _begin(self, choices: Choices, job: Callable[[Cancelled], Outcome], remark: str = "") -> None:
        if self.comm is None:
            raise InputError("This lab is closed. Open another with dc.lab(subject).")
        self._worker.cancel()
        self._busy, self._scene, self._tabs.step_follows = True, None, True
        self._explore.searching()
        self._publish(choices, None)
        if self._choices is choices:  # an observer may have chosen again
            self._worker.submit(job, lambda outcome: self._finish(*outcome, remark), self._failed)

    def _drawable(self, choices: Choices, result: Witness | NotFound) -> Outcome:
        return choices, Scene.of(self.subject, result) if isinstance(result, Witness) else result

    def _finish(self, choices: Choices, outcome: Scene | NotFound | Exception, remark: str = "") -> None:
        self._explore.show(choices, outcome, remark)
        self._busy, self._scene = False, outcome if isinstance(outcome, Scene) else None
        self._publish(choices, outcome.witness if isinstance(outcome, Scene) else outcome)

    def _failed(self, error: Exception) -> None:
        self._finish(self._choices, error)

    def _refuse(self, error: Exception) -> None:
        """A mistake made by hand changes nothing."""
        self._explore.refusal.error(error)
        self._explore.controls.show(self._choices)

    def _publish(self, choices: Choices, outcome: Witness | NotFound | Exception | None) -> None:
        self._choices = choices
        self._explore.controls.show(choices)
        failed = isinstance(outcome, Exception)
        values = {name: getattr(choices, name) for name in NAMES}
        values |= {"error": outcome if failed else None, "result": None if failed else outcome}
        values["witness"] = values["result"] or None
        for name, value in values.items():
            if self._choices is choices:
                self.set_trait(name, value)
        self._tabs.outdate()

    def _move(self, *_: Any) -> None:
        """Follow the slider, or a turn of a heatmap's page."""
        scene, position = self._scene, self.position

        def draw(frame: Frame | None) -> None:
            if scene and frame:
                self._explore.move(scene, frame, position)
            else:
                self._explore.blank_signs()
            self._explore.slider.drawn()

        if not self._busy:
            self._worker.submit(lambda _: scene.at(position) if scene else None, draw, self._failed)


def lab(subject: Subject | None = None, **options: Any) -> Any:
    """The lab on a subject. It takes `cover`'s arguments by name, a `witness` to open on, and a `tab`.

    With no subject it asks for an example or for files, and then has the lab as `.lab`.
    """
    if subject is not None:
        return Lab(subject, **options)
    if options:
        raise InputError("Options need a subject: dc.lab(subject, ...). dc.example() gives one.")
    from deepcover_lab.widgets.lobby import Lobby

    return Lobby(Lab)
