"""The lab's state, and the traits that show it."""

from typing import Any, NamedTuple

import traitlets

from deepcover_lab.debug.query import NAMES, Query, replayed
from deepcover_lab.results import Outcome, Witness


class State(NamedTuple):
    """All that the lab knows. With neither a result nor an error, it is searching."""

    query: Query
    result: Outcome | None = None
    error: Exception | None = None

    def get(self, name: str) -> Any:
        if name == "witness":
            return self.result if isinstance(self.result, Witness) else None
        return getattr(self.query if name in NAMES else self, name)


class View(traitlets.Any):
    """A trait that holds nothing: it reads the lab's state, and setting it asks the lab for a change."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        return obj._state.get(self.name)

    def set(self, obj: Any, value: Any) -> None:
        if value is self.get(obj) or (self.name == "witness" and value is None):
            return
        if self.name == "witness":
            obj.show(replayed(obj.subject, value))
        else:
            obj.choose(**{str(self.name): value})
