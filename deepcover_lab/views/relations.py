"""The subsumption diagram: full coverage at an arrow's tail gives full coverage at its head."""

from deepcover_lab.views import palette

HALF_HEIGHT = 15
BOXES = {  # the centre's x and y, and half the width
    "safety coverage": (340, 20, 80),
    "SS": (60, 105, 32),
    "SV": (230, 105, 32),
    "VS": (400, 105, 32),
    "VV": (570, 105, 32),
    "DS": (400, 185, 32),
    "DV": (570, 185, 32),
    "neuron coverage": (230, 275, 80),
    "boundary coverage": (570, 275, 80),
}
ARROWS = {
    **{("safety coverage", name): "" for name in ("SS", "SV", "VS", "VV")},
    ("SS", "neuron coverage"): "of both layers",
    ("SV", "neuron coverage"): "of the conditions",
    ("VS", "DS"): "with no bound h",
    ("VV", "DV"): "same g, no bound h",
    ("DS", "neuron coverage"): "of the decisions",
    ("DV", "boundary coverage"): "if g is Boundary",
}


def relations_html() -> str:
    spoken = "; ".join(f"{tail} implies {head} {note}".strip() for (tail, head), note in ARROWS.items())
    return (
        f'<svg viewBox="0 0 700 295" role="img" aria-label="{spoken}" fill="currentColor" font-size="14" '
        'style="width: 700px; max-width: 100%">'
        '<marker id="dc-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto">'
        f'<path d="M0 0L8 4L0 8z" fill="{palette.MUTED}"/></marker>'
        f"{''.join(_arrow(*ends, note) for ends, note in ARROWS.items())}{''.join(map(_box, BOXES))}</svg>"
    )


def _box(name: str) -> str:
    x, y, half = BOXES[name]
    colour = palette.CONDITION if name.isupper() else palette.MUTED
    return (
        f'<rect x="{x - half}" y="{y - HALF_HEIGHT}" width="{2 * half}" height="{2 * HALF_HEIGHT}" rx="8" '
        f'fill="{colour}" fill-opacity="0.18" stroke="{colour}"/>'
        f'<text x="{x}" y="{y + 5}" text-anchor="middle">{name}</text>'
    )


def _arrow(tail: str, head: str, note: str) -> str:
    (x1, y1, _), (x2, y2, _) = BOXES[tail], BOXES[head]
    if head == "neuron coverage":
        x2 += (x1 - x2) // 4  # three arrows meet here
    dashes = "5 4" if tail == "safety coverage" else "none"
    return (
        f'<path d="M{x1} {y1 + HALF_HEIGHT}L{x2} {y2 - HALF_HEIGHT}" stroke="{palette.MUTED}" stroke-width="1.4" '
        f'stroke-dasharray="{dashes}" marker-end="url(#dc-arrow)"/>'
        f'<text x="{(x1 + x2) / 2 + 10}" y="{(y1 + y2) / 2 + 8 * (x2 < x1) + 4}" font-size="12">{note}</text>'
    )
