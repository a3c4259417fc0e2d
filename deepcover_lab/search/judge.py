"""Applies the definitions to proposed inputs. Searches screen with it, and the replay decides by it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.inputs.labels import NO_LABEL, Head
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Edits, Layer
from deepcover_lab.search.task import Pairs


class Verdicts(NamedTuple):
    """One of each for every claim."""

    covered: Array
    decisive: Array
    adversarial: Array
    labels: Array  # (claims, 2): the model's at both inputs, or -1


@dataclass(frozen=True, eq=False)
class Judge:
    """`caution` multiplies the noise that every result must be clear of. With none, results are exact."""

    criterion: Criterion
    layers: Mapping[str, Layer]
    stats: Mapping[str, Statistics]
    head: Head
    caution: float

    def verdicts(
        self,
        pairs: Pairs,
        u1: Mapping[str, Array],
        u2: Mapping[str, Array],
        rerun: Callable[[Edits], Array],
        proposal: Array,
        decisions: Array,
        truth: Array,
    ) -> Verdicts:
        """Labels count if `u2` has the output layer. `truth` is x1's, or -1 to take the model's.

        Row i of `pairs`, `u1` and `u2` is a proposal with its condition. Claim k is that `proposal[k]` covers
        `decisions[k]` too. `rerun` gives the decisions' layer at the second inputs, under an edit.
        """
        source, target, rows = pairs.source, pairs.target, np.arange(len(pairs))[:, None]
        condition, decision = self.criterion.condition, self.criterion.decision
        before, after = u1[source][rows, pairs.conditions], u2[source][rows, pairs.conditions]
        noise = self.stats[source].noise * self.caution if self.caution else None
        holds = self._shown(condition, before, after, self.stats[source].take(pairs.conditions))[0]
        sizes = feature_sizes(pairs.conditions)
        holds &= condition.layer_holds(u1[source], u2[source], self.layers[source], sizes, noise)
        holds &= decision.stays_near(u1[target], u2[target], self.layers[target], bool(self.caution))
        labels = np.full((len(pairs), 2), NO_LABEL)
        if self.head.classes and self.head.layer in u2:
            for side, u in enumerate((u1[self.head.layer], u2[self.head.layer])):
                labels[:, side] = self.head.labels(u)
                holds &= (
                    self.head.lead(u, labels[:, side])[0]
                    >= self.caution * self.stats[self.head.layer].noise.max()
                )
        adversarial = ((labels[:, 0] == truth) | (truth < 0)) & (labels[:, 0] != labels[:, 1])

        claims = np.flatnonzero(holds[proposal])
        place = proposal[claims, None], decisions[claims]
        before, stats = u1[target][place], self.stats[target].take(decisions[claims])
        kept = np.all(decision.shows(before, u2[target][place], stats), axis=1)  # most fail here
        claims, before, stats = claims[kept], before[kept], stats.take(kept)
        covered, decisive = np.zeros((2, len(proposal)), bool)
        if len(claims):
            place = proposal[claims, None], decisions[claims]
            undone = rerun(pairs.restoring(u1[source]))[place]
            surely_stays, may_stay = self._shown(decision, before, undone, stats)
            covered[claims] = self._shown(decision, before, u2[target][place], stats)[0] & (
                surely_stays == may_stay
            )
            decisive[claims] = ~may_stay
        return Verdicts(covered, decisive & covered, adversarial[proposal], labels[proposal])

    def _shown(self, clause: Clause, u1: Array, u2: Array, stats: Statistics) -> tuple[Array, Array]:
        """Does the whole feature show its change whatever the rounding; and might it?"""
        if not self.caution:
            exactly = np.all(clause.shows(u1, u2, stats), axis=1)
            return exactly, exactly
        corners = np.array([*clause.under_noise(u1, u2, stats._replace(noise=stats.noise * self.caution))])
        return np.all(corners, axis=(0, 2)), np.all(corners.any(axis=0), axis=1)
