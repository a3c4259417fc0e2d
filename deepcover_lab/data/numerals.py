"""Numbers as spreadsheets write them: with a point or a comma for decimals, and with thousands set apart."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{THIN SPACE}\N{NARROW NO-BREAK SPACE}"
_SIGN = "[-+\N{MINUS SIGN}]?"
NUMBER = re.compile(rf"{_SIGN}[.,]?\d([\d.,]|[{_SPACERS}]\d{{3}}(?!\d))*(e[-+]?\d+)?", re.IGNORECASE)
DOUBTFUL = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")  # a thousand or so, or three decimals
# In India, only the last group has three digits.
_GROUPED = re.compile(
    rf"{_SIGN}[1-9](\d{{0,2}}(?P<mark>[.,{_SPACERS}])(\d{{3}}(?P=mark))*|\d?,(\d\d,)+)\d{{3}}(?P<fraction>[.,]\d*)?"
)
_OTHER = {".": ",", ",": "."}


class Marks(NamedTuple):
    decimal: str = "."
    is_shown: bool = False  # some cell can be read in no other way


def decimal_shown_by(cell: str) -> str | None:
    """The decimal mark, if this number leaves no doubt of it."""
    marks = [character for character in cell if character in ".,"]
    if not marks or DOUBTFUL.fullmatch(cell) or not NUMBER.fullmatch(cell):
        return None
    if marks.count(marks[-1]) == 1:
        return marks[-1]
    return _OTHER[marks[-1]] if _GROUPED.fullmatch(cell) else None  # else it may be a date


def find_marks(cells: Iterable[str], usual: str = ".") -> Marks:
    shown = [mark for cell in cells if ("." in cell or "," in cell) and (mark := decimal_shown_by(cell))]
    return Marks(max((usual, _OTHER[usual]), key=shown.count), bool(shown))


def parse(cells: pd.Series, marks: Marks) -> np.ndarray:
    """One column. A cell that is no number, or could be either of two, gives NaN."""
    import pandas as pd

    texts = [str(cell).strip().casefold() for cell in cells]
    decimal, thousands = marks.decimal, _OTHER[marks.decimal]
    shown = [text for text in texts if decimal_shown_by(text) == decimal]
    # 1.234 among 1,5 and 2,5 may have been pasted from a program that writes points.
    may_be_pasted = decimal == "," and shown and not any(thousands in text for text in shown)
    is_certain = (marks.is_shown or shown) and not may_be_pasted

    def spelled(cell: object, text: str) -> str:
        if isinstance(cell, str):
            grouped = _GROUPED.fullmatch(text)
            mark = grouped and (grouped["mark"] or ",")
            is_sound = grouped and mark != decimal and (grouped["fraction"] or decimal)[0] == decimal
            if mark and is_sound and (is_certain or not DOUBTFUL.fullmatch(text)):
                text = text.replace(mark, "")
            text = text.replace(thousands, "?").replace(decimal, ".").replace("\N{MINUS SIGN}", "-")
        return {"true": "1", "false": "0"}.get(text, text)

    return pd.to_numeric(np.array(list(map(spelled, cells, texts)), dtype=object), errors="coerce")
