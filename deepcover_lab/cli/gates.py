"""Limits on a result's figures, so that a CI job can pass or fail."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from deepcover_lab.cli import text
from deepcover_lab.errors import InputError
from deepcover_lab.typed import number

OF_A_SUITE = ["coverage", "settled", "accuracy", "decision_coverage", "decisive_share", "sensitive_share"]
OF_A_SUITE += ["adversarial_share", "adversarial_inputs", "error_inputs"]
OF_A_SUITE += ["median_distance", "max_distance", "covered", "not_found", "uncoverable", "open"]
OF_LABELS = ["regressed", "relabelled", "mislabelled", "still_adversarial"]
OF_A_REPLAY = ["share", "hold", *OF_LABELS]
OF_GENERATED_LABELS = ["sensitive_share", "adversarial_share", "adversarial_inputs", "error_inputs"]
OF_MUTANTS = ["score", "survivors"]
SHARES = ("accuracy", "coverage", "settled", "score", "share", "distance")  # how a share's name ends


class Gate(NamedTuple):
    figure: str
    limit: float
    is_floor: bool
    given_as: str

    @classmethod
    def read(cls, flag: str, figures: Sequence[str], typed: str) -> Gate:
        """Such as accuracy=98% or accuracy=0.98."""
        name, _, value = typed.partition("=")
        if (figure := name.replace("-", "_")) not in figures or not value:
            raise InputError(f"{typed!r} is not FIGURE=VALUE. The figures are {', '.join(figures)}.")
        is_share, is_percent = figure.endswith(SHARES), value.endswith("%")
        limit = text.percentage(value) / 100 if is_percent else number(value)
        if is_share and not 0 <= limit <= 1:
            raise InputError(f"{figure} runs from 0 to 1. Write it like 0.4 or 40%.")
        if is_percent and not is_share:
            raise InputError(f"{figure} is a count, not a percentage.")
        return cls(figure, limit, flag == "--min", f"{flag} {typed}")

    @classmethod
    def fail_under(cls, figure: str, typed: str) -> Gate:
        percent = text.percentage(typed)
        if 0 < percent <= 1 and not typed.endswith("%"):
            raise InputError(
                f"this takes a percentage. Write {100 * percent:g}%, or {percent:g}% if you mean that."
            )
        return cls(figure, percent / 100, True, f"--fail-under {percent:g}%")

    def complaint(self, figures: Mapping[str, Any]) -> str | None:
        """None if the figure is within the limit."""
        if (value := figures[self.figure]) is None:
            raise self.refusal("")
        excess = round(self.limit - value if self.is_floor else value - self.limit, 12)
        if excess <= 0:
            return None
        shown = f"{100 * value:.6g}%" if self.figure.endswith(SHARES) else f"{value:,}"
        if figures.get(f"{self.figure}_low") is not None:
            shown = f"estimated at {shown}"
        return f"Failed: {self.figure} is {shown}, {'below' if self.is_floor else 'above'} {self.given_as}."

    def refusal(self, cause: str) -> InputError:
        return InputError(f"This result has no {self.figure}{cause}, so {self.given_as} cannot be checked.")


NO_REGRESSION = Gate("regressed", 0, False, "the default, --max regressed=0")


def check_applicable(
    gates: Sequence[Gate], *, is_searched: bool, has_classes: bool, has_accuracy: bool
) -> None:
    """Refuses, before any work is done, a limit that could never be broken."""
    causes = {} if has_accuracy else {"accuracy": "the data has no classes to score against"}
    if not is_searched:
        causes |= dict.fromkeys([*OF_GENERATED_LABELS, "not_found", "uncoverable"], "nothing is searched for")
    if not has_classes:
        causes |= dict.fromkeys(OF_GENERATED_LABELS + OF_LABELS, "the model is a regressor")
    for gate in gates:
        if gate.figure in causes:
            raise gate.refusal(f", as {causes[gate.figure]}")
