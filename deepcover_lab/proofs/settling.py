"""Proofs about a subject: which pairs need no search, and which of those that a search left need no witness."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.proof import Proof
from deepcover_lab.errors import check_number
from deepcover_lab.network.arrays import Array
from deepcover_lab.proofs.boxes import LegalInputs
from deepcover_lab.proofs.prover import Finding, NeverFlipped, NewStarts, Proven, Prover
from deepcover_lab.results import NotFound, Obstacle, Outcome, StuckNeuron, Uncoverable
from deepcover_lab.search.brink import from_moved
from deepcover_lab.search.outcomes import outcomes
from deepcover_lab.search.plan import Plan
from deepcover_lab.search.setup import RADIUS
from deepcover_lab.search.task import Named, Pairs, Task
from deepcover_lab.subject import Subject

MOST_EFFORT = 1e6
HARDER = 10  # times the effort, at each request to prove harder
MOST_NEURONS = 1_000_000  # a larger model has so few starts that most of its neurons look stuck
MOST_STUCK = 4  # of one feature's neurons, since any one of them settles it
MOST_MEMORIES = 4
GLANCE = 0.02  # the effort for a whole layer's neurons, while someone waits


@dataclass(eq=False)
class _Memory:
    """What has been worked out for one subject, radius and effort. A row of the map is then proven once."""

    legal: LegalInputs
    answers: dict[Any, Any] = field(default_factory=dict)


_MEMORIES: WeakKeyDictionary[Subject, dict[tuple[float, float], _Memory]] = WeakKeyDictionary()


class Settler:
    def __init__(self, subject: Subject, radius: float, effort: float, cancelled: Callable[[], bool]) -> None:
        if effort != 0 or isinstance(effort, bool):
            check_number("effort, if not 0,", effort, above=0, at_most=MOST_EFFORT)
        self._subject, self._radius, self.effort, self.cancelled = subject, radius, float(effort), cancelled
        # Where no value can move, nothing is coverable near the data, and saying so would only hide the cause.
        self._is_on = bool(effort) and len(subject.domain.immovable(radius)) < len(subject.domain.low)
        memories = _MEMORIES.setdefault(subject, {})
        fresh = _Memory(LegalInputs(subject.domain, subject.runner.scaling, subject.samples.flat, radius))
        memories[radius, effort] = self._memory = memories.pop((radius, effort), fresh)
        _MEMORIES[subject] = dict(list(memories.items())[-MOST_MEMORIES:])

    def before_search(self, criterion: Criterion, pair: Named) -> NotFound | None:
        """The pair's outcome, if a neuron that must change sign will not."""
        findings = list(self._stuck_neurons(criterion, pair))
        if findings and isinstance(findings[-1], Proven):
            return self._uncoverable(criterion, pair, findings[-1])
        if not findings:
            return None
        starts = len(self._subject.profile.starts.x)
        stuck = tuple(
            StuckNeuron(found.layer, found.neuron, "positive" if found.is_positive else "negative", starts)
            for found in findings
            if isinstance(found, NeverFlipped)
        )
        gap = NotFound(criterion, *pair, Obstacle.NEVER_FLIPPED, self._radius, stuck=stuck)
        return self.prove(gap)[0] if stuck else None

    def after_search(self, task: Task, plan: Plan, results: list[Outcome]) -> list[Outcome] | None:
        """The pairs that were missed are proven, or searched again from counterexamples. None if cut short."""
        results, retries = list(results), dict[int, tuple[NewStarts, list[int]]]()
        for number, missed in enumerate(results):
            if isinstance(missed, NotFound) and not self.cancelled():
                results[number], starts = self.prove(missed)
                for new in starts if task.may_move else ():
                    retries.setdefault(id(new), (new, []))[1].append(number)
        for new, numbers in retries.values():
            if numbers := [number for number in numbers if not results[number]]:
                named = [(results[number].condition, results[number].decision) for number in numbers]
                for number, found in zip(numbers, self._search_from(new, task, plan, named)):
                    results[number] = found or results[number]
        return None if not all(results) and self.cancelled() else results

    def prove(self, missed: NotFound) -> tuple[NotFound, list[NewStarts]]:
        """The pair proven, if it can be; else the counterexamples that came up."""
        criterion, pair = missed.criterion, (missed.condition, missed.decision)
        findings = list(self._stuck_neurons(criterion, pair))
        if not (findings and isinstance(findings[-1], Proven)):
            prover = self._prover(criterion, *(feature.layer for feature in pair))
            findings.append(prover.pair(criterion, *pair) if prover else None)
        if isinstance(findings[-1], Proven):
            return self._uncoverable(criterion, pair, findings[-1]), []
        return replace(missed, effort=self.effort), [
            found for found in findings if isinstance(found, NewStarts)
        ]

    def may_be_stuck(self, criterion: Criterion, pairs: Pairs) -> Array:
        """For each pair: has `before_search` anything to look at?"""
        found = np.zeros(len(pairs), bool)
        sides = (
            (criterion.condition, pairs.source, pairs.conditions),
            (criterion.decision, pairs.target, pairs.decisions),
        )
        for clause, layer, neurons in sides:
            if clause.flips_sign and self._is_on:
                found |= self.stuck(layer)[neurons].any(axis=1)
        return found

    def can_prove(self, *layers: str) -> bool:
        """Is the NumPy network the model, as deep as these layers?"""
        subject = self._subject
        return subject.network.neurons <= MOST_NEURONS and not any(map(subject.profile.lp_obstacle, layers))

    def stuck(self, layer: str) -> Array:
        """For each neuron: has it one sign on all the starts?"""
        return self._subject.profile.starts.unseen(layer) != 0

    def neuron(self, layer: str, neuron: int) -> Finding:
        prover = self._prover(None, layer)
        return prover.stuck(layer, neuron, self._subject.profile.starts) if prover else None

    def _stuck_neurons(self, criterion: Criterion, pair: Named) -> Iterator[Finding]:
        """As far as the first proof."""
        for feature, clause in zip(pair, (criterion.condition, criterion.decision)):
            neurons = np.array(feature.neurons if clause.flips_sign and self._is_on else (), int)
            for neuron in neurons[self.stuck(feature.layer)[neurons]][:MOST_STUCK].tolist():
                yield (finding := self.neuron(feature.layer, neuron))
                if isinstance(finding, Proven):
                    return

    def _search_from(self, new: NewStarts, task: Task, plan: Plan, named: list[Named]) -> list[Outcome]:
        subject, pairs = self._subject, Pairs.of(task.criterion, named)
        rows = np.searchsorted(task.starts.index, new.origins).clip(max=len(task.starts.index) - 1)
        is_usable = (task.starts.index[rows] == new.origins) & task.domain.contains(new.x)
        is_usable &= subject.runner.predict(new.x) == task.starts.truth[rows]
        if not is_usable.any():
            return []
        engine = subject.runner.model if plan.on_model else subject.network
        layers = [*dict.fromkeys([pairs.source, pairs.target, *[task.head.layer] * plan.has_labels])]
        moved = from_moved(replace(task, may_move=False), engine, layers, rows[is_usable], new.x[is_usable])
        return outcomes(subject, task, pairs, named, plan.search(moved, pairs, engine, self.cancelled))

    def _prover(self, criterion: Criterion | None, *layers: str) -> Prover | None:
        subject, profile = self._subject, self._subject.profile
        if not (self._is_on and self.can_prove(*layers)):
            return None
        stats = profile.statistics(
            layers, profile.ranges if criterion and criterion.needs_reference else None
        )
        for name in layers:  # the noise of a model that is not small leaves this out
            stats[name] = stats[name]._replace(noise=np.maximum(stats[name].noise, 4 * profile.errors[name]))
        return Prover(
            subject.network, self._memory.legal, stats, self.effort, self.cancelled, self._memory.answers
        )

    def _uncoverable(self, criterion: Criterion, pair: Named, proven: Proven) -> Uncoverable:
        return Uncoverable(
            criterion, *pair, Obstacle.PROVEN, self._radius, proof=proven.proof, milp=proven.milp
        )


def dead_neurons(subject: Subject, layer: str, cancelled: Callable[[], bool] = bool) -> dict[int, Proof]:
    """The layer's neurons that a little work proves never positive, everywhere or within the default radius."""
    settler = Settler(subject, RADIUS, GLANCE, cancelled)
    unseen = np.flatnonzero(subject.profile.starts.unseen(layer) > 0).tolist()
    findings = {neuron: settler.neuron(layer, neuron) for neuron in unseen if not cancelled()}
    return {neuron: found.proof for neuron, found in findings.items() if isinstance(found, Proven)}
