"""A suite: the witnesses for a set of pairs, and what can be done with them."""

from pathlib import Path
from typing import Any

import pandas as pd

from deepcover_lab.coverage.neighbours import neighbouring_coverage
from deepcover_lab.coverage.replay import Replay, replay_suite
from deepcover_lab.coverage.suite_file import read_suite, write_suite
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.errors import InputError, Option
from deepcover_lab.subject import Subject


class Suite(Tally):
    def replay(self, model: Any) -> "Replay[Suite]":
        """Which witnesses still hold on another model (or its path, or a Subject), and which labels change."""
        return replay_suite(self, model)

    def neighbours(self, *, sections: int = 10, top_m: int = 1) -> pd.DataFrame:
        """Neuron, boundary, multisection and top-m coverage, on the inputs that this suite is about."""
        if self.subject is None:
            raise InputError("This needs the model: open the suite with load_suite(path, subject).")
        inputs = self.subject.x if self.kind == "measure" else self.inputs
        ranges = self.ranges or (self.subject.profile.ranges if self.kind == "generate" else {})
        return neighbouring_coverage(self.subject, inputs, ranges, sections, top_m)

    def save(self, path: str | Path) -> None:
        write_suite(self, path)


def load_suite(path: str | Path, subject: Subject | None = None) -> Suite:
    """Given the subject that it was made from, its witnesses can also show their neurons' values."""
    suite = Suite(**read_suite(path, subject))
    if subject is not None:
        check_same_subject(suite, subject, str(path))
    return suite


def check_same_subject(suite: Suite, subject: Subject, what: str) -> None:
    for part, other in (("model", "another model"), ("data", "other data, labels, scale or ranges")):
        if suite.metadata.fingerprint[part] != subject.fingerprint[part]:
            replay = Option("replay", python="suite.replay")
            raise InputError(
                f"{what} was made with {other}. To try its witnesses on this model, use ", replay, "."
            )
