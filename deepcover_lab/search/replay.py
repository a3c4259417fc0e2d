"""Runs the user's Keras model on proposed inputs. Nothing else makes a Witness."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deepcover_lab.criteria.changes import Array, Seen, flips
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature
from deepcover_lab.search.judge import Judge
from deepcover_lab.search.ledger import Proposals
from deepcover_lab.search.results import NotFound, Witness
from deepcover_lab.search.task import Pairs, Task

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

REPLAY_VALUES = 2**22
Named = tuple[Feature, Feature]


@dataclass(frozen=True, eq=False)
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


def replay(
    subject: "Subject", criterion: Criterion, seen: Mapping[str, Seen], claims: Claims, *, caution: float
) -> Iterator[tuple[int, Witness]]:
    """The claims that hold, by number. With `caution` 1 they must also be clear of float32 noise."""
    judge, head = Judge(criterion, subject.network.layers, seen, caution), subject.head
    source, target, shape = claims.pairs.source, claims.pairs.target, subject.x.shape[1:]
    layers = dict.fromkeys([source, target, head.layer])
    per_input = subject.flat.shape[1] + sum(subject.layer(name).size for name in layers)
    batch = max(1, REPLAY_VALUES // per_input)
    for begin in range(0, len(claims.x2), batch):
        numbers = np.flatnonzero((claims.chosen >= begin) & (claims.chosen < begin + batch))
        rows, a_pair, proposal = np.unique(claims.chosen[numbers], return_index=True, return_inverse=True)
        if not len(rows):
            continue
        firsts, again = np.unique(claims.first[rows], return_inverse=True)
        x1, x2 = claims.x1[firsts], claims.x2[rows]
        u1 = {name: u[again] for name, u in subject.values(x1, layers).items()}
        given = subject.scaling(x2)
        u2 = subject.runner.run(given, layers)

        def rerun(edits: Any, given: Array = given) -> Array:
            return subject.runner.run(given, [target], edits)[target]

        pairs = claims.pairs[numbers[a_pair]]
        covered, decisive = judge.verdicts(pairs, u1, u2, rerun, proposal, claims.pairs.decisions[numbers])
        (before, sure_before), (after, sure_after) = (judge.labels(head, u[head.layer]) for u in (u1, u2))
        covered &= (sure_before & sure_after)[proposal]

        labels = np.column_stack([before, after])
        truth = np.where(claims.truth[rows] < 0, labels, claims.truth[rows])
        adversarial = ((before == truth[:, 0]) & (after != before)).tolist()
        said, right = (
            [tuple(two) if head.classes else None for two in both.tolist()] for both in (labels, truth)
        )
        x1.flags.writeable = x2.flags.writeable = False  # witnesses share them
        originals, changed = list(x1.reshape(-1, *shape)), list(x2.reshape(-1, *shape))
        distances, flipped = subject.domain.distance(x1[again], x2).tolist(), _flipped(u1[source], u2[source])
        starts = [index if index >= 0 else None for index in claims.index[firsts].tolist()]
        for number, row, causes in zip(*(part[covered].tolist() for part in (numbers, proposal, decisive))):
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


def confirm(
    subject: "Subject", task: Task, pairs: Pairs, features: Sequence[Named], found: Proposals
) -> list[Witness | NotFound]:
    """The result for each pair of a search."""
    starts = task.starts
    is_legal = task.domain.contains(found.x2) & (
        task.domain.distance(starts.x[found.starts], found.x2) <= task.radius + 1e-12
    )
    chosen = np.where(np.append(is_legal, False)[found.chosen], found.chosen, -1)
    inputs = (
        starts.x,
        found.starts,
        found.x2,
        starts.index,
        starts.truth[found.starts, None].repeat(2, axis=1),
    )
    claims = Claims(pairs, features, chosen, *inputs, found.methods, found.lps)
    witnesses = dict(replay(subject, task.criterion, task.seen, claims, caution=1))
    return [
        witnesses.get(number) or NotFound(task.criterion, *named, _reason(task, found, number, named))
        for number, named in enumerate(features)
    ]


def _reason(task: Task, found: Proposals, number: int, named: Named) -> str:
    if found.chosen[number] >= 0:
        return "The Keras model did not confirm the input that the search proposed."
    if not task.can_move:
        return f"No input value can move within radius {task.radius:g}: each is fixed, or has a coarser resolution."
    if not found.tried[number]:
        return "From none of the starting inputs can the neurons make the change that the criterion asks for."
    clauses = task.criterion.condition, task.criterion.decision
    stuck = "".join(_stuck(task, feature) for feature, clause in zip(named, clauses) if clause.flips_sign)
    return f"No witness turned up within radius {task.radius:g} (attempts: {found.tried[number]}).{stuck}"


def _stuck(task: Task, feature: Feature) -> str:
    """A sentence on the feature's first neuron that has one sign on all the starts, if any has."""
    positive = task.starts.u[feature.layer][:, feature.neurons] >= 0
    constant = np.flatnonzero((positive == positive[0]).all(axis=0))
    if not len(constant) or len(positive) == 1:
        return ""
    neuron, sign = feature.neurons[constant[0]], "positive" if positive[0, constant[0]] else "negative"
    return f" {feature.layer}[{neuron}] is {sign} on all {len(positive):,} starting inputs."


def _flipped(u1: Array, u2: Array) -> list[tuple[int, ...]]:
    row, neuron = np.nonzero(flips(u1, u2))
    ends, neurons = np.searchsorted(row, np.arange(len(u1) + 1)).tolist(), neuron.tolist()
    return [tuple(neurons[begin:end]) for begin, end in zip(ends, ends[1:])]
