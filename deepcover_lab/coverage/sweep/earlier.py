"""What a sweep takes over from earlier work: a suite to fill, and the file that it resumes."""

import warnings
from typing import Any

import numpy as np

from deepcover_lab.coverage.admission import admitted, allowed
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.sweep.board import Board
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.errors import InputError, Option
from deepcover_lab.results import NotFound, Obstacle, Outcome, Status, Witness
from deepcover_lab.search.goals import CLOSEST, GOALS
from deepcover_lab.subject import Subject


def checked_fill(fill: Any, subject: Subject, criterion: Criterion) -> Suite:
    if not isinstance(fill, Suite) or fill.criterion != criterion:
        raise InputError(f"fill must be a suite for {criterion}, such as one from measure, not {fill!r}.")
    confirmed = admitted(fill, subject, "The suite to fill")
    if criterion.needs_reference and not all(
        np.allclose(confirmed.ranges[n], ends) for n, ends in subject.profile.ranges.items()
    ):
        raise InputError(
            "The suite to fill took its boundaries from other reference data than the subject's own."
        )
    return confirmed


def take_fill(board: Board, fill: Suite, sweep: Suite, subject: Subject, named_goal: str | None) -> None:
    """Its gaps are tried again, and so are the witnesses that miss a goal which the caller names."""
    if not fill.complete and is_same_call(fill, sweep):
        take_unfinished(board, fill, sweep, subject)
        return
    goal = GOALS[named_goal] if named_goal else CLOSEST
    board.take_over(
        _usable(fill, sweep, subject),
        lambda found: goal.is_met(found) if found else found.status is Status.UNCOVERABLE,
    )


def take_unfinished(board: Board, earlier: Suite, sweep: Suite, subject: Subject) -> None:
    retries = set(earlier.retries)
    if lost := sum(not board.has(witness) for witness in earlier.witnesses):
        warnings.warn(f"{lost:,} witnesses are left out: this release chooses other pairs.", stacklevel=3)

    def is_final(found: Outcome) -> bool:
        wants_proof = type(found) is NotFound and found.effort < sweep.options["effort"]
        return not wants_proof and (found.condition, found.decision) not in retries

    board.take_over(_usable(earlier, sweep, subject), is_final)


def is_same_call(earlier: Suite, sweep: Suite) -> bool:
    """But for the effort, which may differ."""
    return _difference(earlier, sweep) is None


def check_same_call(saved: Suite, sweep: Suite) -> None:
    if difference := _difference(saved, sweep):
        name, *values = difference
        theirs, ours = ("not set" if value is None else repr(value) for value in values)
        found = f"{saved.file} was made with other options: its {name} is {theirs}, not {ours}."
        raise InputError(f"{found} Use the same options, or another ", Option("path", python="path"), ".")


def _difference(earlier: Suite, sweep: Suite) -> tuple[str, Any, Any] | None:
    theirs, ours = ({"call": s.kind, "criterion": s.criterion} | s.settings for s in (earlier, sweep))
    del ours["effort"]
    return next(((n, theirs.get(n), value) for n, value in ours.items() if theirs.get(n) != value), None)


def _usable(earlier: Suite, sweep: Suite, subject: Subject) -> list[Outcome]:
    """A witness from beyond this sweep's radius is searched for anew, and a proof for a smaller one lapses."""
    radius = sweep.options["radius"]
    is_within = earlier.options.get("radius", 0) <= radius and all(
        witness.distance <= radius for witness in earlier.witnesses if witness.method != "given"
    )
    witnesses: list[Witness] = earlier.witnesses if is_within else allowed(subject, earlier.witnesses, radius)
    proven = [
        r
        if r.holds_within(radius)
        else NotFound(r.criterion, r.condition, r.decision, Obstacle.EXHAUSTED, r.radius)
        for r in earlier.uncoverable
    ]
    return [*witnesses, *earlier.not_found, *proven]
