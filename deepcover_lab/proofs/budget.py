"""How much a proof may cost. Work is counted, not timed, so that every machine proves the same."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

CALL = 4_000  # what one step costs before it touches a number


class GaveUp(Exception):
    """The attempt ends here, and shows nothing either way."""


@dataclass
class Budget:
    """One unit is about one arithmetic step on one number of an array."""

    left: float
    cancelled: Callable[[], bool] = bool

    def spend(self, work: float) -> None:
        self.require(work)
        self.left -= work

    def require(self, work: float) -> None:
        if work > self.left or self.cancelled():
            raise GaveUp

    @contextmanager
    def share(self, fraction: float) -> Iterator[Budget]:
        part = Budget(self.left * fraction, self.cancelled)
        self.left -= part.left
        try:
            yield part
        finally:
            self.left += part.left
