"""Which proofs to try for a pair, in which order, and with how much work."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature
from deepcover_lab.criteria.proof import Claim, Proof, Scope
from deepcover_lab.lp.milp import Milp
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Network
from deepcover_lab.network.ops import Dense
from deepcover_lab.proofs.boxes import LegalInputs, Space
from deepcover_lab.proofs.budget import Budget, GaveUp
from deepcover_lab.proofs.cone import cone_of
from deepcover_lab.proofs.demands import KNOWN_CHANGES, Demand, Question, neurons_of
from deepcover_lab.proofs.one_neuron import Flip
from deepcover_lab.proofs.sampling import Sample
from deepcover_lab.proofs.setting import FEW_INPUTS, Counterexample, Evidence, Setting
from deepcover_lab.proofs.two_inputs import rule_out

# The work for one attempt in one scope, at an effort of 1. A stuck neuron settles many pairs, so it gets more.
CLIMB_WORK, NEURON_WORK, SPLITTING_WORK, PAIR_WORK = 4e8, 6e9, 2.5e10, 1e8
SAMPLE_WORK = 2e9  # once for each two layers
CLIMBS = 16
WHOLE_LAYER = 256  # in a larger layer, only the neurons that feed the decision are asked to keep their signs
SCOPES: tuple[Scope, ...] = ("everywhere", "near the data")


class Proven(NamedTuple):
    proof: Proof
    milp: Milp | None = None


class NewStarts(NamedTuple):
    """Legal inputs that a search should begin from, each within the radius of the data's input in `origins`."""

    x: Array
    origins: Array


class NeverFlipped(NamedTuple):
    """No proof, but no ascent took the neuron to its other sign either."""

    layer: str
    neuron: int
    is_positive: bool


Finding = Proven | NewStarts | NeverFlipped | None
Found = TypeVar("Found")


@dataclass(eq=False)
class Prover:
    """`network` must compute what the model does, to within `stats[layer].noise`, as deep as it is asked about."""

    network: Network
    legal: LegalInputs
    stats: Mapping[str, Statistics]
    effort: float = 1
    cancelled: Callable[[], bool] = bool
    answers: dict[Any, Any] = field(
        default_factory=dict
    )  # provers of one model, radius and effort may share it

    def stuck(self, layer: str, neuron: int, u: Array, index: Array) -> Finding:
        """For a neuron whose values `u`, at the data's inputs `index`, all have one sign."""
        return self._once((layer, neuron), lambda: self._stuck(layer, neuron, u, index))

    def pair(self, criterion: Criterion, condition: Feature, decision: Feature) -> Finding:
        """The simplest cause that can be proven, in the widest scope."""
        if twin := self._twin(criterion.condition, condition):
            return Proven(Proof("tied", "everywhere", "equal weights", condition, twin))
        finding = None
        for claim, question in self._questions(criterion, condition, decision):
            named = (
                (decision if claim == "decision" else condition),
                (decision if claim == "not together" else None),
            )
            if isinstance(
                finding := self._once((claim, question), partial(self._answer, claim, question, *named)),
                Proven,
            ):
                break
        return self._sampled(criterion, condition, decision) if finding is None else finding

    def _sampled(self, criterion: Criterion, condition: Feature, decision: Feature) -> Finding:
        """For single neurons that change sign, on few inputs, where every other way has given up."""
        layers = self.network.layers[condition.layer], self.network.layers[decision.layer]
        are_signs = criterion.condition.flips_sign and criterion.decision.flips_sign
        is_small = self.legal.x.shape[1] <= FEW_INPUTS and max(layer.size for layer in layers) <= WHOLE_LAYER
        if not (are_signs and is_small and len(condition.neurons + decision.neurons) == 2):
            return None
        if (setting := self._setting({layer.name: np.arange(layer.size) for layer in layers})) is None:
            return None
        with contextlib.suppress(GaveUp):
            names = condition.layer, decision.layer
            sample = self._once(names, lambda: Sample(setting, *names, self._budget(SAMPLE_WORK)))
            if sample and len(
                (found := setting.with_starts(sample.flips(*condition.neurons, *decision.neurons))).starts
            ):
                return _new_starts(setting, found)
        return None

    def _once(self, key: Any, find: Callable[[], Found]) -> Found | None:
        if key not in self.answers:
            finding = find()
            if self.cancelled():  # it may have been cut short
                return finding if isinstance(finding, Proven) else None
            self.answers[key] = finding
        return self.answers[key]

    def _stuck(self, layer: str, neuron: int, u: Array, index: Array) -> Finding:
        side, feature = -1 if u[0] >= 0 else 1, Feature(layer, (neuron,))
        starts = index[np.argsort(-side * u, kind="stable")[: CLIMBS * max(1, round(self.effort**0.5))]]
        if (setting := self._setting({layer: np.array([neuron])})) is None:
            return None
        flip = Flip(setting, layer, neuron, side, float((side * u).max()))
        finding: Finding = None
        with contextlib.suppress(GaveUp):
            found = flip.climb(starts, Budget(CLIMB_WORK * max(1, self.effort), self.cancelled))
            if len(found.starts):
                return _new_starts(setting, found)
            finding = NeverFlipped(layer, neuron, side < 0)
        far, near = (SPLITTING_WORK, NEURON_WORK) if setting.can_split else (PAIR_WORK, NEURON_WORK)
        attempts = (
            partial(replace(flip).everywhere, self._budget(far)),
            partial(flip.near_the_data, starts[0], self._budget(near)),
        )
        for scope, attempt in zip(SCOPES, attempts):
            with contextlib.suppress(GaveUp):
                if isinstance(result := attempt(), Evidence):
                    claim: Claim = "never positive" if side > 0 else "never negative"
                    bound = side * (result.bound + flip.slack)
                    return Proven(
                        Proof(claim, scope, result.method, feature, None, bound, result.cases), result.milp
                    )
                if len((found := setting.with_starts(result)).starts):
                    return _new_starts(setting, found)
        return finding

    def _questions(
        self, criterion: Criterion, condition: Feature, decision: Feature
    ) -> Iterator[tuple[Claim, Question]]:
        clauses = first, second = criterion.condition, criterion.decision
        if not all(type(c) is Clause and type(c.change) in (*KNOWN_CHANGES, type(None)) for c in clauses):
            return
        layer, own = self.network.layers[condition.layer], () if criterion.whole_layer else condition.neurons
        others = (
            np.arange(layer.size) if layer.size <= WHOLE_LAYER else self._feeders(condition.layer, decision)
        )
        spare = int(first.allowance(layer, len(own))) - len(own) * first.flips_sign
        move = first.distance.neuron_bound if first.distance else np.inf
        alone = Demand(layer.name, own, first.change, tuple(np.setdiff1d(others, own).tolist()), spare, move)
        follows = Demand(decision.layer, decision.neurons, second.change)
        if own:
            yield "condition", (Demand(layer.name, own, first.change),)
        yield "decision", (follows,)
        if own and layer.size <= WHOLE_LAYER:
            yield "not alone", (alone,)
        yield "not together", (alone, follows)

    def _answer(self, claim: Claim, question: Question, feature: Feature, other: Feature | None) -> Finding:
        if (setting := self._setting(neurons_of(question))) is None:
            return None
        for scope in SCOPES:
            with contextlib.suppress(GaveUp):
                if isinstance(
                    result := rule_out(setting, question, scope, self._budget(PAIR_WORK)), Evidence
                ):
                    method, bound, cases, milp = result
                    return Proven(Proof(claim, scope, method, feature, other, bound, cases), milp)
                if scope == "near the data":
                    return _new_starts(setting, result)
        return None

    def _twin(self, clause: Clause, condition: Feature) -> Feature | None:
        """A neuron that must keep its sign, but is the condition's times a power of two, which rounds alike."""
        layer = self.network.layers[condition.layer]
        op = self.network.nodes[layer.u].op if layer.u else None
        if not (clause.flips_sign and type(op) is Dense and op.positions == 1):
            return None
        if clause.allowance(layer, len(condition.neurons)) > len(condition.neurons):
            return None
        weights = np.vstack([op.kernel, op.bias])
        weights = np.ldexp(weights, -np.frexp(np.abs(weights).max(axis=0))[1])
        same = np.any([(weights == weights[:, [neuron]]).all(axis=0) for neuron in condition.neurons], axis=0)
        twins = np.setdiff1d(np.flatnonzero(same), condition.neurons)
        return Feature(layer.name, (int(twins[0]),)) if len(twins) else None

    def _feeders(self, source: str, decision: Feature) -> Array:
        weights = np.zeros((1, self.network.layers[decision.layer].size))
        weights[0, decision.neurons] = 1
        return np.flatnonzero(self.network.slopes(decision.layer, weights, source))

    def _setting(self, neurons: Mapping[str, Array]) -> Setting | None:
        with contextlib.suppress(GaveUp):
            cone = cone_of(self.network, neurons)
            return Setting(cone, Space(self.legal, cone.inputs), self.stats)
        return None

    def _budget(self, work: float) -> Budget:
        return Budget(work * self.effort, self.cancelled)


def _new_starts(setting: Setting, found: Counterexample) -> NewStarts:
    return NewStarts(setting.space.as_inputs(found.points, found.starts), found.starts)
