"""A solved LP for reading: its facts, and its Pyomo model with long sums cut short."""

from itertools import islice
from typing import Any

from deepcover_lab.inputs.domain import LEVELS
from deepcover_lab.lp.milp import Milp
from deepcover_lab.lp.reduced import SolvedLp
from deepcover_lab.results import Outcome, Uncoverable, Witness
from deepcover_lab.views.names import pair_name
from deepcover_lab.views.style import heading_html
from deepcover_lab.views.text import MINUS, escape, number

TERMS, MOST_ROWS = 5, 200
AIMS = {
    "margin": "Within a fixed radius it maximises the <b>margin</b> by which the rows hold, so that they "
    "survive rounding, and then moves the input as little as it can.",
    "t": "The step is divided by <b>t</b>, so maximising t gives the smallest distance.",
}


def facts_html(witness: Witness, lp: SolvedLp) -> str:
    milliseconds = 1000 * lp.seconds
    facts = {
        "optimum": f"{lp.optimum:.6g}",
        "variables": f"{lp.variables:,}",
        "rows": f"{lp.constraints:,}",
        "rows that the solver needed": f"{len(lp.entered):,}",
        "round" if lp.rounds == 1 else "rounds": str(lp.rounds),
        f"in {lp.solver}": f"{milliseconds:{'.2g' if milliseconds < 10 else ',.0f'}} ms",
    }
    return (
        f"{_heading('LP', witness)}{_tiles(facts)}<p>While the signs are fixed, every neuron is linear in the input. "
        "So the variables are the input's steps, <b>up</b> and <b>down</b>, and each sign to keep or to change "
        f"is a row. A row reaches the solver only once it is broken. {AIMS[lp.maximises]} "
        f"At the optimum the largest step is {100 * abs(lp.step).max() / LEVELS:.3g}% of the range.</p>"
    )


def milp_html(proven: Uncoverable, milp: Milp) -> str:
    facts = {"solutions": "none", "variables": f"{milp.variables:,}", "of them binary": f"{milp.binaries:,}"}
    return (
        f"{_heading('MILP', proven)}{_tiles(facts | {'rows': f'{milp.constraints:,}'})}<p>{escape(proven.reason)}</p>"
        "<p>A ReLU whose sign the bounds leave open gets a binary variable, so the rows describe the network "
        "exactly. They ask for what the pair needs. That they have no solution is the proof.</p>"
    )


def _heading(kind: str, result: Outcome) -> str:
    return heading_html(f"The {kind} for {pair_name(result)}", repr(result.criterion).removesuffix("()"))


def _tiles(facts: dict[str, str]) -> str:
    tiles = "".join(
        f"<div><b>{value}</b><small>{escape(name)}</small></div>" for name, value in facts.items()
    )
    return f'<div class="dc-facts">{tiles}</div>'


def tight_html(lp: SolvedLp) -> str:
    chips = " ".join(f'<span class="dc-chip">{escape(name)}</span>' for name in lp.tight)
    if not chips:
        return "No row is tight: only the variables' bounds hold the optimum."
    return f'<div class="dc-tight">{chips}</div>'


def model_text(model: Any, first: list[str]) -> str:
    """The rows named in `first` lead."""
    lines = [f"maximise\n    {_sum(model.objective.expr)}", "", "with"]
    for block in model.component_objects():
        if block.ctype.__name__ == "Var" and len(block):
            low, high = min(v.lb for v in block.values()), max(v.ub for v in block.values())
            lines.append(
                f"    {block.name}: {len(block):,} variable{'s' * (len(block) > 1)} from {low:.4g} to {high:.4g}"
            )
    lines += ["", "subject to"]
    for name in islice(dict.fromkeys([*first, *model.row]), MOST_ROWS):
        row = model.row[name]
        lines.append(f"  {name}:\n    {_sum(row.body)} ≥ {row.lb:.4g}".replace("≥ -", f"≥ {MINUS}"))
    if len(model.row) > MOST_ROWS:
        lines.append(f"  … and {len(model.row) - MOST_ROWS:,} more rows, all in the saved file")
    return "\n".join(lines)


def _sum(expression: Any) -> str:
    terms = sorted(zip(expression.linear_coefs, expression.linear_vars), key=lambda term: -abs(term[0]))
    text = " ".join(f"{number(weight)} {variable.name}" for weight, variable in terms[:TERMS])
    return text + (f" … ({len(terms):,} terms in all)" if len(terms) > TERMS else "")
