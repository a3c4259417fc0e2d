"""The lab's tabs: which a subject gets, and what each takes from the lab's result."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from deepcover_lab.widgets.explore import Explore
from deepcover_lab.widgets.tabs import LazyTabs

if TYPE_CHECKING:
    from deepcover_lab.widgets.lab import Lab

KEPT = "Explore has no witness for its pair, so this tab keeps the inputs that it had."


class LabTabs(LazyTabs):
    """While `step_follows` is false, Step keeps its inputs when a search ends."""

    def __init__(self, lab: "Lab", explore: Explore) -> None:
        self._lab, self.step_follows, subject = lab, True, lab.subject
        makers = {"Explore": lambda: explore, "Step": _later("Step", subject)}
        if (subject.truth != subject.predictions).any():
            makers["Mistakes"] = _later("Mistakes", subject, lab.explain)
        if subject.samples.flat.shape[1] == 2:
            makers["Plane"] = _later("Plane", subject)
        makers["Coverage"] = _later("Coverage", subject, lab.show)
        makers["LP"] = _later("Lp", lambda: lab.choose(method="lp"))
        super().__init__(makers, self._bring_up_to_date)

    def _bring_up_to_date(self, title: str, content: Any) -> str | None:
        witness, outcome = self._lab.witness, self._lab.error or self._lab.result
        if title == "LP":
            content.show(outcome)
        elif title == "Plane" or (title == "Step" and self.step_follows):
            if witness:
                content.show(witness)
            elif outcome is not None:
                return KEPT
        return None


def _later(name: str, *arguments: Any) -> Callable[[], Any]:
    """A tab's module is imported only when the tab is opened, so the first picture comes sooner."""
    return lambda: getattr(import_module(f"{__package__}.{name.lower()}_tab"), f"{name}Tab")(*arguments)
