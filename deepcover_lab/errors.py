"""The error for users' mistakes, and the checks that many options share."""

import difflib
import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple


class Option(NamedTuple):
    """An argument that a message speaks of. It prints as Python has it; a shell or a form has other words."""

    name: str
    value: Any = None
    python: str = ""  # where that is not `name=value`

    def __str__(self) -> str:
        return self.python or f"{self.name}={'' if self.value is None else repr(self.value)}"


class InputError(ValueError):
    """A mistake in what the user passed. Its parts, text and `Option`s, name the cause and the remedy."""

    def __str__(self) -> str:
        return self.worded(str)

    def worded(self, word: Callable[[Option], str]) -> str:
        return "".join(word(part) if isinstance(part, Option) else str(part) for part in self.args)


def check_choice(what: str, value: Any, choices: Iterable[str]) -> None:
    names = list(choices)
    if isinstance(value, str) and value in names:
        return
    close = difflib.get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise InputError(f"There is no {what} {value!r}.{hint} Choose from: {', '.join(names)}.")


def check_number(what: str, value: Any, *, above: float, at_most: float = math.inf) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and above < value <= at_most):
        limit = f" and at most {at_most:g}" if at_most < math.inf else ""
        raise InputError(f"{what} must be a number above {above:g}{limit}, not {value!r}.")


def check_count(what: str, value: Any, *, at_least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < at_least:
        raise InputError(
            Option(what, python=what), f" must be a whole number of {at_least} or more, not {value!r}."
        )
