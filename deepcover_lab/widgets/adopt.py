"""Witnesses from elsewhere: the lab shows none that its own model has not confirmed."""

from typing import TYPE_CHECKING, Any

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.search.one_pair import checked_pair, pair_tables
from deepcover_lab.search.replay import Claims, replay
from deepcover_lab.search.results import Witness
from deepcover_lab.views.scene import seen_around

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject


def adopted(subject: "Subject", witness: Any) -> Witness:
    """The witness itself if it is this subject's; else the same two inputs, replayed on this subject."""
    if not isinstance(witness, Witness):
        raise InputError(
            f"The lab shows a Witness, such as dc.cover returns, not a {type(witness).__name__}."
        )
    if witness.subject is subject:
        return witness
    criterion = witness.criterion
    named = checked_pair(subject, criterion, witness.condition, witness.decision)
    x1, x2 = (subject.one_input(x).reshape(1, -1).copy() for x in (witness.x1, witness.x2))
    only, index = np.zeros(1, int), np.array([subject.index_of(witness.x1)])
    truth = np.array([witness.truth or (-1, -1)])
    claims = Claims(
        pair_tables(criterion, *named), [named], only, x1, only, x2, index, truth, [witness.method]
    )
    for _, confirmed in replay(subject, criterion, seen_around(subject, witness), claims, caution=0):
        return confirmed
    raise InputError("On this lab's model those two inputs do not cover their pair. Search for it again.")
