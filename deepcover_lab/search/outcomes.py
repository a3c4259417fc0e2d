"""From a search's proposals to a witness, or a reason why there is none, for each pair."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from deepcover_lab.criteria.features import Feature
from deepcover_lab.inputs.labels import NO_LABEL
from deepcover_lab.results import NotFound, Obstacle, Outcome, StuckNeuron, Witness
from deepcover_lab.search.confirm import Claims, confirm
from deepcover_lab.search.incumbents import Proposals
from deepcover_lab.search.task import Named, Pairs, Task
from deepcover_lab.subject import Subject


def outcomes(
    subject: Subject, task: Task, pairs: Pairs, features: Sequence[Named], found: Proposals
) -> list[Outcome]:
    places = [] if task.domain.picture else task.domain.immovable(task.radius).tolist()
    immovable = tuple(subject.columns[place] if subject.columns else f"x[{place}]" for place in places)
    witnesses = _confirmed(subject, task, pairs, features, found, immovable) if found.rows else {}
    return [witnesses.get(n) or _gap(task, found, n, named, immovable) for n, named in enumerate(features)]


def _confirmed(
    subject: Subject,
    task: Task,
    pairs: Pairs,
    features: Sequence[Named],
    found: Proposals,
    immovable: tuple[str, ...],
) -> dict[int, Witness]:
    starts, moved, x2, methods, lps = zip(*found.rows)
    origin, has_moved = task.starts.x[list(starts)], np.array([x is not None for x in moved])
    x1, x2, domain = origin.copy(), np.stack(x2), task.domain
    is_legal = domain.contains(x2) & (domain.distance(origin, x2) <= task.radius + 1e-12)
    if len(rows := np.flatnonzero(has_moved)):
        x1[rows] = [moved[row] for row in rows]
        furthest = np.maximum(domain.distance(origin[rows], x1[rows]), domain.distance(x1[rows], x2[rows]))
        is_legal[rows] &= domain.contains(x1[rows]) & (furthest <= task.radius + 1e-12)
    keys = np.where(has_moved, -1 - np.arange(len(x1)), starts)
    _, distinct, first = np.unique(keys, return_index=True, return_inverse=True)
    claims = Claims(
        pairs=pairs,
        features=features,
        chosen=np.where(np.append(is_legal, False)[found.chosen], found.chosen, -1),
        x1=x1[distinct],
        first=first,
        x2=x2,
        index=task.starts.index[np.array(starts)[distinct]],
        truth=np.full((len(x2), 2), NO_LABEL),
        methods=methods,
        lps=lps,
        immovable=immovable,
    )
    return dict(confirm(subject, task.criterion, task.stats, claims, caution=1))


def _gap(task: Task, found: Proposals, number: int, named: Named, immovable: tuple[str, ...]) -> NotFound:
    gap = partial(NotFound, task.criterion, *named, radius=task.radius)
    if found.was_stopped:
        return gap(Obstacle.STOPPED)
    if found.chosen[number] >= 0:
        return gap(Obstacle.UNCONFIRMED)
    if not task.can_move:
        return gap(Obstacle.IMMOVABLE)
    if not found.tried[number]:
        return gap(Obstacle.NO_START, immovable=immovable)
    clauses = task.criterion.condition, task.criterion.decision
    stuck = (
        one for feature, clause in zip(named, clauses) if clause.flips_sign for one in _stuck(task, feature)
    )
    return gap(Obstacle.EXHAUSTED, attempts=int(found.tried[number]), stuck=tuple(stuck), immovable=immovable)


def _stuck(task: Task, feature: Feature) -> Iterator[StuckNeuron]:
    """The feature's first neuron that has one sign on all the starts, if any has."""
    unseen, count = task.starts.unseen(feature.layer), len(task.starts.x)
    for neuron in [neuron for neuron in feature.neurons if unseen[neuron] and count > 1][:1]:
        yield StuckNeuron(feature.layer, neuron, "negative" if unseen[neuron] > 0 else "positive", count)
