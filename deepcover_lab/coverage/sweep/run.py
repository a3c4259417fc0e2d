"""A sweep under way: its units of work, and the results so far, saved and shown as they come."""

import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from deepcover_lab.coverage.choosing import Block
from deepcover_lab.coverage.suite import Suite, load_suite
from deepcover_lab.errors import InputError, Option
from deepcover_lab.results import Outcome, Status
from deepcover_lab.search.task import Named, Pairs

SAVE_EVERY_S, SHOW_EVERY_S = 2.0, 0.15

Results = dict[Named, Outcome]


@dataclass(frozen=True, eq=False)
class Unit:
    """Pairs that are searched together, and credit each other's finds."""

    block: Block
    conditions: np.ndarray
    decisions: np.ndarray

    @property
    def pairs(self) -> Pairs:
        return self.block.pairs(self.conditions, self.decisions)

    def named(self) -> list[Named]:
        return self.block.named(self.conditions, self.decisions)


class Run:
    """Collects a sweep's results, saves them now and then, and shows its progress."""

    def __init__(self, empty: Suite, kept: list[Any], path: Path | None, progress: Any) -> None:
        self._empty, self._path, self._progress = empty, path, progress
        self._results: dict[int, list[Any]] = {-1: kept}
        self._next_save = self._next_show = 0.0

    def resume(self, units: list[Unit]) -> list[tuple[int, Unit]]:
        """Takes over what the file holds. Returns the units still to do."""
        if self._path is not None and self._path.exists():
            saved = self._load(self._path)
            results: Any = [*saved.witnesses, *saved.not_found]
            known: Results = {(result.condition, result.decision): result for result in results}
            for number, unit in enumerate(units):
                if all(pair in known for pair in unit.named()):
                    self._results[number] = [known[pair] for pair in unit.named()]
        return [(number, unit) for number, unit in enumerate(units) if number not in self._results]

    def __enter__(self) -> None:
        if self._path is not None and not self._path.exists():
            self._empty.save(self._path)  # so that a bad path shows before any work is done
        done, total = sum(map(len, self._results.values())), self._empty.total
        quiet = self._progress is not True
        self._bar = tqdm(
            desc=self._empty.criterion.name,
            total=total,
            initial=done,
            unit=" pairs",
            delay=0.5,
            leave=False,
            disable=quiet,
        )

        if callable(self._progress):
            self._progress(self.suite())

    def __exit__(self, *error: object) -> None:
        self._bar.close()
        if self._path is not None:
            self._save(self._path)

    def record(self, number: int, results: list[Outcome]) -> None:
        self._results[number] = results
        self._bar.update(len(results))
        if self._path is not None and time.monotonic() >= self._next_save:
            self._save(self._path)
        if callable(self._progress) and (started := time.monotonic()) >= self._next_show:
            self._progress(self.suite())
            self._next_show = _next_time(started, SHOW_EVERY_S)

    def suite(self) -> Suite:
        results = [result for number in sorted(self._results) for result in self._results[number]]
        witnesses = [result for result in results if result.status is Status.COVERED]
        return replace(
            self._empty, witnesses=witnesses, not_found=[r for r in results if r.status is Status.NOT_FOUND]
        )

    def _load(self, path: Path) -> Suite:
        saved, mine = load_suite(path, self._empty.subject), self._empty
        settings = [{"call": s.kind, "criterion": s.criterion} | s.options for s in (saved, mine)]
        if differing := [name for name in settings[1] if settings[0].get(name) != settings[1][name]]:
            theirs, ours = (
                repr(values[differing[0]]) if values.get(differing[0]) is not None else "not set"
                for values in settings
            )
            found = f"{path} was made with other options: its {differing[0]} is {theirs}, not {ours}."
            raise InputError(f"{found} Use the same options, or another ", Option("path", python="path"), ".")
        return saved

    def _save(self, path: Path) -> None:
        started = time.monotonic()
        try:
            self.suite().save(path)
        except OSError as error:
            warnings.warn(
                f"The suite could not be saved to {path} ({error.strerror or error}). The sweep goes on, and the "
                "file keeps its last save. Make room, or save the returned suite elsewhere.",
                stacklevel=2,
            )
        self._next_save = _next_time(started, SAVE_EVERY_S)


def _next_time(started: float, interval: float) -> float:
    """After the interval, but so that the chore takes at most a tenth of the time."""
    return started + max(interval, 10 * (time.monotonic() - started))
