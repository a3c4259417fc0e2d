"""Writes the notebook that `deepcover-lab open` shows."""

import re
from itertools import count
from pathlib import Path
from typing import Any

import nbformat

from deepcover_lab.cli.launch import copy_notebooks

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
INTRODUCTION = "Press **Shift+Enter** on the cell below to open the lab."


def lab_code(function: str, arguments: list[str], keywords: dict[str, Any]) -> str:
    """Values enter the code only through `repr`, so a name stays text."""
    listed = [*map(repr, arguments), *(f"{name}={_literal(value)}" for name, value in keywords.items())]
    lines = "".join(f"    {argument},\n" for argument in listed)
    return f"import deepcover_lab as dc\n\nsubject = dc.{function}(\n{lines})\ndc.lab(subject)"


def write_notebook(folder: Path, name: str, code: str) -> str:
    """Returns the file's name. A notebook that already holds the code is used again, and none is replaced."""
    copy_notebooks(folder)
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60] or "model"
    paths = (folder / f"{stem}{f'-{number}' * (number > 1)}.ipynb" for number in count(1))
    path = next(path for path in paths if not path.exists() or _holds(path, code))
    if not path.exists():
        cells = [nbformat.v4.new_markdown_cell(INTRODUCTION), nbformat.v4.new_code_cell(code)]
        with path.open("x", encoding="utf-8") as file:
            nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL}), file)
    return path.name


def _holds(path: Path, code: str) -> bool:
    try:
        return any(cell.source == code for cell in nbformat.read(path, as_version=4).cells)
    except OSError, ValueError, nbformat.ValidationError:
        return False


def _literal(value: Any) -> str:
    return "1 / 255" if value == 1 / 255 else repr(value)
