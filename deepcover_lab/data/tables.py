"""Tells a table's inputs from its label and index columns, and turns its cells into arrays."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from deepcover_lab.data.numerals import DOUBTFUL, Marks, find_marks, parse
from deepcover_lab.errors import InputError, Option

if TYPE_CHECKING:
    import pandas as pd

LABEL_NAMES = ("label", "labels", "class", "target")
LABEL_KEYS = (*LABEL_NAMES, "y")  # in a dict or an .npz
IN_DOUBT = (
    "could be a decimal or have a thousands separator. Save the numbers without such separators, or with "
    "other than three decimals."
)
_INDEX_NAMES = ("id", "index")


class Rows(NamedTuple):
    """What messages call the rows of some labels."""

    place: str = "Input"
    numbers: Any = None  # by default, from 0

    def name(self, row: int) -> str:
        return f"{self.place} {row if self.numbers is None else self.numbers[row]}"


class Labels(NamedTuple):
    values: np.ndarray
    rows: Rows = Rows()


type Table = tuple[np.ndarray, Labels | None, tuple[str, ...] | None]


def folded(name: str) -> str:
    return name.strip().casefold()


class Wanted(NamedTuple):
    """The label's column, how many values the model takes, and the inputs' names in the model's order."""

    label: str | None = None
    size: int | None = None
    columns: Sequence[str] | None = None


def choose_columns(
    names: Sequence[str], wanted: Wanted, text: Collection[int] = ()
) -> tuple[list[int], int | None]:
    """The positions of the inputs and of the label.

    The columns at `text` hold no numbers. Beside a label and a full set of inputs, they are remarks.
    """
    label, size, columns = wanted
    if columns is not None and (inputs := positions_of(columns, names)):
        if label is not None:
            return inputs, _find(names, str(label))
        others = [i for i in range(len(names)) if i not in inputs]
        return inputs, _obvious_label(names, others, may_be_y=True)
    keys = [folded(name) for name in names]
    target = None if label is None else _find(names, str(label))
    inputs = [i for i, key in enumerate(keys) if i != target and not re.fullmatch(r"unnamed: 0(\.\d+)?", key)]
    if inputs and inputs[0] == 0 and not keys[0]:  # how pandas and R save their index
        del inputs[0]
    if size is not None and len(inputs) > size:
        inputs = [i for i in inputs if keys[i] not in _INDEX_NAMES]
    if target is None:
        target = _obvious_label(names, inputs, may_be_y=len(inputs) != size)  # else it is as in x, y, z
        inputs = [i for i in inputs if i != target]
    numeric = [i for i in inputs if i not in text]
    if target is not None and len(numeric) == size:
        return numeric, target
    if size is not None and len(inputs) != size:
        found = f"The table has {len(inputs)} input columns ({_listing([names[i] for i in inputs])})"
        besides = "" if target is None else f" besides the label {names[target]!r}"
        remedy = (
            "Keep only the model's inputs and the label, or name the inputs with ",
            Option("columns"),
            ".",
        )
        if target is None and len(inputs) == size + 1:
            remedy = "Name the label column with ", Option("label"), ": its name, 'first' or 'last'."
        raise InputError(f"{found}{besides}, but the model takes {size} values. ", *remedy)
    return inputs, target


def positions_of(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each wanted column stands. Nothing, if no name is shared: then they are just other names."""
    if list(wanted) == list(names):
        return list(range(len(names)))
    found = [_matches(names, str(name)) for name in wanted]
    if not any(found):
        return []
    for name, matches in zip(wanted, found):
        if len(matches) != 1:
            raise InputError(
                f"The model's input {name!r} must be one column, and the table has {len(matches)} of that name. "
                f"Its columns are {_listing(names)}. Rename or add the column."
            )
    return [matches[0] for matches in found]


def _matches(names: Sequence[str], wanted: str) -> list[int]:
    exact = [i for i, name in enumerate(names) if name == wanted]
    return exact or [i for i, name in enumerate(names) if folded(name) == folded(wanted)]


def _obvious_label(names: Sequence[str], among: list[int], may_be_y: bool) -> int | None:
    obvious = [i for i in among if folded(names[i]) in LABEL_NAMES]
    if not obvious and may_be_y:
        obvious = [i for i in among if folded(names[i]) == "y"]
    if len(obvious) > 1:
        listed = _listing([names[i] for i in obvious])
        raise InputError(f"{listed} could each be the label. Choose with ", Option("label"), ".")
    return obvious[0] if obvious else None


def _find(names: Sequence[str], label: str) -> int:
    matches = _matches(names, label)
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {label!r}. Rename all but the label.")
    if matches:
        return matches[0]
    if label in ("first", "last"):
        return int(not names[0]) if label == "first" else len(names) - 1
    raise InputError(f"There is no column {label!r} for the labels. The columns are {_listing(names)}.")


def _listing(names: Sequence[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown if len(shown) <= 8 else [*shown[:4], "...", *shown[-3:]])


def numbers(cells: pd.DataFrame, names: Sequence[str], place: str, marks: Marks) -> np.ndarray:
    """The cells as one array. A bad one is reported by `place`, its index and its column's name."""
    import pandas as pd

    parsed = cells.set_axis(range(cells.shape[1]), axis=1)
    for i, dtype in enumerate(cells.dtypes):
        if not (isinstance(dtype, np.dtype) and dtype.kind in "iuf"):
            parsed[i] = parsed[i].astype(np.uint8) if dtype == np.bool_ else parse(parsed[i], marks)
    values = parsed.to_numpy()
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        cell = cells.iloc[row, column]
        what = "the cell is empty" if pd.isna(cell) else f"{str(cell)[:40]!r} is not a plain, finite number"
        where = f"{place} {cells.index[row]}, column {names[column]!r}"
        if DOUBTFUL.fullmatch(str(cell).strip()):
            raise InputError(f"{where}: {cell!r} {IN_DOUBT}")
        raise InputError(
            f"{where}: {what}. "
            "Put a number there or remove the row. If the column holds the labels, name it with ",
            Option("label"),
            ".",
        )
    return values


def labels(cells: pd.Series, name: str, place: str, marks: Marks) -> Labels:
    """A label column as numbers if every cell is one, and otherwise as names."""
    import pandas as pd

    text, rows = cells.astype(object).fillna("").map(str).str.strip(), Rows(place, cells.index)
    if (text == "").any():
        row = cells.index[np.argmax(text == "")]
        raise InputError(
            f"{place} {row}, column {name!r}: the label is empty. Fill it in, or remove the row."
        )
    if pd.api.types.is_numeric_dtype(cells):
        return Labels(np.asarray(cells), rows)
    parsed = parse(cells, marks)
    return Labels(parsed if np.isfinite(parsed).all() else text.to_numpy(dtype=str), rows)


def read_frame(frame: pd.DataFrame, wanted: Wanted) -> Table:
    import pandas as pd

    names = [str(name) for name in frame.columns]
    head = frame.head(100)
    words = {
        i: cells for i, (_, cells) in enumerate(head.items()) if not pd.api.types.is_numeric_dtype(cells)
    }
    marks = find_marks(cell.strip() for cells in words.values() for cell in cells if isinstance(cell, str))
    text = [i for i, cells in words.items() if np.isnan(parse(cells, marks)).all()]
    inputs, target = choose_columns(names, wanted, text)
    columns = tuple(names[i] for i in inputs)
    y = None if target is None else labels(frame.iloc[:, target], names[target], "Row", marks)
    is_named = any(isinstance(frame.columns[i], str) for i in inputs)
    return numbers(frame.iloc[:, inputs], columns, "Row", marks), y, columns if is_named else None


def labels_of_frame(frame: pd.DataFrame, label: str | None, place: str, marks: Marks) -> Labels:
    """The labels in a table that holds no inputs: its label column, its one column, or one-hot rows."""
    names = [str(name) for name in frame.columns]
    others, target = choose_columns(names, Wanted(label))
    others = [i for i in others if folded(names[i]) not in _INDEX_NAMES]
    if target is None and len(others) != 1:
        return Labels(numbers(frame.iloc[:, others], [names[i] for i in others], place, marks))
    target = others[0] if target is None else target
    return labels(frame.iloc[:, target], names[target], place, marks)
