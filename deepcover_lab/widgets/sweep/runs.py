"""The Coverage tab's runs, and the files that keep them."""

import os
import re
import time
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from deepcover_lab.coverage.mutation.scoring import MutationScore
from deepcover_lab.coverage.suite import Suite, load_suite
from deepcover_lab.coverage.sweep.run import next_time
from deepcover_lab.errors import InputError
from deepcover_lab.subject import Subject

LONG_S = 15.0  # a sweep that lasts so long is worth a file
SAVE_EVERY_S = 3.0


@dataclass(eq=False)
class Run:
    """One call of generate or measure with its resumptions, or a suite that was opened."""

    suite: Suite
    score: MutationScore | None = None
    files: set[Path] = field(
        default_factory=set
    )  # those that hold an earlier state of it, and may be replaced
    checkpoint: Path | None = None
    left_out: int = 0  # witnesses that the opened suite had, and that the model did not confirm

    @property
    def label(self) -> str:
        suite, options = self.suite, self.suite.options
        made = f"{options['goal']}, radius {options['radius']:g}" if suite.kind == "generate" else suite.kind
        return f"{suite.criterion.name}, {made}: {suite.covered:,} of {suite.total:,}"

    def keep(self, folder: Path, due: float, is_final: bool) -> float:
        """Saves it in a file of its own once that is due, and at the end if it has one. Returns when it is next due."""
        if (started := time.monotonic()) < due and not (is_final and self.checkpoint):
            return due
        stem = re.sub(r"[^\w]+", "-", f"{self.suite.metadata.name[:40]}-{self.suite.criterion.name}").strip(
            "-"
        )
        paths = (folder / f"{stem}-autosave-{number}.npz" for number in count(1))
        path = self.checkpoint or next(path for path in paths if not path.exists())
        self.suite.save(path)
        self.checkpoint = path
        return next_time(started, SAVE_EVERY_S)


def opened(subject: Subject, given: Any) -> Run:
    """A suite or its file, as this subject's model confirms it."""
    if isinstance(given, Run):
        return given
    if not isinstance(given, Suite | str | os.PathLike):
        raise InputError(f"suite must be a Suite or the path of one, not a {type(given).__name__}.")
    saved = given if isinstance(given, Suite) else load_suite(Path(given))
    suite = saved.confirmed_on(subject)
    return Run(suite, files={saved.file} if saved.file else set(), left_out=saved.covered - suite.covered)
