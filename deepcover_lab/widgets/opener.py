"""The way in: an example, or the user's own model and data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w

from deepcover_lab.errors import InputError
from deepcover_lab.examples import EXAMPLES, example
from deepcover_lab.inputs.scaling import UnstatedScale
from deepcover_lab.subject import Subject
from deepcover_lab.typed import names, numbers
from deepcover_lab.views.canvas import escape
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.kit.style import MessageBox, card, row, set_visible
from deepcover_lab.widgets.kit.upload import Upload

FILES = {
    "Model": "path of a .keras or .h5 file",
    "Data": "path: .npz, .npy, IDX, CSV or an image folder",
    "Labels": "optional, if the data file has none",
}
# For each option of Subject: its label, a hint, and how to read what was typed.
OPTIONS: dict[str, tuple[str, str, Callable[[str], Any]]] = {
    "label": ("Label column", "a column's name, first or last", str),
    "columns": ("Input columns", "in the model's order, with commas", names),
    "first_label": ("First label", "1 if the labels count from 1", int),
    "class_names": ("Class names", "in the model's order, with commas", names),
    "output": ("Output", "its name, if the model has several", str),
    "head": ("Head", "classes or regression", str),
    "scale": ("Scale", "1/255, or one a channel with commas", numbers),
    "offset": ("Offset", "added after scaling", numbers),
}


class FileField(w.HBox):
    """A file, given by its path or uploaded."""

    def __init__(
        self, what: str, hint: str, on_change: Callable[[], object], on_error: Callable[[Exception], object]
    ) -> None:
        self.text = w.Text(description=what, placeholder=hint, layout={"flex": "1", "width": "auto"})
        self.upload = Upload(on_error, description=f"Upload {what.lower()}", layout={"width": "92px"})
        self._hint, self._on_change = hint, on_change
        self.text.observe(self._typed, "value")
        self.upload.observe(self._uploading, ["name", "progress"])
        super().__init__([self.text, self.upload], layout={"align_items": "center"})

    @property
    def path(self) -> str | None:
        if self.upload.path and self.upload.progress < 1:
            raise InputError(f"{self.upload.name} is still on its way. Open it once it has arrived.")
        return str(self.upload.path or self.text.value.strip()) or None

    def _typed(self, _change: Any) -> None:
        if self.text.value:
            self.upload.discard()
        self._on_change()

    def _uploading(self, _change: Any) -> None:
        name, progress = self.upload.name, self.upload.progress
        if name:
            self.text.value = ""
            self._on_change()
        state = "uploaded" if progress == 1 else f"{progress:.0%}"
        self.text.placeholder = f"{name} ({state})" if name else self._hint
        (self.add_class if name else self.remove_class)("dc-uploaded")


class Opener(Panel):
    """Calls `on_subject(subject)`, on a background thread, with what the user opens."""

    def __init__(self, on_subject: Callable[[Subject], object]) -> None:
        super().__init__()
        self._on_subject = on_subject
        self.status = MessageBox()
        self.scales = w.RadioButtons(description="Scale", layout={"display": "none", "width": "auto"})
        self.files = {what: FileField(what, FILES[what], self._forget_scales, self.fail) for what in FILES}
        self.options = {
            name: w.Text(description=label, placeholder=hint, layout={"width": "auto"})
            for name, (label, hint, _) in OPTIONS.items()
        }
        options = w.VBox(list(self.options.values()), layout={"display": "none"}).add_class("dc-wide-labels")
        self.more = w.Checkbox(description="More options", indent=False)
        w.dlink((self.more, "value"), (options.layout, "display"), lambda shown: None if shown else "none")
        self.examples = {name: self.button(name, partial(self.open_example, name)) for name in EXAMPLES}
        offers = [
            w.HBox([self.examples[name], w.HTML(escape(about))]).add_class("dc-offer")
            for name, about in EXAMPLES.items()
        ]
        opening = self.button("Open", self.open_files, button_style="primary")
        own = [*self.files.values(), self.more, options, self.notice, self.scales, opening]
        self.fill(self.status, row(card("Try an example", *offers), card("Open your own model", *own)))

    def open_example(self, name: str) -> None:
        self._open(name, partial(example, name))

    def open_files(self) -> None:
        model, x, y = (field.path for field in self.files.values())
        if not (model and x):
            raise InputError("Give a model and its data: type each path, or upload the file.")
        options = self._typed_options()
        if (chosen := self.scales.value) and "scale" not in options:
            options = {"scale": chosen.scale.value, "offset": chosen.offset.value} | options
        self._open("your model", partial(Subject, model, x, y, **options))

    def fail(self, error: Exception) -> None:
        self.status.clear()
        if isinstance(error, UnstatedScale):
            self.scales.options = [("".join(map(str, choice.parts)), choice) for choice in error.choices]
            self.scales.index = None
            set_visible(self.scales, True)
            self.notice.say(
                "These are raw pixels, and the file does not record how the model wants them scaled. Choose "
                "the scale it was trained with, then Open. A wrong one can score almost as well."
            )
            return
        super().fail(error)
        if named := [option.name for option in getattr(error, "options", ()) if option.name in OPTIONS]:
            self.more.value = True
            self.notice.say(
                f"{error}\nUse More options: {', '.join(OPTIONS[name][0] for name in named)}.", "error"
            )

    def _typed_options(self) -> dict[str, Any]:
        options = {}
        for name, (label, hint, read) in OPTIONS.items():
            if text := self.options[name].value.strip():
                try:
                    options[name] = read(text)
                except ValueError:
                    raise InputError(f"{label} cannot be {text!r}. It takes: {hint}.") from None
        return options

    def _open(self, what: str, load: Callable[[], Subject]) -> None:
        self.status.say(f"Opening {what}…")
        self.work(load, self._opened)

    def _opened(self, subject: Subject) -> None:
        for field in self.files.values():
            field.upload.discard()
        self._forget_scales()
        self._on_subject(subject)
        self.status.clear()

    def _forget_scales(self) -> None:
        """They were scored on other files."""
        self.scales.options = []
        set_visible(self.scales, False)
        self.notice.clear()
