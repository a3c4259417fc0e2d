"""Witnesses from elsewhere: the lab shows none that its own model has not confirmed."""

from dataclasses import replace
from typing import Any

from deepcover_lab.coverage.one_pair import checked_pair
from deepcover_lab.errors import InputError
from deepcover_lab.results import Witness
from deepcover_lab.search.confirm import reconfirm
from deepcover_lab.subject import Subject


def adopted(subject: Subject, witness: Any) -> Witness:
    """The witness itself if it is this subject's; else the same two inputs, replayed on this subject."""
    if not isinstance(witness, Witness):
        raise InputError(
            f"The lab shows a Witness, such as dc.cover returns, not a {type(witness).__name__}."
        )
    if witness.subject is subject:
        return witness
    checked_pair(subject, witness.criterion, witness.condition, witness.decision)
    start, ranges = (
        subject.samples.index_of(witness.x1),
        witness.criterion.needs_reference and subject.profile.ranges,
    )
    if confirmed := reconfirm(
        subject, [replace(witness, start=None if start < 0 else start)], ranges or None
    )[0]:
        return confirmed
    raise InputError("On this lab's model those two inputs do not cover their pair. Search for it again.")
