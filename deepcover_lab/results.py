"""What a search returns."""

from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import ClassVar, NamedTuple

import numpy as np

from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature
from deepcover_lab.lp.reduced import SolvedLp
from deepcover_lab.subject import Subject


class Status(StrEnum):
    COVERED = "covered"
    NOT_FOUND = "not found"


class Obstacle(Enum):
    """Why a search ended with no witness."""

    EXHAUSTED = "No witness turned up within radius {radius:g}"
    IMMOVABLE = "No input value can move within radius {radius:g}: each is fixed, or has a coarser resolution"
    NO_START = "From none of the starting inputs can the neurons make the change that the criterion asks for"
    UNTRIED = "No search has tried this pair"
    UNCONFIRMED = "The Keras model did not confirm the input that the search proposed"


class Remedy(Enum):
    """What a user might try next, as Python has it."""

    RADIUS = "a larger radius"
    FREE_START = "leaving the starting input free"
    CLEAR_START = "a start with no u at zero, where rounding decides the sign"
    OMEGA = "omega above 0"
    SMALLER_CHANGE = "a smaller change of value"
    FEWER_NEURONS = "fewer neurons"
    CONSTRAINTS = "looser constraints"
    METHOD = "method='auto'"
    MORE_DATA = "more data"


class StuckNeuron(NamedTuple):
    layer: str
    neuron: int
    sign: str  # "positive" or "negative"
    starts: int

    def __str__(self) -> str:
        return f"{self.layer}[{self.neuron}] is {self.sign} on all {self.starts:,} starting inputs."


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
    lp: SolvedLp | None = None
    subject: Subject | None = None
    status: ClassVar[Status] = Status.COVERED

    def __repr__(self) -> str:
        facts = [f"distance {self.distance:.4g}", "decisive" if self.decisive else "not decisive"]
        if self.adversarial and self.labels:
            facts.append(f"adversarial ({self.labels[0]} -> {self.labels[1]})")
        return f"<Witness {self.criterion} {describe_pair(self)}: {', '.join(facts)}>"


@dataclass(frozen=True, repr=False, slots=True)
class NotFound:
    """No witness turned up. That does not show that there is none."""

    criterion: Criterion
    condition: Feature
    decision: Feature
    obstacle: Obstacle
    radius: float = 0.0
    attempts: int = 0
    stuck: tuple[StuckNeuron, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    status: ClassVar[Status] = Status.NOT_FOUND

    @property
    def reason(self) -> str:
        attempts = f" (attempts: {self.attempts})" if self.attempts else ""
        return " ".join(
            [f"{self.obstacle.value.format(radius=self.radius)}{attempts}.", *map(str, self.stuck)]
        )

    @property
    def advice(self) -> str:
        return f"Try {', or '.join(remedy.value for remedy in self.remedies)}." if self.remedies else ""

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"Not found: {self.criterion} {describe_pair(self)}. {self.reason} {self.advice}".strip()


Outcome = Witness | NotFound


def describe_pair(result: Outcome) -> str:
    condition = repr(result.condition.layer) if result.criterion.whole_layer else repr(result.condition)
    return f"{condition} -> {result.decision}"
