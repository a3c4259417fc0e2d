"""The LP tab: the LP behind the current witness, or the MILP behind a proof."""

from pathlib import Path
from typing import Any

import ipywidgets as widgets

from deepcover_lab.errors import InputError
from deepcover_lab.lp.milp import Milp
from deepcover_lab.lp.reduced import SolvedLp
from deepcover_lab.results import NotFound, Uncoverable, Witness
from deepcover_lab.subject import Subject
from deepcover_lab.views import lp_text
from deepcover_lab.views.advice import advice
from deepcover_lab.views.names import pair_name
from deepcover_lab.views.text import escape
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.errand import Errand
from deepcover_lab.widgets.namespace import name_for
from deepcover_lab.widgets.tabs import Tab

QUICK = 400_000  # rows times variables; a larger Pyomo model is built only when asked for
NO_LP = {
    "gradient": "Gradient search found this witness, so there is no LP.",
    "lp": "This witness comes from a sweep, which keeps no LPs.",
    "given": "These two inputs were given, so no LP was solved.",
}


class LPTab(Tab):
    def __init__(self, subject: Subject, lab: Any) -> None:
        super().__init__(subject, lab)
        self._lp: SolvedLp | Milp | None = None
        self._writer, self._saved = self.new_worker(), style.MessageBox()
        self._facts, self._tight, self._model = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self.file_name = widgets.Text("pair.lp", description="File name", layout={"width": "200px"})
        self.save_button = widgets.Button(
            description="Save the LP", tooltip="In CPLEX LP format, with every row"
        )
        self._build = self.button("Show the model", self._read)
        self._building = Errand(self, on_stop=lambda: style.set_visible(self._build, True))
        self.save_button.on_click(self._saved.guard(self._save))
        self.solve_button = self.button(
            "Search this pair with the LP", lambda: lab.choose(method="lp"), button_style="primary"
        )
        self.prove_button = self.button("Prove this pair again", lab.choose, button_style="primary")
        saving = style.controls(self.file_name, self.save_button, self._build)
        self._tight_card = style.card("Tight rows", self._tight, note="these hold the optimum in place")
        self._heading = widgets.HTML()
        model = style.card("", self._heading, saving, self._saved, self._building, self._model)
        self._body = widgets.VBox([style.card("", self._facts), self._tight_card, model])
        self.fill(self.notice, style.controls(self.solve_button, self.prove_button), self._body)

    def follow(self) -> None:
        outcome = self.lab.error or self.lab.result
        self._building.cancel()
        self._lp = lp = getattr(outcome, "milp" if isinstance(outcome, Uncoverable) else "lp", None)
        self._model.value = self._saved.value = self.notice.value = ""
        lost_its_milp = isinstance(outcome, Uncoverable) and outcome.method == "MILP" and lp is None
        style.set_visible(self._body, lp is not None)
        style.set_visible(self.solve_button, isinstance(outcome, Witness) and lp is None)
        style.set_visible(self.prove_button, lost_its_milp)
        if lp is not None:
            self._show(outcome, lp)
        elif isinstance(outcome, Exception):
            self.notice.error(outcome)
        elif outcome is None:
            self.notice.say("Searching…")
        elif isinstance(outcome, Uncoverable):
            why = "a suite keeps no MILPs" if lost_its_milp else "that needs no LP"
            self.notice.say(
                f"{pair_name(outcome)}: {outcome.reason} The proof is by {outcome.method}, and {why}."
            )
        elif isinstance(outcome, NotFound):
            self.notice.say(
                f"{pair_name(outcome)} has no witness, and so no LP. {outcome.reason} {advice(outcome)}"
            )
        else:
            self.notice.say(f"{pair_name(outcome)}: {NO_LP[outcome.method]}")

    def _show(self, outcome: Any, lp: SolvedLp | Milp) -> None:
        is_lp = isinstance(lp, SolvedLp)
        if isinstance(lp, SolvedLp):
            self._facts.value, self._tight.value = lp_text.facts_html(outcome, lp), lp_text.tight_html(lp)
        else:
            self._facts.value = lp_text.milp_html(outcome, lp)
        self.save_button.description = f"Save the {'LP' if is_lp else 'MILP'}"
        code = "witness.lp" if is_lp else "result.milp"
        self._heading.value = style.heading_html(
            "The Pyomo model", f"in Python: {name_for(self.lab, 'lab')}.{code}.model()"
        )
        style.set_visible(self._tight_card, is_lp)
        style.set_visible(self._build, True)
        if not is_lp or lp.variables * lp.constraints <= QUICK:
            self._read()

    def _read(self) -> None:
        def done(text: str) -> None:
            self._model.value = f'<pre class="dc-model" tabindex="0">{escape(text)}</pre>'

        if lp := self._lp:
            style.set_visible(self._build, False)
            self._building.run(
                "Building the model…",
                lambda _: lp.text() if isinstance(lp, Milp) else lp_text.model_text(lp.model(), lp.tight),
                done,
            )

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
