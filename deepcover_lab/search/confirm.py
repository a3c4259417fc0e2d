"""Runs the user's model on proposed inputs. Nothing else makes a Witness."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from deepcover_lab.criteria.changes import Statistics, flips
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature
from deepcover_lab.inputs.profile import Ranges
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import NotFound, Obstacle, Outcome, StuckNeuron, Witness
from deepcover_lab.search.incumbents import Proposals
from deepcover_lab.search.judge import Judge
from deepcover_lab.search.task import Named, Pairs, Task
from deepcover_lab.subject import Subject

REPLAY_VALUES = 2**22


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
    index: Array  # for each row of x1: its number in the subject's data, or -1
    truth: Array  # for each proposal: both inputs' true labels, or -1 to take the model's
    methods: Sequence[str]
    lps: Sequence[Any] | None = None


def confirm(
    subject: Subject, criterion: Criterion, stats: Mapping[str, Statistics], claims: Claims, *, caution: float
) -> Iterator[tuple[int, Witness]]:
    """The claims that hold, by number. With `caution` 1 they must also be clear of float32 noise."""
    head = subject.head
    judge = Judge(criterion, subject.network.layers, stats, head, caution)
    source, target, shape = claims.pairs.source, claims.pairs.target, subject.x.shape[1:]
    layers = dict.fromkeys([source, target, head.layer])
    per_input = subject.samples.flat.shape[1] + sum(subject.layer(name).size for name in layers)
    batch = max(1, REPLAY_VALUES // per_input)
    for begin in range(0, len(claims.x2), batch):
        numbers = np.flatnonzero((claims.chosen >= begin) & (claims.chosen < begin + batch))
        rows, a_pair, proposal = np.unique(claims.chosen[numbers], return_index=True, return_inverse=True)
        if not len(rows):
            continue
        firsts, again = np.unique(claims.first[rows], return_inverse=True)
        x1, x2 = claims.x1[firsts], claims.x2[rows]
        u1 = {name: u[again] for name, u in subject.values(x1, layers).items()}
        given = subject.runner.scaling(x2)
        u2 = subject.runner.model.run(given, layers)

        def rerun(edits: Any, given: Array = given) -> Array:
            return subject.runner.model.run(given, [target], edits)[target]

        pairs, decisions, truth = (
            claims.pairs[numbers[a_pair]],
            claims.pairs.decisions[numbers],
            claims.truth[rows],
        )
        found = judge.verdicts(pairs, u1, u2, rerun, proposal, decisions, truth[:, 0])
        labels, adversarial = found.labels[a_pair], found.adversarial[a_pair].tolist()
        truth = np.where(truth < 0, labels, truth)
        said, right = (
            [tuple(two) if head.classes else None for two in both.tolist()] for both in (labels, truth)
        )
        x1.flags.writeable = x2.flags.writeable = False  # witnesses share them
        originals, changed = list(x1.reshape(-1, *shape)), list(x2.reshape(-1, *shape))
        distances, flipped = subject.domain.distance(x1[again], x2).tolist(), _flipped(u1[source], u2[source])
        starts = [index if index >= 0 else None for index in claims.index[firsts].tolist()]
        for number, row, causes in zip(
            *(part[found.covered].tolist() for part in (numbers, proposal, found.decisive))
        ):
            condition, decision = claims.features[number]
            witness = Witness(
                criterion,
                condition,
                decision,
                x1=originals[again[row]],
                x2=changed[row],
                distance=distances[row],
                labels=said[row],
                truth=right[row],
                adversarial=adversarial[row],
                decisive=causes,
                flipped=flipped[row],
                start=starts[again[row]],
                method=claims.methods[rows[row]],
                lp=claims.lps[rows[row]] if claims.lps else None,
                subject=subject,
            )
            yield number, witness


def outcomes(
    subject: Subject, task: Task, pairs: Pairs, features: Sequence[Named], found: Proposals
) -> list[Outcome]:
    """The result for each pair of a search."""
    starts, domain = task.starts, task.domain
    is_legal = domain.contains(found.x2) & (
        domain.distance(starts.x[found.starts], found.x2) <= task.radius + 1e-12
    )
    claims = Claims(
        pairs=pairs,
        features=features,
        chosen=np.where(np.append(is_legal, False)[found.chosen], found.chosen, -1),
        x1=starts.x,
        first=found.starts,
        x2=found.x2,
        index=starts.index,
        truth=starts.truth[found.starts, None].repeat(2, axis=1),
        methods=found.methods,
        lps=found.lps,
    )
    witnesses = dict(confirm(subject, task.criterion, task.stats, claims, caution=1))
    return [
        witnesses.get(number) or _gap(task, found, number, named) for number, named in enumerate(features)
    ]


def reconfirm(subject: Subject, witnesses: Sequence[Witness], ranges: Ranges | None) -> list[Witness | None]:
    """Each witness of one criterion as this subject's model sees it; None where it does not hold."""
    groups, held = defaultdict(list), dict[int, Witness]()
    for number, witness in enumerate(witnesses):
        groups[witness.condition.layer, witness.decision.layer].append(number)
    for layers, numbers in groups.items():
        group, criterion = [witnesses[number] for number in numbers], witnesses[0].criterion
        features = [(witness.condition, witness.decision) for witness in group]
        x1, x2 = (
            subject.samples.like(np.stack(x)).reshape(len(x), -1) for x in zip(*((w.x1, w.x2) for w in group))
        )
        claims = Claims(
            pairs=Pairs.of(criterion, features),
            features=features,
            chosen=np.arange(len(group)),
            x1=x1,
            first=np.arange(len(group)),
            x2=x2,
            index=np.array([-1 if witness.start is None else witness.start for witness in group]),
            truth=np.array([witness.truth or (-1, -1) for witness in group]),
            methods=[witness.method for witness in group],
        )
        stats = subject.profile.statistics([*layers, subject.head.layer], ranges)
        held |= {numbers[place]: w for place, w in confirm(subject, criterion, stats, claims, caution=0)}
    return [held.get(number) for number in range(len(witnesses))]


def _gap(task: Task, found: Proposals, number: int, named: Named) -> NotFound:
    gap = partial(NotFound, task.criterion, *named, radius=task.radius)
    if found.chosen[number] >= 0:
        return gap(Obstacle.UNCONFIRMED)
    if not found.tried[number]:
        return gap(Obstacle.NO_START if task.can_move else Obstacle.IMMOVABLE)
    clauses = task.criterion.condition, task.criterion.decision
    stuck = (
        one for feature, clause in zip(named, clauses) if clause.flips_sign for one in _stuck(task, feature)
    )
    return gap(Obstacle.EXHAUSTED, attempts=int(found.tried[number]), stuck=tuple(stuck))


def _stuck(task: Task, feature: Feature) -> Iterator[StuckNeuron]:
    """The feature's first neuron that has one sign on all the starts, if any has."""
    positive = task.starts.u[feature.layer][:, feature.neurons] >= 0
    for place in np.flatnonzero((positive == positive[0]).all(axis=0) & (len(positive) > 1))[:1]:
        sign = "positive" if positive[0, place] else "negative"
        yield StuckNeuron(feature.layer, feature.neurons[place], sign, len(positive))


def _flipped(u1: Array, u2: Array) -> list[tuple[int, ...]]:
    row, neuron = np.nonzero(flips(u1, u2))
    ends, neurons = np.searchsorted(row, np.arange(len(u1) + 1)).tolist(), neuron.tolist()
    return [tuple(neurons[begin:end]) for begin, end in zip(ends, ends[1:])]
