"""Saves a suite, or its report, under a name that the user types."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as ui

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.errors import InputError
from deepcover_lab.export.report import write_report
from deepcover_lab.widgets.kit import style


class SaveBox(ui.VBox):
    """A file is replaced only by a later state of the run that wrote it."""

    def __init__(self, current_suite: Callable[[], Any]) -> None:
        self._current_suite = current_suite
        self.written: set[Path] = set()
        self.file_name = ui.Text("coverage", description="File name", layout={"width": "220px"})
        self.message = style.MessageBox()
        self.save = ui.Button(description="Save suite", icon="save")
        self.report = ui.Button(description="Write report", icon="file")
        self.save.on_click(self.message.guard(lambda _: self._write(".npz", Suite.save)))
        self.report.on_click(self.message.guard(lambda _: self._write(".html", write_report)))
        super().__init__([style.controls(self.file_name, self.save, self.report), self.message])

    def _write(self, suffix: str, write: Callable[[Suite, Path], object]) -> None:
        name = self.file_name.value.strip().removesuffix(".npz").removesuffix(".html")
        if not name:
            raise InputError("Give a file name.")
        path = Path(name + suffix).expanduser().absolute()
        if path.exists() and path not in self.written:
            raise InputError(f"{path} already exists. Choose another name.")
        write(self._current_suite(), path)
        self.written.add(path)
        self.message.say(f"Wrote {path}")
