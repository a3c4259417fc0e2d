"""A solved LP for reading: its facts, and its Pyomo model with long sums cut short."""

from itertools import islice
from typing import Any

from deepcover_lab.lp.reduced import SolvedLp
from deepcover_lab.views.canvas import MINUS, escape, number

TERMS, MOST_ROWS = 5, 200
AIMS = {
    "margin": "Within a fixed radius it maximises the <b>margin</b> by which the rows hold, so that they "
    "survive rounding, and then moves the input as little as it can.",
    "t": "The step is divided by <b>t</b>, so maximising t gives the smallest distance.",
}


def facts_html(lp: SolvedLp) -> str:
    facts = {
        "variables": f"{lp.variables:,}",
        "rows": f"{lp.constraints:,}",
        "rows that the solver needed": f"{len(lp.entered):,}",
        "round" if lp.rounds == 1 else "rounds": str(lp.rounds),
        f"in {lp.solver}": f"{1000 * lp.seconds:.2g} ms"
        if lp.seconds < 0.01
        else f"{1000 * lp.seconds:,.0f} ms",
    }
    tiles = "".join(
        f"<div><b>{value}</b><small>{escape(name)}</small></div>" for name, value in facts.items()
    )
    return (
        f'<div class="dc-facts">{tiles}</div><p>While the signs are fixed, every neuron is linear in the input. '
        "So the variables are the input's steps, <b>up</b> and <b>down</b>, and each sign to keep or to change "
        f"is a row. A row reaches the solver only once it is broken. {AIMS[lp.maximises]}</p>"
    )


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
