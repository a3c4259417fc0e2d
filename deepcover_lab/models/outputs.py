"""Which of a model's several outputs is tested."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError, Option


def chosen_output(names: list[str], output: str | int | None) -> int | None:
    """The number of the output to test; None where there is no choice."""
    if output is None and len(names) == 1:
        return None
    if isinstance(output, str) and names.count(output) == 1:
        return names.index(output)
    if isinstance(output, int) and 0 <= output < len(names):
        return output
    example = names[0] if len(set(names)) == len(names) else 0
    raise InputError(
        f"The model's outputs are {names}. Name the one to test, such as ", Option("output", example), "."
    )


def for_output(names: list[str], output: int | None, given: Any) -> Any:
    """Labels or losses come by output, in a dict or a list, as Keras's `fit` and `compile` take them."""
    if isinstance(given, Mapping) and names[output or 0] in given:
        return given[names[output or 0]]
    is_by_output = isinstance(given, list | tuple) and len(given) == len(names) > 1
    if is_by_output and not isinstance(given[0], int | float | np.number):
        return given[output or 0]
    return given
