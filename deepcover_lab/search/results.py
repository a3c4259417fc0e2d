"""What a search returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature

if TYPE_CHECKING:
    from deepcover_lab.lp.reduced import SolvedLp
    from deepcover_lab.subject.subject import Subject


@dataclass(eq=False, repr=False, slots=True)
class Witness:
    """Two inputs that cover a pair when the Keras model is run on them."""

    criterion: Criterion
    condition: Feature
    decision: Feature
    x1: np.ndarray
    x2: np.ndarray
    distance: float  # L-infinity, as a share of the range
    labels: tuple[int, int] | None  # the model's, at x1 and x2; None for a regressor
    truth: tuple[int, int] | None  # the labels they should have; a generated x2 keeps x1's
    adversarial: bool
    decisive: bool
    flipped: tuple[int, ...]  # every neuron of the condition's layer that changes sign
    start: int | None  # x1's number in the subject's data
    method: str  # "lp", "gradient", or "given" for inputs that were not searched for
    lp: "SolvedLp | None" = None
    subject: "Subject | None" = None

    def __repr__(self) -> str:
        facts = [f"distance {self.distance:.4g}", "decisive" if self.decisive else "not decisive"]
        if self.adversarial and self.labels:
            facts.append(f"adversarial ({self.labels[0]} -> {self.labels[1]})")
        return f"<Witness {self.criterion} {describe_pair(self)}: {', '.join(facts)}>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        from deepcover_lab.widgets.display import display_witness

        return display_witness(self, **options)


@dataclass(frozen=True, repr=False, slots=True)
class NotFound:
    """No witness turned up. That does not show that there is none."""

    criterion: Criterion
    condition: Feature
    decision: Feature
    reason: str
    advice: str = ""

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"Not found: {self.criterion} {describe_pair(self)}. {self.reason} {self.advice}".strip()


def describe_pair(result: Witness | NotFound) -> str:
    condition = repr(result.condition.layer) if result.criterion.whole_layer else repr(result.condition)
    return f"{condition} -> {result.decision}"
