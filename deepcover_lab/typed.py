"""Numbers and names as people type them, in a form or in a shell. Nothing is evaluated."""

import math
from typing import Any

from deepcover_lab.errors import InputError


def number(text: str) -> float:
    """Such as 0.5, 1e-3 or 1/255."""
    top, slash, bottom = text.partition("/")
    try:
        value = float(top) / (float(bottom) if slash else 1)
    except ValueError, ZeroDivisionError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{text!r} is not a number. Write it like 0.5 or 1/255.")
    return value


def numbers(text: str) -> Any:
    """One number, or one for each channel with commas between. For several inputs: `image=1/255; age=1`."""
    if "=" in text:
        entries = (entry.rpartition("=") for entry in text.split(";") if entry.strip())
        return {name.strip(): numbers(values) for name, _, values in entries}
    values = [number(part) for part in names(text.strip("[] "))]
    return values if len(values) > 1 else values[0]


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]
