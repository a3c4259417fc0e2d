"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum
from typing import Any, ClassVar, NamedTuple

from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature
from deepcover_lab.criteria.proof import Method, Proof, Scope
from deepcover_lab.lp.milp import Milp
from deepcover_lab.lp.reduced import SolvedLp
from deepcover_lab.subject import Subject


class Status(StrEnum):
    COVERED = "covered"
    NOT_FOUND = "not found"
    UNCOVERABLE = "uncoverable"


class Obstacle(Enum):
    """Why a search ended with no witness."""

    EXHAUSTED = "No witness turned up within radius {radius:g}"
    IMMOVABLE = "No input value can move within radius {radius:g}: each is fixed, or has a coarser resolution"
    NO_START = "From none of the starting inputs can the neurons make the change that the criterion asks for"
    STOPPED = "The search was stopped before it found a witness"
    UNTRIED = "No search has tried this pair"
    NEVER_FLIPPED = (
        "A neuron kept its sign in every search within radius {radius:g}, but there is no proof that it must"
    )
    PROVEN = "No two inputs cover this pair"
    UNCONFIRMED = "The model did not confirm the input that the search proposed"


class Remedy(Enum):
    """What a user might try next, as Python has it."""

    RADIUS = "a larger radius"
    FREE_START = "leaving the starting input free"
    CLEAR_START = "a start with no u at zero, where rounding decides the sign"
    RIGHT_START = "a start that the model labels correctly"
    DISTANCE = "a looser bound h on the layer's distance"
    OMEGA = "omega above 0"
    SMALLER_CHANGE = "a smaller change of value"
    FEWER_NEURONS = "fewer neurons"
    CONSTRAINTS = "looser constraints"
    METHOD = "method='auto'"
    MORE_DATA = "more data"
    EFFORT = "more effort, for a proof"


class StuckNeuron(NamedTuple):
    layer: str
    neuron: int
    sign: str  # "positive" or "negative"
    starts: int

    def __str__(self) -> str:
        return f"{self.layer}[{self.neuron}] is {self.sign} on all {self.starts:,} starting inputs."


@dataclass(eq=False, repr=False, slots=True)
class Witness:
    """Two inputs that cover a pair when the model is run on them."""

    criterion: Criterion
    condition: Feature
    decision: Feature
    x1: Any  # an array in the data's form; a dict or a list of them for a model with several inputs
    x2: Any
    distance: float  # L-infinity, as a share of the range
    labels: tuple[int, int] | None  # the model's, at x1 and x2; None for a regressor
    truth: tuple[int | None, int | None] | None  # the labels they should have, where those are known
    adversarial: bool
    decisive: bool
    flipped: tuple[int, ...]  # every neuron of the condition's layer that changes sign
    start: int | None  # the number in the subject's data of x1 or, if that has moved, of where it came from
    method: str  # "lp", "gradient", or "given" for inputs that were not searched for
    influence: float | None = None  # the share of the decision's change that the condition alone supplies
    moved: bool = False
    sensitive: bool = False
    older_rule: bool = False  # its flags are as suite format 1 saved them, when decisive was one test
    immovable: tuple[str, ...] = ()  # the columns that the search could not change
    lp: SolvedLp | None = None
    subject: Subject | None = None
    status: ClassVar[Status] = Status.COVERED

    @property
    def is_error(self) -> bool:
        """Adversarial, and x2's label is known to be wrong."""
        return self.adversarial and self.truth is not None and self.truth[1] is not None

    def __repr__(self) -> str:
        facts = [f"distance {self.distance:.4g}", "decisive" if self.decisive else "not decisive"]
        flags = {"by the older rule": self.older_rule, "sensitive": self.sensitive, "x1 moved": self.moved}
        facts += [words for words, applies in flags.items() if applies]
        if self.adversarial and self.labels:
            before, after = (self.subject.class_names[n] if self.subject else n for n in self.labels)
            facts.append(f"{'adversarial' if self.is_error else 'the label changes'} ({before} -> {after})")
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
    effort: float = 0.0  # the most that has gone into a proof
    immovable: tuple[str, ...] = ()
    status: ClassVar[Status] = Status.NOT_FOUND

    @property
    def reason(self) -> str:
        attempts = f" (attempts: {self.attempts})" if self.attempts else ""
        sentences = [f"{self.obstacle.value.format(radius=self.radius)}{attempts}.", *map(str, self.stuck)]
        return " ".join(sentences + [f"{listed(self.immovable)} could not move."] * bool(self.immovable))

    @property
    def advice(self) -> str:
        return f"Try {', or '.join(remedy.value for remedy in self.remedies)}." if self.remedies else ""

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        pair = f"{self.criterion} {describe_pair(self)}"
        return f"{self.status.capitalize()}: {pair}. {self.reason} {self.advice}".strip()


@dataclass(frozen=True, repr=False, slots=True, kw_only=True)
class Uncoverable(NotFound):
    """It is proven that no two inputs within its scope cover the pair."""

    proof: Proof
    milp: Milp | None = field(default=None, compare=False)  # not kept in a suite's file
    status: ClassVar[Status] = Status.UNCOVERABLE

    @property
    def scope(self) -> Scope:
        return self.proof.scope

    @property
    def method(self) -> Method:
        return self.proof.method

    @property
    def reason(self) -> str:
        return self.proof.reason(self.criterion, self.radius)

    @property
    def advice(self) -> str:
        is_final = self.scope == "everywhere"
        return "" if is_final else "A larger radius, or two far-apart inputs, may still cover it."

    def holds_within(self, radius: float) -> bool:
        return self.scope == "everywhere" or radius <= self.radius


class Gap(NamedTuple):
    """Pairs that lack a witness for one reason."""

    status: Status
    reason: str
    results: list[NotFound]

    def __str__(self) -> str:
        return f"{len(self.results):,} {self.status}: {self.reason}"


def gaps_by_cause(results: Iterable[NotFound]) -> list[Gap]:
    """The largest first. Pairs that each have a proof of their own are one gap for each two layers."""
    groups: dict[tuple[Status, str], list[NotFound]] = {}
    for result in results:
        if not isinstance(result, Uncoverable):
            reason = replace(result, attempts=0, stuck=result.stuck[:1]).reason
        elif result.proof.claim == "not together":
            layers = f"{result.condition.layer} and the decision in {result.decision.layer}"
            reason = f"The condition in {layers} never make their changes together ({result.scope})."
        else:
            reason = result.reason
        groups.setdefault((result.status, reason), []).append(result)
    return sorted((Gap(*cause, group) for cause, group in groups.items()), key=lambda gap: -len(gap.results))


type Outcome = Witness | NotFound


def listed(columns: tuple[str, ...], most: int = 6) -> str:
    more = f" and {len(columns) - most:,} more" * (len(columns) > most)
    return f"{'Columns' if len(columns) > 1 else 'Column'} {', '.join(map(repr, columns[:most]))}{more}"


def describe_pair(result: Outcome) -> str:
    condition = repr(result.condition.layer) if result.criterion.whole_layer else repr(result.condition)
    return f"{condition} -> {result.decision}"
