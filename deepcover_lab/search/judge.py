"""Applies the definitions to proposed inputs. Searches screen with it, and the replay decides by it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from deepcover_lab.criteria.changes import Array, Seen
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.network.graph import Edits, Layer
from deepcover_lab.search.task import Pairs
from deepcover_lab.subject.head import Head


@dataclass(frozen=True, eq=False)
class Judge:
    """`caution` multiplies the noise that every result must be clear of. With none, results are exact."""

    criterion: Criterion
    layers: Mapping[str, Layer]
    seen: Mapping[str, Seen]
    caution: float

    def verdicts(
        self,
        pairs: Pairs,
        u1: Mapping[str, Array],
        u2: Mapping[str, Array],
        rerun: Callable[[Edits], Array],
        proposal: Array,
        decisions: Array,
    ) -> tuple[Array, Array]:
        """Which claims hold, and which of those are decisive.

        Row i of `pairs`, `u1` and `u2` is a proposal with its condition. Claim k is that `proposal[k]` covers
        `decisions[k]` too. `rerun` gives the decisions' layer at the second inputs, under an edit.
        """
        source, target, rows = pairs.source, pairs.target, np.arange(len(pairs))[:, None]
        condition, decision = self.criterion.condition, self.criterion.decision
        before, after = u1[source][rows, pairs.conditions], u2[source][rows, pairs.conditions]
        noise = self.seen[source].noise * self.caution if self.caution else None
        holds = self._shown(condition, before, after, self.seen[source].take(pairs.conditions))[0]
        sizes = feature_sizes(pairs.conditions)
        holds &= condition.layer_holds(u1[source], u2[source], self.layers[source], sizes, noise)

        claims = np.flatnonzero(holds[proposal])
        place = proposal[claims, None], decisions[claims]
        before, seen = u1[target][place], self.seen[target].take(decisions[claims])
        kept = np.all(decision.shows(before, u2[target][place], seen), axis=1)  # most fail here
        claims, before, seen = claims[kept], before[kept], seen.take(kept)
        covered, decisive = np.zeros((2, len(proposal)), bool)
        if len(claims):
            place = proposal[claims, None], decisions[claims]
            undone = rerun(pairs.restoring(u1[source]))[place]
            surely_stays, may_stay = self._shown(decision, before, undone, seen)
            covered[claims] = self._shown(decision, before, u2[target][place], seen)[0] & (
                surely_stays == may_stay
            )
            decisive[claims] = ~may_stay
        return covered, decisive & covered

    def labels(self, head: Head, u: Array) -> tuple[Array, Array]:
        """The model's labels, and whether each is clear of the noise."""
        labels = head.labels(u)
        if not (head.classes and self.caution):
            return labels, np.ones(len(u), bool)
        return labels, head.lead(u, labels)[0] >= self.caution * self.seen[head.layer].noise.max()

    def _shown(self, clause: Clause, u1: Array, u2: Array, seen: Seen) -> tuple[Array, Array]:
        """Does the whole feature show its change whatever the rounding; and might it?"""
        if not self.caution:
            exactly = np.all(clause.shows(u1, u2, seen), axis=1)
            return exactly, exactly
        corners = np.array([*clause.under_noise(u1, u2, seen._replace(noise=seen.noise * self.caution))])
        return np.all(corners, axis=(0, 2)), np.all(corners.any(axis=0), axis=1)
