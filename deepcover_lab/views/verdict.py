"""A witness in words and numbers: the verdict, the MC/DC table, and the criterion's clauses one by one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import flips
from deepcover_lab.debug.scene import Scene
from deepcover_lab.inputs.domain import LEVELS
from deepcover_lab.results import Witness, listed
from deepcover_lab.subject import Subject
from deepcover_lab.views.names import pair_name
from deepcover_lab.views.text import MINUS, escape, number

FOUND_BY = {"lp": "by the LP", "gradient": "by gradient search", "given": "as given"}


class Check(NamedTuple):
    holds: bool
    claim: str
    evidence: str


def checks(scene: Scene) -> list[Check]:
    """Each is decided by the criterion's own clause."""
    return [check for role in ("condition", "decision") for check in _checks(scene, role)]


def _checks(scene: Scene, role: str) -> Iterator[Check]:
    clause, feature = getattr(scene.witness.criterion, role), getattr(scene.witness, role)
    layer, neurons = scene.subject.layer(feature.layer), list(feature.neurons)
    u1, u2 = (frame.u[layer.name][None] for frame in (scene.first, scene.second))
    if clause.change is not None:
        first, second = u1[0, neurons], u2[0, neurons]
        shown = clause.shows(first, second, scene.stats[layer.name].take(np.array(neurons)))
        values, count = f"{number(first[0])} → {number(second[0])}", f"{shown.sum()} of {len(shown)} neurons"
        claim = f"The {role} {clause.change.describe()}{'' if clause.flips_sign else ', keeping its sign'}"
        yield Check(bool(shown.all()), claim, count if len(shown) > 1 else values)
    if role == "condition":
        allowed, flipped = int(clause.allowance(layer, len(neurons))), int(flips(u1, u2).sum())
        where = "the condition layer" if clause.change is None else "its layer"
        claim = f"No {'other ' * bool(allowed)}sign in {where} changes"
        if allowed > len(neurons):
            claim = f"At most {allowed:,} signs in its layer change"
        yield Check(flipped <= allowed, claim, f"{flipped:,} of {layer.size:,} flipped")
    if bound := clause.distance:
        claim = f"The {role} layer's {bound.name} distance is at most {bound.d:g}"
        yield Check(
            bool(clause.stays_near(u1, u2, layer)[0]), claim, f"{bound.between(u1, u2, layer)[0]:.3g}"
        )


def cause_checks(scene: Scene) -> list[Check]:
    """The two tests of decisive, each with the u of the decision's first neuron at x1 and under that test."""
    witness, clause = scene.witness, scene.witness.criterion.decision
    layer, neurons = witness.decision.layer, np.array(witness.decision.neurons)
    before, after, stats = (
        scene.first.u[layer][neurons],
        scene.second.u[layer][neurons],
        scene.stats[layer].take(neurons),
    )
    stays, comes = (clause.goes_as_far(before, u, stats, u2=after).all() for u in (scene.undone, scene.alone))
    is_enough = comes and clause.shows(before, scene.alone, stats).all()
    tests = [
        (not stays, "With the condition held, that change is gone", scene.undone),
        (is_enough, "The condition alone makes that change", scene.alone),
    ]
    return [
        Check(witness.decisive or bool(holds), claim, f"{number(before[0])} → {number(u[0])}")
        for holds, claim, u in tests
    ]


def checklist_html(scene: Scene) -> str:
    def rows(checks: list[Check], miss: str) -> str:
        return "".join(
            f'<tr><td class="{"dc-tick" if holds else "dc-cross"}">{"✓" if holds else miss}</td>'
            f'<td>{escape(claim)}</td><td class="dc-soft">{escape(evidence)}</td></tr>'
            for holds, claim, evidence in checks
        )

    witness = scene.witness
    verdict = "Decisive" if witness.decisive else "Not decisive"
    share = (
        ""
        if witness.influence is None
        else f": the condition supplies {percent(witness.influence)} of the move"
    )
    return (
        f'<table class="dc-checks">{rows(checks(scene), "✗")}'
        f'<tr><th colspan="3"><b>{verdict}</b>{share}</th></tr>{rows(cause_checks(scene), "○")}</table>'
    )


def percent(share: float) -> str:
    return f"{share:.{1 if abs(share) < 0.1 else 0}%}".replace("-", MINUS)


def table_html(scene: Scene) -> str:
    """The two inputs as two rows of an MC/DC table: signs, or values where the criterion is about them."""
    witness, criterion = scene.witness, scene.witness.criterion
    source, target = witness.condition.layer, witness.decision.layer
    columns = [(source, n, "condition") for n in witness.condition.neurons[:3] if not criterion.whole_layer]
    columns += [(source, e.neurons[0], "") for e in scene.edges if len(e.neurons) == 1 and not e.is_chosen]
    columns = columns[:4] + [(target, n, "decision") for n in witness.decision.neurons[:2]]

    def cell(u: float, role: str) -> str:
        text = number(u) if role and not getattr(criterion, role).flips_sign else "+" if u >= 0 else MINUS
        return f'<td class="dc-{"plus" if u >= 0 else "minus"} dc-{role or "other"}">{text}</td>'

    titles = "".join(f'<th class="dc-{role or "other"}">{neuron}</th>' for _, neuron, role in columns)
    rows = "".join(
        f"<tr><th>{name}</th>{''.join(cell(frame.u[layer][n], role) for layer, n, role in columns)}</tr>"
        for name, frame in (("x1", scene.first), ("x2", scene.second))
    )
    return f'<table class="dc-mcdc"><tr><th></th>{titles}</tr>{rows}</table>'


def origin(witness: Witness) -> str:
    return FOUND_BY[witness.method] + ("" if witness.start is None else f", from no. {witness.start}")


def verdict_html(witness: Witness, subject: Subject | None, note: str = "") -> str:
    distance = f"{100 * witness.distance:.3g}% of the range"
    if subject and subject.domain.picture and subject.domain.in_whole_levels:
        distance = f"{round(witness.distance * LEVELS, 2):g} of {LEVELS} levels"
    facts = [f"distance {distance}", "decisive" if witness.decisive else "not decisive"]
    facts += ["by the older rule"] * witness.older_rule + ["sensitive"] * witness.sensitive
    facts += ["x1 moved"] * witness.moved
    chips = [f'<span class="dc-chip">{escape(fact)}</span>' for fact in facts]
    if witness.labels:
        before, after = (subject.class_names[label] if subject else label for label in witness.labels)
        changes = f"{'adversarial' if witness.is_error else 'label changes'}: {before} → {after}"
        label = f"label stays {before}" if witness.labels[0] == witness.labels[1] else changes
        chips.append(f'<span class="dc-chip{" dc-fooled" * witness.is_error}">{escape(label)}</span>')
    notes = [f"{listed(witness.immovable)} could not move at this radius."] * bool(witness.immovable) + [note]
    return (
        f'<div class="dc-message dc-good dc-verdict" role="status"><b>Covered: {escape(pair_name(witness))}</b> '
        f"{' '.join(chips)} <small>confirmed on the model</small>"
        f'<div class="dc-soft">{escape(" ".join(notes).strip())}</div></div>'
    )
