"""Reads the values of options from text, and makes text safe to print. Nothing is evaluated."""

import re
import sys
from typing import Any

from deepcover_lab.errors import InputError
from deepcover_lab.typed import names, number

PLAIN_SIGNS = {"→": "->", "–": "-", "≈": "~"}


def percentage(text: str) -> float:
    value = number(text.removesuffix("%"))
    if not 0 <= value <= 100:
        raise InputError(f"{text!r} is not a percentage from 0 to 100.")
    return value


def name_or_number(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def columns(text: str) -> list[str | int]:
    return [name_or_number(name) for name in names(text)]


def column_range(text: str) -> tuple[str | int | None, tuple[float, float]]:
    """LOW:HIGH for every value, or COLUMN=LOW:HIGH."""
    column, _, ends = text.rpartition("=")
    if ends.count(":") != 1:
        raise InputError(f"{text!r} is not a range. Write it like 0:255, or age=0:120 for one column.")
    low, high = map(number, ends.split(":"))
    return name_or_number(column) if column else None, (low, high)


def forms(kinds: list[Any]) -> str:
    return ", ".join(":".join([kind.__name__.lower(), *map(str.upper, kind.types())]) for kind in kinds)


def part(kinds: list[Any], text: str) -> Any:
    """A value function or a layer distance, such as ratio:2 or Ratio(2)."""
    name, *given = filter(None, re.split(r"[:(),]", text.strip().lower() or "?"))
    for kind in kinds:
        if kind.__name__.lower() == name and len(given) == len(kind.types()):
            return kind(*(int(value) if value.is_integer() else value for value in map(number, given)))
    raise InputError(f"{text!r} is not one of {forms(kinds)}.")


def printable(text: str) -> str:
    """Control characters are spelt out, so that a name cannot steer the terminal.

    So is whatever the output cannot encode: on Windows a pipe has the ANSI code page.
    """
    encoding = sys.stdout.encoding or "utf-8"

    def shown(letter: str) -> str:
        if letter.isprintable() and letter.encode(encoding, "ignore"):
            return letter
        return PLAIN_SIGNS.get(letter, ascii(letter)[1:-1])

    return "".join(map(shown, text))
