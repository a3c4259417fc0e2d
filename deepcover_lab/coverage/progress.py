"""Turns work that goes in stages into a share done, for the bar or the caller; and stops it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deepcover_lab.progress_bar import progress_bar


class Stopped(Exception):
    """Unwinds work that has been cancelled, from however deep."""


class Stages:
    """Stages weigh the same. `show` gets the share that is done, whenever that gains a hundredth."""

    def __init__(self, stages: int, show: Callable[[float], object], cancelled: Callable[[], bool]) -> None:
        self._stages, self._show, self._cancelled = stages, show, cancelled
        self._done, self._percent = 0, -1

    def reach(self, share: float = 0) -> None:
        """So far through this stage. Raises `Stopped` once cancelled."""
        if (percent := int(100 * (self._done + share) / self._stages)) > self._percent:
            self._percent = percent
            self._show(percent / 100)
        if self._cancelled():
            raise Stopped

    def next_stage(self) -> None:
        self._done += 1
        self.reach()


@contextmanager
def in_stages(
    title: str, stages: int, progress: bool | Callable[[float], object], cancelled: Callable[[], bool] = bool
) -> Iterator[Stages]:
    """With a bar if `progress` is True."""
    with progress_bar(progress, title, "%", 100) as bar:
        show = progress if callable(progress) else lambda share: bar.update(round(100 * share) - bar.n)
        yield Stages(stages, show, cancelled)
