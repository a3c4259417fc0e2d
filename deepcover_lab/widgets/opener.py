"""The way in: an example, or the user's own model and data."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np

from deepcover_lab.coverage.suite_file import is_suite
from deepcover_lab.errors import InputError, Option
from deepcover_lab.examples import EXAMPLES, example
from deepcover_lab.inputs.scaling import DoubtfulScale, UnstatedScale, UsualScale
from deepcover_lab.subject import Subject
from deepcover_lab.typed import names, numbers
from deepcover_lab.views.subject import as_typed
from deepcover_lab.views.text import escape
from deepcover_lab.widgets.kit.errand import Errand, Tell
from deepcover_lab.widgets.kit.file_field import FileField
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.kit.style import card, row, set_visible
from deepcover_lab.widgets.sweep.runs import Run, opened

FILES = {
    "Model": "path of a .keras, .h5 or .onnx file",
    "Data": ".npz, .npy, IDX, CSV or images",
    "Labels": "optional, if the data file has none",
    "Suite": "optional: a saved suite",
}
# For each option of Subject: its label, a hint, and how to read what was typed.
OPTIONS: dict[str, tuple[str, str, Callable[[str], Any]]] = {
    "label": ("Label column", "a column's name, first or last", str),
    "columns": ("Input columns", "in the model's order, with commas", names),
    "first_label": ("First label", "1 if the labels count from 1", int),
    "class_names": ("Class names", "in the model's order, with commas", names),
    "output": ("Output", "its name, if the model has several", str),
    "head": ("Head", "classes, lowest (is the label) or regression", str),
    "scale": ("Scale", "1/255, one a channel with commas, or name=1/255; …", numbers),
    "offset": ("Offset", "added after scaling", numbers),
}
UNSTATED = (
    "These are raw pixels, and the file does not record how the model wants them scaled. Choose the scale it "
    "was trained with, then Open. A wrong one can score almost as well."
)
DOUBTFUL = (
    "Your scale scores far less than another. Choose the one that the model was trained with, then Open."
)
READING = "Opening {}: reading the files, then running the model on each input…"
LAST_KEYS_S = 0.4  # the page may send Enter ahead of the last letters typed


class Opener(Panel):
    """Calls `on_open(subject, its saved suite)` on a background thread. `subject` is the last opened from its files."""

    def __init__(self, on_open: Callable[[Subject, Run | None], object]) -> None:
        super().__init__()
        self._on_open, self.errand = on_open, Errand(self)
        self.subject: Subject | None = None
        self._used: dict[str, str] = {}  # the options that `subject` was opened with, as typed
        self._accepted: dict[str, str] | None = None  # a scale and offset chosen beside their accuracy
        self.scales = w.RadioButtons(description="Scale", layout={"display": "none", "width": "auto"})
        self.on(self.scales, self._take_scale)
        self.files = {
            what: FileField(what, FILES[what], partial(self._changed, what), self.fail) for what in FILES
        }
        self.options = {
            name: w.Text(description=label, placeholder=hint, layout={"width": "auto"})
            for name, (label, hint, _) in OPTIONS.items()
        }
        options = w.VBox(list(self.options.values()), layout={"display": "none"}).add_class("dc-wide-labels")
        self.more = w.Checkbox(description="More options", indent=False, layout={"width": "auto"})
        w.dlink((self.more, "value"), (options.layout, "display"), lambda shown: None if shown else "none")
        for text in (*self.options.values(), *(field.text for field in self.files.values())):
            text.on_msg(lambda *_: self.work(partial(time.sleep, LAST_KEYS_S), lambda _: self.open_files()))
            text.observe(self._name_options, "value")
        self.examples = {name: self.button(name, partial(self.open_example, name)) for name in EXAMPLES}
        offers = [
            w.HBox([self.examples[n], w.HTML(escape(EXAMPLES[n]))]).add_class("dc-offer") for n in EXAMPLES
        ]
        opening = self.button("Open", self.open_files, button_style="primary")
        own = [*self.files.values(), self.more, options, self.notice, self.scales, opening]
        self.fill(self.errand, row(card("Try an example", *offers), card("Open your own model", *own)))

    def offer(self, revised: Subject | None) -> None:
        """The files stay. Their options do only if their subject is to be revised."""
        self._type(dict.fromkeys(OPTIONS, "") | (self._used if revised else {}))
        self.more.value = revised is not None
        self._offer_scales([])
        if revised is not None:
            self.errand.run("Scoring the usual scales…", lambda _: revised.usual_scales(), self._offer_scales)

    def open_example(self, name: str) -> None:
        self._open(name, partial(example, name), None)

    def open_files(self) -> None:
        *given, suite = (field.path for field in self.files.values())
        for what, path in zip(FILES, given):
            if path and is_suite(path):
                raise InputError(
                    f"The file under {what} is a saved suite. Give it under Suite, with its model and data."
                )
        if not all(given[:2]):
            remedy = "or click the example that the suite is of" if suite else "or upload the file"
            raise InputError(f"Give a model and its data: type each path, {remedy}.")
        texts = {name: box.value.strip() for name, box in self.options.items()}
        options = {name: _read(name, text) for name, text in texts.items() if text}
        options["trust_scale"] = self._accepted == {name: texts[name] for name in ("scale", "offset")}
        self._open("your model", partial(Subject, *given, **options), texts)

    def stop(self) -> None:
        self.worker.cancel()
        self.errand.stop()

    def fail(self, error: Exception) -> None:
        self.reveal(self.notice, self.scales)
        if isinstance(error, UnstatedScale):
            self._offer_scales(error.choices, error.accuracy if isinstance(error, DoubtfulScale) else None)
            self.notice.say(DOUBTFUL if isinstance(error, DoubtfulScale) else UNSTATED, "warning")
            return
        super().fail(error)
        if named := [part.name for part in error.args if isinstance(part, Option) and part.name in OPTIONS]:
            self.more.value = True
            labels = ", ".join(OPTIONS[name][0] for name in dict.fromkeys(named))
            self.notice.say(f"{error}\nUse More options: {labels}.", "error")

    def _open(self, what: str, load: Callable[[], Subject], texts: dict[str, str] | None) -> None:
        def job(tell: Tell) -> tuple[Subject, Run | None]:
            subject = load()
            tell("Replaying the suite on the model…" if suite else "Drawing the lab…")
            return subject, opened(subject, suite) if suite else None

        def done(both: tuple[Subject, Run | None]) -> None:
            if texts is not None:
                self.subject, self._used = both[0], texts
            self._on_open(*both)
            self.files["Suite"].clear()

        suite = self.files["Suite"].path
        self.stop()
        self.errand.run(READING.format(what), job, done)
        self.reveal(self.errand)

    def _changed(self, what: str) -> None:
        """What was chosen for one model must not pass to the next."""
        self.notice.clear()
        if what == "Model":
            self._type(
                {name: "" for name, text in self._used.items() if self.options[name].value.strip() == text}
            )
            if self._accepted == {name: self.options[name].value for name in ("scale", "offset")}:
                self._type({"scale": "", "offset": ""})
            self.subject, self._used = None, {}
        if what != "Suite":
            self._accepted = None
            self._offer_scales([])

    def _offer_scales(self, choices: list[UsualScale], own_accuracy: float | None = None) -> None:
        offers = [
            ("".join(map(str, c.parts)), (_text(c.scale.value), _text(c.offset.value))) for c in choices
        ]
        if own_accuracy is not None:
            own = tuple(self.options[name].value.strip() for name in ("scale", "offset"))
            offers.append((f"mine, as typed: accuracy {own_accuracy:.2%}", own))  # type: ignore[arg-type]
        with self.quietly():
            self.scales.options, self.scales.index = offers, None
        set_visible(self.scales, bool(offers))

    def _take_scale(self) -> None:
        self._accepted = dict(zip(("scale", "offset"), self.scales.value))
        self._type(self._accepted)

    def _type(self, texts: dict[str, str]) -> None:
        for name, text in texts.items():
            self.options[name].value = text

    def _name_options(self, _change: Any) -> None:
        """Hidden options apply too, so those that are set stay in view."""
        given = ", ".join(OPTIONS[name][0] for name, box in self.options.items() if box.value.strip())
        self.more.description = f"More options (set: {given})" if given else "More options"


def _read(name: str, text: str) -> Any:
    label, hint, read = OPTIONS[name]
    try:
        return read(text)
    except ValueError:
        raise InputError(f"{label} cannot be {text!r}. It takes: {hint}.") from None


def _text(value: Any) -> str:
    """A scale or an offset, as `numbers` reads it."""
    if isinstance(value, dict):
        return "; ".join(f"{name}={_text(part) or 0}" for name, part in value.items())
    return ", ".join(as_typed(part, 12) for part in np.ravel(value).tolist()) if np.any(value) else ""
