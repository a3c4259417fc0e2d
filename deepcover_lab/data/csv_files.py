"""Reads CSV and TSV files as spreadsheets save them. The first lines decide the layout."""

import csv
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deepcover_lab import limits
from deepcover_lab.data import tables
from deepcover_lab.data.numerals import DOUBTFUL, NUMBER, Marks, find_marks
from deepcover_lab.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_HEAD_LINES = 100
_CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class _Layout:
    separator: str
    marks: Marks
    first_row: int
    width: int
    has_header: bool
    names: dict[int, str]  # by position; columns that hold nothing are left out
    sample: list[list[str]]


def read_table(path: Path, wanted: tables.Wanted) -> tables.Table:
    import pandas as pd

    place = f"{path.name}, line"
    with _as_csv(path):
        layout = _layout(path)
        if not layout.sample:
            raise InputError(
                f"{path.name} has no row of numbers. Give one input a line, "
                "with commas, semicolons or tabs between its values."
            )
        positions, names = list(layout.names), list(layout.names.values())
        text = [i for i, at in enumerate(positions) if not any(_is_value(row[at]) for row in layout.sample)]
        wanted = wanted if layout.has_header else wanted._replace(columns=None)
        inputs, target = tables.choose_columns(names, wanted, text)
        columns = tuple(names[i] for i in inputs)
        kept = [positions[i] for i in inputs]
        _check_marks_are_decimal(path, layout, kept)
        # An empty row makes pandas read whole numbers as floats, so their spelling decides.
        is_whole = not any(re.search(r"[.,]|\d[eE]", row[i]) for row in layout.sample for i in kept)
        blocks, labels, cells = [], [], 0
        for chunk in _chunks(path, layout, as_text=[] if target is None else [positions[target]]):
            cells += chunk.size
            limits.check_unpacked(path, 8 * cells, limits.LESS_DATA)
            block = tables.numbers(chunk[kept], columns, place, layout.marks)
            fits = is_whole and (np.abs(block) < 2**31).all() and (block == np.round(block)).all()
            blocks.append(np.ascontiguousarray(block, np.int32 if fits else None))
            if target is not None:
                labels.append(chunk[positions[target]].copy())
    y = None if target is None else tables.labels(pd.concat(labels), names[target], place, layout.marks)
    return np.concatenate(blocks), y, columns if layout.has_header else None


def column_names(path: Path) -> list[str]:
    with limits.reading(path), _as_csv(path):
        return list(_layout(path).names.values())


def read_labels(path: Path, label: str | None, count: int) -> tables.Labels:
    """A file of labels alone, for `count` inputs."""
    import pandas as pd

    with _as_csv(path):
        layout = _layout(path)
        frame = pd.concat(_chunks(path, layout, as_text=list(layout.names)))[list(layout.names)]
    names = list(layout.names.values())
    if not layout.sample and len(frame) == count + 1:  # among names, only the count reveals a header
        names, frame = frame.iloc[0].fillna("").tolist(), frame.iloc[1:]
    return tables.labels_of_frame(frame.set_axis(names, axis=1), label, f"{path.name}, line", layout.marks)


def _check_marks_are_decimal(path: Path, layout: _Layout, kept: list[int]) -> None:
    """Much of Europe writes a thousand as 1.000, and saves its tables with semicolons or tabs."""
    if layout.separator == "," or layout.marks.is_shown:
        return
    marked = [(i, row[i]) for row in layout.sample for i in kept if DOUBTFUL.fullmatch(row[i])]
    among_whole = {i for row in layout.sample for i in kept if row[i].isdecimal() and len(row[i]) < 4}
    for i, cell in marked:
        if i in among_whole or (layout.separator == ";" and "." in cell):
            raise InputError(f"{path.name}, column {layout.names[i]!r}: {cell!r} {tables.IN_DOUBT}")


@contextmanager
def _as_csv(path: Path) -> Iterator[None]:
    import pandas as pd

    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(
            f"{path.name} is not a regular table ({str(error).strip()}). "
            "Give every row the same columns, with commas, semicolons or tabs between them."
        ) from None


def _chunks(path: Path, layout: _Layout, as_text: list[int]) -> Iterator[pd.DataFrame]:
    """The rows that are not empty, indexed by line number."""
    import pandas as pd

    # One spare column shows up rows that are too long, which pandas would cut short in silence.
    positions = range(layout.width + 1)
    unused = [i for i in positions if i not in layout.names]
    with pd.read_csv(
        path,
        encoding="utf-8-sig",
        compression=None,
        sep=layout.separator,
        decimal=layout.marks.decimal,
        skiprows=layout.first_row,
        names=positions,
        index_col=False,
        dtype=dict.fromkeys(as_text, str),
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
        chunksize=max(1, _CHUNK_CELLS // len(positions)),
    ) as reader:
        for chunk in reader:
            chunk.index += layout.first_row + 1
            stray = chunk[unused].notna().any(axis=1)
            if stray.any():
                raise InputError(
                    f"{path.name}, line {stray.idxmax()}: there is a value outside the table's "
                    f"{len(layout.names)} columns. Remove it, or give its column a name."
                )
            if len(rows := chunk.dropna(how="all")):
                yield rows


def _head(path: Path) -> list[str]:
    lines: list[str] = []
    with path.open(encoding="utf-8-sig") as file:
        room = longest = limits.MAX_LINE_CHARACTERS
        while len(lines) < _HEAD_LINES and room > 0 and (line := file.readline(longest + 1)):
            if len(line) > longest:
                raise InputError(
                    f"{path.name} has a line over the limit of {longest:,} characters. "
                    "Give one input a line, or save the data as .npy."
                )
            lines.append(line)
            room -= len(line) * (len(lines) > 2)
    return lines


def _split(lines: list[str], separator: str) -> list[list[str]]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _separator(lines: list[str]) -> str:
    """Commas come last, because beside another separator they are decimal marks."""
    filled = [line for line in lines if line.strip()]
    for separator in "\t;|":
        is_common = sum(separator in line for line in filled) > len(filled) / 2
        if is_common and sum(len(row) > 1 for row in _split(filled, separator)) > len(filled) / 2:
            return separator
    return ","


def _layout(path: Path) -> _Layout:
    lines = _head(path)
    separator = _separator(lines)
    rows = _split(lines, separator)
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    most = max(map(_filled, rows), default=0)
    above = list(itertools.takewhile(lambda row: not _is_data(row, most), rows))
    sample = [row for row in rows[len(above) :] if any(row)]
    used = [i for i in range(width) if any(row[i] for row in sample or rows)]
    needed = max(len(used) / 2, min(len(used), 2))
    # The header is the row above the data that names a label, or else the fullest; the rest are titles.
    headers = [i for i, row in enumerate(above) if any(row) and _filled(row) + (not row[0]) >= needed]
    if has_header := bool(headers and sample):
        at = max(headers, key=lambda i: (_names_a_label(rows[i]), _filled(rows[i]), i * (len(used) == 1)))
        names = {i: name for i, name in enumerate(rows[at]) if name or i == 0 and i in used}
        first_row = at + 1
    else:
        names = {position: str(number) for number, position in enumerate(used, 1)}
        first_row = len(above) if sample else 0
    marks = find_marks(itertools.chain.from_iterable(sample), "," if separator == ";" else ".")
    return _Layout(separator, marks, first_row, width, has_header, names, sample)


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or tables.folded(cell) in ("true", "false")


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _names_a_label(row: list[str]) -> bool:
    return any(tables.folded(cell) in tables.LABEL_NAMES for cell in row)


def _is_data(row: list[str], most_filled: int) -> bool:
    numbers = [cell for cell in row if NUMBER.fullmatch(cell)]
    # pandas names columns 0, 1, 2, ...; a short row of data can do the same, a long one hardly.
    is_count = numbers == [str(i) for i in range(len(numbers))] and (len(numbers) > 4 or not row[0])
    if not numbers or is_count or _names_a_label(row):
        return False
    return len(numbers) > 1 or _filled(row) == most_filled or row[0] == numbers[0]
