"""The Coverage tab's files: opening a suite, and saving one or its report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import ipywidgets as ui

from deepcover_lab.coverage.admission import fits
from deepcover_lab.errors import InputError
from deepcover_lab.export.report import write_report
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.errand import Errand, Tell
from deepcover_lab.widgets.sweep.runs import Run
from deepcover_lab.widgets.tabs import Tab


class SavedSuites(ui.Box):
    """Offers the suites in `folder` that fit the tab's subject."""

    def __init__(self, tab: Tab, folder: Path, on_open: Callable[[Path], object]) -> None:
        self._tab, self._folder, self._finder = tab, folder, tab.new_worker()
        self.menu = ui.Dropdown(description="Saved suites of this model", layout={"width": "250px"})
        self.path = ui.Text(description="Or a path", placeholder="suite.npz", layout={"width": "130px"})
        self.button = tab.button("Open suite", lambda: on_open(self._chosen()), icon="folder-open")
        tab.on(self.menu, lambda: setattr(self.path, "value", ""))
        super().__init__([self.menu, self.path, self.button], _dom_classes=["dc-controls"])
        self._offer([])

    def look(self) -> None:
        def fitting() -> list[Path]:
            found = [path for path in self._folder.glob("*.npz") if fits(path, self._tab.subject)]
            return sorted(found, key=lambda path: -path.stat().st_mtime)

        self._tab.work(fitting, self._offer, self._finder)

    def _offer(self, paths: list[Path]) -> None:
        """The newest first."""
        if self.menu.options != (options := tuple((path.name, path) for path in paths)):
            with self._tab.quietly():
                self.menu.options, self.menu.index = options, 0 if paths else None
        style.set_visible(self.menu, bool(paths))
        self.path.description = "Or a path" if paths else "Path of a saved suite"

    def _chosen(self) -> Path:
        if not (name := self.path.value.strip() or self.menu.value):
            raise InputError(f"No suite in {self._folder} fits this model and data. Type the path of one.")
        return self._folder / Path(name).expanduser()


class SaveBox(ui.VBox):
    """A file is replaced only by a later state of the run that it holds."""

    def __init__(
        self, tab: Tab, folder: Path, current_run: Callable[[], Run], on_saved: Callable[[], object]
    ) -> None:
        self._folder, self._current_run, self._on_saved = folder, current_run, on_saved
        self.file_name = ui.Text("coverage", description="File name", layout={"width": "220px"})
        self.message = style.MessageBox()
        # One each, so that asking for the report does not drop the saving. That is never left half done.
        self._errands = {suffix: Errand(tab, self.message.error) for suffix in (".npz", ".html")}
        style.set_visible(self._errands[".npz"].button, False)
        self.save = ui.Button(description="Save suite", icon="save")
        self.report = ui.Button(description="Write report", icon="file")
        self.save.on_click(self.message.guard(lambda _: self._write(".npz")))
        self.report.on_click(self.message.guard(lambda _: self._write(".html")))
        super().__init__(
            [style.controls(self.file_name, self.save, self.report), *self._errands.values(), self.message]
        )

    def _write(self, suffix: str) -> None:
        run, name = (
            self._current_run(),
            self.file_name.value.strip().removesuffix(".npz").removesuffix(".html"),
        )
        if not name:
            raise InputError("Give a file name.")
        path = (self._folder / Path(name + suffix).expanduser()).resolve()
        if path.exists() and path not in run.files:
            raise InputError(f"{path} already exists. Choose another name.")
        suite, score, doing = run.suite, run.score, f"Writing {path.name}…"

        def job(tell: Tell) -> None:
            if suffix == ".npz":
                suite.save(path)
            else:
                write_report(suite, path, mutation=score, progress=partial(tell, doing))
            run.files.add(path)

        def done(_: None) -> None:
            self.message.say(f"Wrote {path}")
            self._on_saved()

        self.message.clear()
        self._errands[suffix].run(doing, job, done)
