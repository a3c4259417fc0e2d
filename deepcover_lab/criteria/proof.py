"""What a proof says, as fields, and the plain words for them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from deepcover_lab.criteria.changes import Ratio
from deepcover_lab.criteria.criteria import SS, Criterion
from deepcover_lab.criteria.features import Feature

Scope = Literal["everywhere", "near the data"]
Method = Literal["intervals", "linear bounds", "splitting", "MILP", "equal weights"]
Claim = Literal[
    "never positive", "never negative", "condition", "decision", "tied", "not alone", "not together"
]


@dataclass(frozen=True)
class Proof:
    """Why no two inputs cover a pair. Pairs with one cause have equal proofs."""

    claim: Claim
    scope: Scope
    method: Method
    feature: Feature  # the neurons at fault
    other: Feature | None = None  # the twin of a tied neuron, or the decision that does not follow
    bound: float | None = None
    cases: int = 1  # the boxes, or the MILP's branches, that were ruled out

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Proof:
        """Raises KeyError, TypeError or ValueError if the data is no proof."""
        feature, other = _feature(data["feature"]), _feature(data["other"])
        words = data["claim"], data["scope"], data["method"]
        if not (feature and all(word in get_args(kind) for word, kind in zip(words, (Claim, Scope, Method)))):
            raise ValueError(f"no such proof: {words}")
        bound = None if data["bound"] is None else float(data["bound"])
        return cls(*words, feature, other, bound, int(data["cases"]))

    def reason(self, criterion: Criterion | None, radius: float) -> str:
        """What is said of a stuck neuron needs no criterion."""
        criterion = criterion or SS()
        return f"{self._finding(criterion, radius)}: {self._evidence(criterion)}."

    def _finding(self, criterion: Criterion, radius: float) -> str:
        name, near = _named(self.feature), self.scope == "near the data"
        if self.claim in ("never positive", "never negative"):
            where = f"within radius {radius:g} of the data" if near else "for any legal input"
            return f"{name} is {self.claim} {where}"
        where = f"within radius {radius:g} of any one input of the data" if near else "between legal inputs"
        clause = criterion.decision if self.claim == "decision" else criterion.condition
        change = clause.change.describe() if clause.change else "keeps all its signs"
        if self.claim in ("condition", "decision"):
            return f"{name} never {change} {where}"
        rest = "the rest of its layer keeps its signs"
        if clause.omega:
            rest = "few other signs in its layer change"
        if self.claim in ("tied", "not alone"):
            return f"{name} never {change} {where} while {rest}"
        assert self.other and criterion.decision.change
        condition = f"{name} {change} and {rest}"
        if criterion.whole_layer:
            condition = f"{self.feature.layer} {change}"
        return f"{_named(self.other)} never {criterion.decision.change.describe()} {where} while {condition}"

    def _evidence(self, criterion: Criterion) -> str:
        if self.claim == "tied" and self.other:
            return f"{_named(self.other)} has the same weights, so it always has the same sign"
        if self.bound is None:
            kind = "branch of its MILP" if self.method == "MILP" else "box of inputs"
            return f"each {kind} is ruled out ({self.cases:,} in all)"
        if self.claim == "never positive":
            return f"u is at most {_rounded(self.bound, math.ceil)}"
        if self.claim == "never negative":
            return f"u is at least {_rounded(self.bound, math.floor)}"
        clause = criterion.decision if self.claim == "decision" else criterion.condition
        if clause.flips_sign:
            return f"u stays at least {_rounded(self.bound, math.floor)} from zero"
        most = _rounded(self.bound, math.ceil)
        if isinstance(clause.change, Ratio):
            return f"u changes at most {most} times"
        return f"u moves by at most {most}"


def _feature(saved: Mapping[str, Any] | None) -> Feature | None:
    return Feature(str(saved["layer"]), tuple(map(int, saved["neurons"]))) if saved else None


def _named(feature: Feature) -> str:
    if (count := len(feature.neurons)) > 4:
        return f"a set of {count:,} in {feature.layer}"
    return f"{feature.layer}{list(feature.neurons)}"


def _rounded(bound: float, outwards: Callable[[float], int]) -> str:
    """To three digits, in the direction that keeps the bound true."""
    unit = 10.0 ** (math.floor(math.log10(abs(bound) or 1)) - 2)
    return f"{outwards(bound / unit) * unit:.3g}"
