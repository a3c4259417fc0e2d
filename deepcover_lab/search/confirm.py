"""Runs the user's model on proposed inputs. Nothing else makes a Witness."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deepcover_lab.criteria.changes import Statistics, flips
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.inputs.labels import NO_LABEL
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.inputs.profile import Ranges
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Witness
from deepcover_lab.search.judge import Judge
from deepcover_lab.search.task import Named, Pairs
from deepcover_lab.subject import Subject

BATCH_VALUES = 2**22
UNKNOWN = -2  # as a true label: not known, and not to be worked out


@dataclass(frozen=True, eq=False, kw_only=True)
class Claims:
    """Pair i is said to be covered by `x1[first[chosen[i]]]` and `x2[chosen[i]]`. Inputs are flat.

    The pairs that share a proposal share their condition.
    """

    pairs: Pairs
    features: Sequence[Named]
    chosen: Array
    x1: Array
    first: Array
    x2: Array
    index: Array  # for each row of x1: the number in the subject's data of its start, or -1
    truth: Array  # for each proposal: both inputs' true labels, or NO_LABEL to work one out
    methods: Sequence[str]
    lps: Sequence[Any] | None = None
    immovable: tuple[str, ...] = ()


def confirm(
    subject: Subject, criterion: Criterion, stats: Mapping[str, Statistics], claims: Claims, *, caution: float
) -> Iterator[tuple[int, Witness]]:
    """The claims that hold, by number. With `caution` 1 they must also be clear of float32 noise."""
    judge = Judge(criterion, subject.network, stats, subject.head, subject.profile.rounding_margin, caution)
    layers = dict.fromkeys([claims.pairs.source, claims.pairs.target, subject.head.layer])
    batch = max(1, BATCH_VALUES // (claims.x2.shape[1] + sum(subject.layer(name).size for name in layers)))
    for begin in range(0, len(claims.x2), batch):
        if len(numbers := np.flatnonzero((claims.chosen >= begin) & (claims.chosen < begin + batch))):
            yield from _confirm_batch(subject, judge, list(layers), claims, numbers)


def _confirm_batch(
    subject: Subject, judge: Judge, layers: list[str], claims: Claims, numbers: Array
) -> Iterator[tuple[int, Witness]]:
    rows, a_pair, proposal = np.unique(claims.chosen[numbers], return_index=True, return_inverse=True)
    firsts, again = np.unique(claims.first[rows], return_inverse=True)
    x1, x2, pairs, index = (
        claims.x1[firsts],
        claims.x2[rows],
        claims.pairs[numbers[a_pair]],
        claims.index[firsts],
    )
    u = (
        {name: values[again] for name, values in subject.values(x1, layers).items()},
        subject.values(x2, layers),
    )

    def swap(side: int, some: Array) -> Array:
        edits = pairs[some].restoring(u[1 - side][pairs.source][some])
        return subject.values(x2[some] if side else x1[again[some]], [pairs.target], edits)[pairs.target]

    found = judge.verdicts(pairs, *u, swap, proposal, claims.pairs.decisions[numbers])
    labels, methods = found.labels[a_pair], [claims.methods[row] for row in rows.tolist()]
    moved = (index >= 0) & (x1 != subject.samples.flat[index]).any(axis=1)
    truth = _true_labels(subject, claims.truth[rows], labels, (x1[again], x2), index[again], methods)
    adversarial = (
        (labels[:, 0] == truth[:, 0]) & (labels[:, 1] != labels[:, 0]) & (labels[:, 1] != truth[:, 1])
    ).tolist()
    # An x1 that has moved must keep its start's label.
    holds = found.covered & ~(moved[again] & (labels[:, 0] != subject.predictions[index[again]]))[proposal]

    said, right = (
        [
            (None if a < 0 else a, None if b < 0 else b) if subject.head.classes else None
            for a, b in both.tolist()
        ]
        for both in (labels, truth)
    )
    x1.flags.writeable = x2.flags.writeable = False  # witnesses share them
    originals, changed = map(subject.layout.each, (x1, x2))
    distances, flipped = (
        subject.domain.distance(x1[again], x2).tolist(),
        _flipped(*(at[pairs.source] for at in u)),
    )
    starts, has_moved, first_of = (
        [None if n < 0 else n for n in index.tolist()],
        moved.tolist(),
        again.tolist(),
    )
    columns = (
        part[holds].tolist() for part in (numbers, proposal, found.decisive, found.influence, found.sensitive)
    )
    for number, row, decisive, influence, sensitive in zip(*columns):
        condition, decision = claims.features[number]
        witness = Witness(
            judge.criterion,
            condition,
            decision,
            x1=originals[first_of[row]],
            x2=changed[row],
            distance=distances[row],
            labels=said[row],  # type: ignore[arg-type]
            truth=right[row],
            adversarial=adversarial[row],
            decisive=decisive,
            flipped=flipped[row],
            start=starts[first_of[row]],
            method=methods[row],
            influence=influence,
            moved=has_moved[first_of[row]],
            sensitive=sensitive,
            immovable=claims.immovable,
            lp=claims.lps[rows[row]] if claims.lps else None,
            subject=subject,
        )
        yield number, witness


def _true_labels(
    subject: Subject, given: Array, labels: Array, x: tuple[Array, Array], index: Array, methods: list[str]
) -> Array:
    """(proposals, 2): the oracle's or an equal row's; else the start's, where that can be vouched for."""
    truth = given.copy()
    for side in (0, 1) if subject.head.classes else ():
        if len(rows := np.flatnonzero(truth[:, side] == NO_LABEL)):
            truth[rows, side] = subject.known_labels(x[side][rows])
    start = np.where(index >= 0, subject.truth[index], labels[:, 0])
    truth[:, 0] = np.where(truth[:, 0] == NO_LABEL, start, truth[:, 0])
    # Only in a picture does nearness vouch for the label.
    is_near = np.not_equal(methods, "given") & bool(subject.domain.picture)
    vouched = np.where(is_near | (labels[:, 0] == labels[:, 1]), truth[:, 0], UNKNOWN)
    truth[:, 1] = np.where(truth[:, 1] == NO_LABEL, vouched, truth[:, 1])
    return truth


def reconfirm(subject: Subject, witnesses: Sequence[Witness], ranges: Ranges | None) -> list[Witness | None]:
    """Each witness of one criterion as this subject's model sees it; None where it does not hold.

    A generated one with a `start` is this subject's own, and its true labels are worked out again.
    """
    groups, held = defaultdict(list), dict[int, Witness]()
    for number, witness in enumerate(witnesses):
        groups[witness.condition.layer, witness.decision.layer, witness.immovable].append(number)
    for (*layers, immovable), numbers in groups.items():
        group, criterion = [witnesses[number] for number in numbers], witnesses[0].criterion
        features = [(witness.condition, witness.decision) for witness in group]
        keys = [(id(w.x1), id(w.x2), w.condition, w.start, w.truth) for w in group]  # many share their inputs
        distinct = list(dict(zip(keys, group)).items())
        places, shared = {key: place for place, (key, _) in enumerate(distinct)}, [w for _, w in distinct]
        inputs = zip(*((flatten(w.x1), flatten(w.x2)) for w in shared))
        x1, x2 = (subject.samples.like(np.stack(x)).reshape(len(x), -1) for x in inputs)
        claims = Claims(
            pairs=Pairs.of(criterion, features),
            features=features,
            chosen=np.array([places[key] for key in keys]),
            x1=x1,
            first=np.arange(len(shared)),
            x2=x2,
            index=np.array([-1 if w.start is None else w.start for w in shared]),
            truth=np.array([*map(_kept_truth, shared)]),
            methods=[witness.method for witness in shared],
            immovable=immovable,
        )
        stats = subject.profile.statistics([*layers, subject.head.layer], ranges)
        for place, new in confirm(subject, criterion, stats, claims, caution=0):
            held[numbers[place]] = (
                replace(new, moved=True) if group[place].moved and new.start is None else new
            )
    return [held.get(number) for number in range(len(witnesses))]


def _kept_truth(witness: Witness) -> list[int]:
    if witness.truth is None or (witness.start is not None and witness.method != "given"):
        return [NO_LABEL, NO_LABEL]
    return [UNKNOWN if label is None else label for label in witness.truth]


def _flipped(u1: Array, u2: Array) -> list[tuple[int, ...]]:
    row, neuron = np.nonzero(flips(u1, u2))
    ends, neurons = np.searchsorted(row, np.arange(len(u1) + 1)).tolist(), neuron.tolist()
    return [tuple(neurons[begin:end]) for begin, end in zip(ends, ends[1:])]
