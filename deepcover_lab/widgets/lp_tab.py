"""The LP tab: the LP behind the current witness."""

from pathlib import Path
from typing import Any

import ipywidgets as widgets

from deepcover_lab.errors import InputError
from deepcover_lab.lp.reduced import SolvedLp
from deepcover_lab.results import NotFound, Witness
from deepcover_lab.subject import Subject
from deepcover_lab.views import lp_text
from deepcover_lab.views.canvas import escape
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.tabs import Tab

QUICK = 400_000  # rows times variables; a larger Pyomo model is built only when asked for
IN_PYTHON = "in Python: lab.witness.lp.model()"
NO_LP = {
    "gradient": "Gradient search found this witness, so there is no LP.",
    "lp": "This witness comes from a sweep, which keeps no LPs.",
    "given": "These two inputs were given, so no LP was solved.",
}


class LPTab(Tab):
    place = 50

    def __init__(self, subject: Subject, lab: Any) -> None:
        super().__init__(subject, lab)
        self._lp: SolvedLp | None = None
        self._writer, self._saved = self.new_worker(), style.MessageBox()
        self._facts, self._tight, self._model = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self.file_name = widgets.Text("pair.lp", description="File name", layout={"width": "200px"})
        self.save_button = widgets.Button(
            description="Save the LP", tooltip="In CPLEX LP format, with every row"
        )
        self._build = self.button("Show the model", self._read)
        self.save_button.on_click(self._saved.guard(self._save))
        self.solve_button = self.button(
            "Search this pair with the LP", lambda: lab.choose(method="lp"), button_style="primary"
        )
        saving = style.controls(self.file_name, self.save_button, self._build)
        tight = style.card("Tight rows", self._tight, note="these hold the optimum in place")
        model = style.card("The Pyomo model", saving, self._saved, self._model, note=IN_PYTHON)
        self._body = widgets.VBox([style.card("The LP", self._facts), tight, model])
        self.fill(self.notice, style.controls(self.solve_button), self._body)

    def follow(self) -> None:
        outcome = self.lab.error or self.lab.result
        self.worker.cancel()
        self._lp = lp = outcome.lp if isinstance(outcome, Witness) else None
        self._model.value = self._saved.value = self.notice.value = ""
        style.set_visible(self._body, lp is not None)
        style.set_visible(self.solve_button, isinstance(outcome, Witness) and lp is None)
        if lp is not None:
            self._facts.value, self._tight.value = lp_text.facts_html(lp), lp_text.tight_html(lp)
            style.set_visible(self._build, True)
            if lp.variables * lp.constraints <= QUICK:
                self._read()
        elif isinstance(outcome, Exception):
            self.notice.error(outcome)
        elif isinstance(outcome, NotFound):
            self.notice.say(f"There is no witness, and so no LP to show. {outcome.reason} {outcome.advice}")
        else:
            self.notice.say("Searching…" if outcome is None else NO_LP[outcome.method])

    def _read(self) -> None:
        def done(text: str) -> None:
            self._model.value = f'<pre class="dc-model" tabindex="0">{escape(text)}</pre>'

        if lp := self._lp:
            style.set_visible(self._build, False)
            self._model.value = "Building the model…"
            self.work(lambda: lp_text.model_text(lp.model(), lp.tight), done)

    def _save(self, _button: Any) -> None:
        lp, path = self._lp, Path(self.file_name.value.strip())
        if path.suffix != ".lp" or path.name != str(path):
            raise InputError(
                "Give a file name that ends in .lp, with no folder. It goes in the working folder."
            )
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} is there already. Choose another name.")
        if lp is not None:
            self._saved.say("Saving…")
            done = f"Saved {path}. `glpsol --lp` solves it."
            self._writer.submit(lambda _: lp.write(path), lambda _: self._saved.say(done), self._saved.error)
