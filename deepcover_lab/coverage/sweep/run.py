"""A sweep under way: its results are saved and shown as they come."""

import time
from collections.abc import Callable
from pathlib import Path

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.sweep.board import Board, Unit
from deepcover_lab.coverage.sweep.checkpoint import Checkpoint
from deepcover_lab.progress_bar import progress_bar
from deepcover_lab.results import Outcome

SAVE_EVERY_S, SHOW_EVERY_S = 2.0, 0.15


class Run:
    def __init__(
        self, board: Board, checkpoint: Checkpoint | None, progress: bool | Callable[[Suite], None]
    ) -> None:
        self._board, self._checkpoint, self._progress = board, checkpoint, progress
        self._next_save = self._next_show = 0.0
        self._file: Path | None = None

    def __enter__(self) -> None:
        suite = self._board.suite()
        if self._checkpoint:
            self._checkpoint.begin(suite)
        done = suite.total - suite.remaining
        self.bar = progress_bar(self._progress, suite.criterion.name, "pairs", suite.total, done)
        if callable(self._progress):
            self._progress(suite)

    def __exit__(self, *error: object) -> None:
        self.bar.close()
        self._save()

    def record(self, unit: Unit, outcomes: list[Outcome]) -> None:
        self._file = None
        self._board.record(unit, outcomes)
        self.bar.update(len(outcomes))
        if time.monotonic() >= self._next_save:
            self._save()
        if callable(self._progress) and (started := time.monotonic()) >= self._next_show:
            self._progress(self.suite())
            self._next_show = next_time(started, SHOW_EVERY_S)

    def suite(self) -> Suite:
        suite = self._board.suite()
        suite.file = self._file
        return suite

    def _save(self) -> None:
        if self._checkpoint:
            started = time.monotonic()
            self._file = self._checkpoint.save(self._board.suite())
            self._next_save = next_time(started, SAVE_EVERY_S)


def next_time(started: float, interval: float) -> float:
    """After the interval, but so that the chore takes at most a tenth of the time."""
    return started + max(interval, 10 * (time.monotonic() - started))
