"""Applies the definitions to proposed inputs. Searches screen with it, and the confirmation decides by it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.inputs.labels import NO_LABEL, Head
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Network
from deepcover_lab.network.link import link_between
from deepcover_lab.search.task import Pairs

SENSITIVE = 1, 3  # times the rounding margin: where x2's lead must lie

type Values = Mapping[str, Array]
# The target's u at x1 (side 0) or x2 (side 1) of some proposals, with the condition as at the other input.
type Swap = Callable[[int, Array], Array]


class Verdicts(NamedTuple):
    """One of each for every claim."""

    covered: Array
    decisive: Array
    influence: Array
    adversarial: Array  # as far as the model's own labels tell
    sensitive: Array
    labels: Array  # (claims, 2): the model's at both inputs, or NO_LABEL


@dataclass(frozen=True, eq=False)
class Judge:
    """`caution` multiplies the noise that every result must be clear of. With none, results are exact."""

    criterion: Criterion
    network: Network
    stats: Mapping[str, Statistics]
    head: Head
    rounding_margin: float
    caution: float

    def verdicts(
        self, pairs: Pairs, u1: Values, u2: Values, swap: Swap | None, proposal: Array, decisions: Array
    ) -> Verdicts:
        """Row i of `pairs`, `u1` and `u2` is a proposal with its condition.

        Claim k is that `proposal[k]` covers `decisions[k]` too. Labels count if `u2` has the output layer, and
        causes if there is a `swap`.
        """
        holds = self._layers_hold(pairs, u1, u2)
        labels, leads = np.full((len(pairs), 2), NO_LABEL), np.full((len(pairs), 2), np.inf)
        if self.head.classes and self.head.layer in u2:
            for side, u in enumerate((u1[self.head.layer], u2[self.head.layer])):
                labels[:, side] = self.head.labels(u)
                leads[:, side] = self.head.lead(u, labels[:, side])[0]
                if self.caution:
                    holds &= self.head.is_clear(
                        u, labels[:, side], self.caution * self.stats[self.head.layer].noise.max()
                    )
        changed, (least, most) = labels[:, 0] != labels[:, 1], np.multiply(SENSITIVE, self.rounding_margin)
        sensitive = ~changed & (leads[:, 1] >= least) & (leads[:, 1] <= most)

        claims = np.flatnonzero(holds[proposal])
        stats, shows = self.stats[pairs.target].take(decisions[claims]), self.criterion.decision.shows
        before, after = (u[pairs.target][proposal[claims, None], decisions[claims]] for u in (u1, u2))
        kept = np.flatnonzero(shows(before, after, stats).all(axis=1))  # most fail here
        kept = kept[self._shown(shows, before[kept], after[kept], stats.take(kept))[0]]
        claims, before, after, stats = claims[kept], before[kept], after[kept], stats.take(kept)
        covered, decisive = np.zeros((2, len(proposal)), bool)
        covered[claims], influence = True, np.zeros(len(proposal))
        if self.criterion.whole_layer and link_between(self.network, pairs.source, pairs.target):
            decisive[claims] = influence[claims] = 1  # nothing else feeds the decision
        elif swap is not None and len(claims):

            def swapped(side: int, some: Array | slice) -> Array:
                rows, place = np.unique(proposal[claims[some]], return_inverse=True)
                return swap(side, rows)[place[:, None], decisions[claims[some]]]

            alone = swapped(0, slice(None))
            decisive[claims], may_be = self._causes(before, after, alone, partial(swapped, 1), stats)
            covered[claims] = decisive[claims] == may_be
            move = np.subtract(after, before, dtype=float) * (np.diff(decisions[claims], prepend=-1) != 0)
            influence[claims] = np.vecdot(alone - before, move) / np.maximum(np.vecdot(move, move), 1e-300)
        return Verdicts(
            covered, decisive, influence, changed[proposal], sensitive[proposal], labels[proposal]
        )

    def _layers_hold(self, pairs: Pairs, u1: Values, u2: Values) -> Array:
        """For each proposal: all that does not depend on which decision it is for."""
        source, target, layers = pairs.source, pairs.target, self.network.layers
        condition, rows = self.criterion.condition, np.arange(len(pairs))[:, None]
        before, after = u1[source][rows, pairs.conditions], u2[source][rows, pairs.conditions]
        noise = self.stats[source].noise * self.caution if self.caution else None
        holds = self._shown(condition.shows, before, after, self.stats[source].take(pairs.conditions))[0]
        holds &= condition.layer_holds(
            u1[source], u2[source], layers[source], feature_sizes(pairs.conditions), noise
        )
        return holds & self.criterion.decision.stays_near(
            u1[target], u2[target], layers[target], bool(self.caution)
        )

    def _causes(
        self, before: Array, after: Array, alone: Array, undone: Callable[[Array], Array], stats: Statistics
    ) -> Array:
        """Does the condition alone make the change, which without it is gone: surely; and perhaps?"""
        decision = self.criterion.decision
        as_far = partial(decision.goes_as_far, u2=after)
        causes = self._shown(as_far, before, alone, stats) & self._shown(decision.shows, before, alone, stats)
        # The second test costs a pass, which most claims are spared.
        if len(rows := np.flatnonzero(causes[1])):
            as_far = partial(decision.goes_as_far, u2=after[rows])
            causes[:, rows] &= ~self._shown(as_far, before[rows], undone(rows), stats.take(rows))[::-1]
        return causes

    def _shown(self, test: Callable[..., Array], u1: Array, u2: Array, stats: Statistics) -> Array:
        """(2, rows): does the whole feature pass the test whatever the rounding; and might it?"""
        noise = stats.noise * self.caution
        worst = (noise, -noise) if self.caution else (0,)
        corners = np.array([test(u1 + first, u2 + second, stats) for first in worst for second in worst])
        return np.array([corners.all(axis=(0, 2)), np.all(corners.any(axis=0), axis=1)])
