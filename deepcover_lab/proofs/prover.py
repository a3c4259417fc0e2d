"""Which proofs to try for a pair, in which order, and with how much work."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature
from deepcover_lab.criteria.proof import Claim, Proof, Scope
from deepcover_lab.inputs.profile import Starts
from deepcover_lab.lp.milp import Milp
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Network
from deepcover_lab.proofs.boxes import LegalInputs, Space
from deepcover_lab.proofs.budget import Budget, GaveUp
from deepcover_lab.proofs.cone import cone_of
from deepcover_lab.proofs.demands import Question, neurons_of
from deepcover_lab.proofs.one_neuron import Flip
from deepcover_lab.proofs.questions import WHOLE_LAYER, is_understood, questions, twin_of
from deepcover_lab.proofs.sampling import Sample
from deepcover_lab.proofs.screening import Screen
from deepcover_lab.proofs.setting import Counterexample, Evidence, Setting
from deepcover_lab.proofs.two_inputs import rule_out
from deepcover_lab.search.schedule import FEW_INPUTS

# The work for one attempt in one scope, at an effort of 1. A stuck neuron settles many pairs, so it gets more.
CLIMB_WORK, NEURON_WORK, SPLITTING_WORK, PAIR_WORK = 4e8, 6e9, 2.5e10, 1e8
SAMPLE_WORK = 2e9  # once for each two layers
CLIMBS = 16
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


type Finding = Proven | NewStarts | NeverFlipped | None


@dataclass(eq=False)
class Prover:
    """`network` must compute what the model does, to within `stats[layer].noise`, as deep as it is asked about."""

    network: Network
    legal: LegalInputs
    stats: Mapping[str, Statistics]
    effort: float = 1
    cancelled: Callable[[], bool] = bool
    answers: dict[Any, Any] = field(default_factory=dict)  # shared by provers of one model, radius and effort

    def stuck(self, layer: str, neuron: int, starts: Starts) -> Finding:
        """For a neuron that has one sign on all the starts."""
        return self._once((layer, neuron), partial(self._stuck, layer, neuron, starts))

    def pair(self, criterion: Criterion, condition: Feature, decision: Feature) -> Finding:
        """The simplest cause that can be proven, in the widest scope."""
        if not is_understood(criterion):
            return None
        if twin := twin_of(self.network, criterion.condition, condition):
            return Proven(Proof("tied", "everywhere", "equal weights", condition, twin))
        for claim, question in questions(self.network, criterion, condition, decision):
            finding = self._once(
                (claim, question), partial(self._answer, claim, question, condition, decision)
            )
            if isinstance(finding, Proven):
                break
        return finding or self._sampled(criterion, condition, decision)

    def _once[Found](self, key: Any, find: Callable[[], Found]) -> Found | None:
        if key not in self.answers:
            finding = None
            with contextlib.suppress(GaveUp):
                finding = find()
            if self.cancelled():  # it may have been cut short
                return finding if isinstance(finding, Proven) else None
            self.answers[key] = finding
        return self.answers[key]

    def _stuck(self, layer: str, neuron: int, pool: Starts) -> Finding:
        u, side = pool.u[layer][:, neuron].copy(), int(pool.unseen(layer)[neuron])
        setting = self._setting({layer: np.array([neuron])})
        screen = self.answers.setdefault(layer, Screen(layer, pool.unseen(layer)))
        screened = partial(screen.of, neuron, setting, lambda neurons: self._setting({layer: neurons}))
        starts = pool.index[np.argsort(-side * u, kind="stable")[: CLIMBS * max(1, round(self.effort**0.5))]]
        flip, unproven = Flip(setting, layer, neuron, side, float((side * u).max())), None
        with contextlib.suppress(GaveUp):
            crossed = flip.climb(starts, Budget(CLIMB_WORK * max(1, self.effort), self.cancelled))
            if new := _new_starts(setting, crossed):
                return new
            unproven = NeverFlipped(layer, neuron, side < 0)
        attempts = (  # a copy goes everywhere, so that the values it meets there do not count near the data
            partial(
                replace(flip).everywhere, self._budget(SPLITTING_WORK if setting.can_split else PAIR_WORK)
            ),
            partial(flip.near_the_data, starts[0], screened, self._budget(NEURON_WORK)),
        )
        for scope, attempt in zip(SCOPES, attempts):
            with contextlib.suppress(GaveUp):
                if isinstance(result := attempt(), Evidence):
                    claim: Claim = "never positive" if side > 0 else "never negative"
                    feature, bound = Feature(layer, (neuron,)), side * (result.bound + flip.slack)
                    proof = Proof(claim, scope, result.method, feature, None, bound, result.cases)
                    return Proven(proof, result.milp)
                if new := _new_starts(setting, result):
                    return new
        return unproven

    def _answer(self, claim: Claim, question: Question, condition: Feature, decision: Feature) -> Finding:
        setting = self._setting(neurons_of(question))
        feature = decision if claim == "decision" else condition
        other = decision if claim == "not together" else None
        for scope in SCOPES:
            with contextlib.suppress(GaveUp):
                result = rule_out(setting, question, scope, self._budget(PAIR_WORK))
                if isinstance(result, Evidence):
                    method, bound, cases, milp = result
                    return Proven(Proof(claim, scope, method, feature, other, bound, cases), milp)
                if scope == "near the data":
                    return _new_starts(setting, result)
        return None

    def _sampled(self, criterion: Criterion, condition: Feature, decision: Feature) -> Finding:
        """For single neurons that change sign, on few inputs, where every other way has given up."""
        sizes = {name: self.network.layers[name].size for name in (condition.layer, decision.layer)}
        are_signs = criterion.condition.flips_sign and criterion.decision.flips_sign
        is_small = self.legal.x.shape[1] <= FEW_INPUTS and max(sizes.values()) <= WHOLE_LAYER
        if not (are_signs and is_small and len(condition.neurons + decision.neurons) == 2):
            return None
        neurons, budget = {name: np.arange(size) for name, size in sizes.items()}, self._budget(SAMPLE_WORK)
        sample = self._once(
            (*sizes,), lambda: Sample(self._setting(neurons), condition.layer, decision.layer, budget)
        )
        if sample is None:
            return None
        return _new_starts(sample.setting, sample.flips(*condition.neurons, *decision.neurons))

    def _setting(self, neurons: Mapping[str, Array]) -> Setting:
        cone = cone_of(self.network, neurons)
        return Setting(cone, Space(self.legal, cone.inputs), self.stats)

    def _budget(self, work: float) -> Budget:
        return Budget(work * self.effort, self.cancelled)


def _new_starts(setting: Setting, found: Counterexample) -> NewStarts | None:
    points, starts = setting.with_starts(found)
    return NewStarts(setting.space.as_inputs(points, starts), starts) if len(starts) else None
