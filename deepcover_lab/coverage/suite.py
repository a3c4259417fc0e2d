"""A suite: the witnesses for a set of pairs, and what can be done with them."""

from pathlib import Path
from typing import Any

import pandas as pd

from deepcover_lab.coverage.admission import admitted
from deepcover_lab.coverage.neighbours import neighbouring_coverage
from deepcover_lab.coverage.replay import Replay, replay_suite
from deepcover_lab.coverage.saving import cannot_save, locked, replace_file, resolved
from deepcover_lab.coverage.suite_file import read_suite
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.errors import InputError
from deepcover_lab.subject import Subject


class Suite(Tally):
    def replay(self, model: Any) -> "Replay[Suite]":
        """Which witnesses still hold on another model (or its path, or a Subject), and which labels change."""
        return replay_suite(self, model)

    def confirmed_on(self, subject: Subject) -> "Suite":
        """Replayed on the subject that it was made from. A witness that is stale or not legal is left out."""
        return admitted(self, subject, "The suite")

    def neighbours(self, *, sections: int = 10, top_m: int = 1) -> pd.DataFrame:
        """Neuron, boundary, multisection and top-m coverage, on the inputs that this suite is about."""
        if self.subject is None:
            raise InputError("This needs the model: open the suite with load_suite(path, subject).")
        inputs = self.subject.samples.x if self.kind == "measure" else self.rows
        ranges = self.ranges or (self.subject.profile.ranges if self.kind == "generate" else {})
        return neighbouring_coverage(self.subject, inputs, ranges, sections, top_m)

    def save(self, path: str | Path) -> None:
        with locked(path := resolved(path)):
            try:
                replace_file(self, path)
            except (FileNotFoundError, PermissionError) as error:
                raise cannot_save(path, error.strerror) from error
        self.file = path


def load_suite(path: str | Path, subject: Subject | None = None) -> Suite:
    """Given the subject that it was made from, each witness is confirmed again, and can show its neurons."""
    suite = Suite(**read_suite(path), file=resolved(path))
    return suite if subject is None else admitted(suite, subject, str(path))
