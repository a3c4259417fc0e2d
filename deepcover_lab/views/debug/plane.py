"""The input plane of a model with two inputs."""

from collections.abc import Sequence
from html import escape

import numpy as np
from bokeh.colors import RGB
from bokeh.models import HoverTool, PlainText, Range1d
from bokeh.plotting import figure

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.debug.plane import MAX_BOUNDARIES, SIDE, Plane, whole_window
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Outcome, Uncoverable
from deepcover_lab.subject import Subject
from deepcover_lab.views import palette
from deepcover_lab.views.canvas import EDGES, fill, source
from deepcover_lab.views.debug.handles import FRAME, Handles
from deepcover_lab.views.names import feature_name, pair_name, pair_names
from deepcover_lab.views.style import heading_html, swatch
from deepcover_lab.views.tables import section, table_html

MAX_DOTS = 2000
CLASS_COLOURS = (palette.NEGATIVE, palette.POSITIVE, "#8F7FD8", "#B5A800", "#56B4E9", "#A6761D")
MAX_LISTED = 500
STUCK = "To change sign, {feature} must cross its zero line."
HOW_TO_READ = {
    "never positive": STUCK,
    "never negative": STUCK,
    "tied": "The two neurons share one zero line, so x1 and x2 cannot lie across it for one of them alone.",
    "not alone": "Whenever x1 and x2 cross the green line as asked, they also cross another of its layer.",
}
ANY_CLAIM = (
    "Wherever you drag x1 and x2 within that scope, they will not cover this pair under its criterion."
)
SCOPES = {
    "everywhere": "The proof is for the legal inputs: the shaded box.",
    "near the data": "The shaded area is made of a box around each input of the data. "
    "The proof is for two inputs in one such box.",
}


def class_colour(label: int) -> str:
    return palette.MUTED if label < 0 else CLASS_COLOURS[label % len(CLASS_COLOURS)]


class PlaneView:
    """`figure` is built once; each method changes one part of it."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        (left, bottom), (right, top) = whole_window(subject)
        self._ranges = Range1d(left, right), Range1d(bottom, top)
        self.figure = plot = figure(name="plane", x_range=self._ranges[0], y_range=self._ranges[1], tools="")
        plot.update(
            frame_width=FRAME,
            frame_height=FRAME,
            toolbar_location=None,
            min_border_right=40,
            min_border_top=14,
        )
        for axis, name in zip((plot.xaxis, plot.yaxis), subject.columns or ("x[0]", "x[1]")):
            axis.axis_label = PlainText(text=name)
        plot.axis.axis_label_text_font_style = "normal"
        plot.grid.visible = False
        self._regions = source("image", "x", "y", "dw", "dh", name="regions")
        self._lines = source("xs", "ys", "neuron", "dash", "colour", "width", name="boundaries")
        self._boxes = source("left", "bottom", "right", "top", "alpha", name="boxes")
        self._polygon = source("x", "y", name="polygon")
        self._scope = source("x", "y", name="scope")
        self._neurons: list[tuple[str, int]] = []

        plot.image_rgba("image", "x", "y", "dw", "dh", source=self._regions)
        plot.quad(**EDGES, source=self._boxes, color=palette.MUTED, fill_alpha="alpha", line_alpha=0.45)
        lines = plot.multi_line(
            "xs", "ys", source=self._lines, color="colour", line_width="width", line_dash="dash"
        )
        plot.add_tools(HoverTool(renderers=[lines], tooltips="@neuron is zero here", line_policy="interp"))
        colours = [class_colour(label) for label in subject.truth[:MAX_DOTS]]
        across, up = subject.samples.flat[:MAX_DOTS].T.astype(float)
        plot.scatter(across, up, size=4, color=colours, line_width=0, alpha=0.8)
        plot.patch("x", "y", source=self._polygon, color=palette.ALERT, fill_alpha=0.4, line_width=2)
        plot.line("x", "y", source=self._scope, color=palette.MUTED, line_width=2)
        self.handles = Handles(plot)

    def draw(self, plane: Plane) -> None:
        (left, bottom), (right, top) = plane.window
        for axis, start, end in zip(self._ranges, *plane.window):
            axis.update(start=start, end=end)
        across, up = np.ptp(plane.window, axis=0) / (SIDE - 1)  # each sample is a pixel's centre
        place = {"x": left - across / 2, "y": bottom - up / 2, "dw": across * SIDE, "dh": up * SIDE}
        self._regions.data = {"image": [_shaded(plane)], **{key: [value] for key, value in place.items()}}
        fill(self._scope, plane.outline.tolist())
        self._neurons = list(plane.boundaries)
        self._lines.data = {
            "xs": [line[:, 0].astype("f4") for line in plane.boundaries.values()],
            "ys": [line[:, 1].astype("f4") for line in plane.boundaries.values()],
            "neuron": [f"{layer}[{number}]" for layer, number in self._neurons],
            "dash": [
                "dashed" if layer == self._subject.head.layer else "solid" for layer, _ in self._neurons
            ],
            **self._strokes([]),
        }

    def mark(self, pairs: Sequence[Outcome]) -> None:
        strokes = self._strokes(pairs)
        if strokes["colour"] != self._lines.data["colour"]:
            self._lines.data.update(strokes)

    def outline(self, polygon: Array) -> None:
        fill(self._polygon, polygon.tolist())

    def tile(self, boxes: int, tested: Array) -> None:
        """Lay `boxes` by `boxes` over the plane, and fill those at `tested`. Zero removes them."""
        alpha = np.zeros((boxes, boxes))
        alpha[*tested.T] = 0.45
        places, size = np.indices(alpha.shape).reshape(2, -1).T, self._subject.domain.span / max(boxes, 1)
        low = self._subject.domain.low + places * size
        sides = dict(zip(("left", "bottom", "right", "top"), (*low.T, *(low + size).T)))
        self._boxes.data = {**sides, "alpha": alpha.ravel()}

    def _strokes(self, pairs: Sequence[Outcome]) -> dict[str, list]:
        features = [(pair.decision, palette.DECISION) for pair in pairs]
        features += [(pair.condition, palette.CONDITION) for pair in pairs if not pair.criterion.whole_layer]
        marked = {(feature.layer, n): colour for feature, colour in features for n in feature.neurons}
        return {
            "colour": [marked.get(neuron, f"{palette.MUTED}B0") for neuron in self._neurons],
            "width": [3 if neuron in marked else 1 for neuron in self._neurons],
        }


def key_html(subject: Subject) -> str:
    names = subject.class_names[: len(CLASS_COLOURS)]
    entries = [swatch(f"{class_colour(n)}88", f"labelled {name}") for n, name in enumerate(names)]
    entries += [swatch(palette.CONDITION, "condition", 3), swatch(palette.DECISION, "decision", 3)]
    entries += [swatch(palette.ALERT, "the LP's feasible polygon")]
    note = "A line is where one neuron's u is zero, dashed for an output; point at it for the name. "
    note += "Each shade is an activation region, in which no hidden neuron changes sign. Dots are the data."
    if subject.network.neurons > MAX_BOUNDARIES:
        note += f" Only the first {MAX_BOUNDARIES} neurons have a line."
    return section(f"{' '.join(entries)}<p class='dc-note'>{note}</p>")


def covered_html(suite: Suite) -> str:
    """What `compare` found."""
    listed = suite.witnesses[:MAX_LISTED]
    rows = [[*pair_names(w), "yes" if w.decisive else "no"] for w in listed]
    decisive = sum(found.decisive for found in suite.witnesses)
    count = f"<b style='font-size:22px'>{suite.covered:,} of {suite.total:,} pairs</b>"
    body = f"<p class='dc-note'>{suite.criterion.meaning}</p><p role='status'>{count}"
    if not rows:
        return section(
            f"{body}</p><p>These two cover none. Move one of them, and watch the lines it crosses.</p>"
        )
    more = f"<p class='dc-note'>and {suite.covered - len(rows):,} more</p>" * (suite.covered > len(rows))
    table = table_html([["condition", "decision", "decisive"], *rows])
    listing = f"<div style='max-height:330px;overflow-y:auto' tabindex='0'>{table}{more}</div>"
    return section(f"{body}, {decisive:,} decisive</p>{listing}")


def gap_html(gap: Uncoverable, plane: Plane) -> str:
    """The proof's reason, and how the picture shows it."""
    feature, reading = gap.proof.feature, HOW_TO_READ.get(gap.proof.claim, ANY_CLAIM)
    if reading is STUCK:
        has_line = (feature.layer, feature.neurons[0]) in plane.boundaries
        colour = "pink" if feature.layer == gap.decision.layer else "green"
        reading += (
            f" That line, in {colour}, lies outside the shade."
            if has_line
            else " It has none in this window."
        )
    lines = [
        escape(gap.reason),
        SCOPES[gap.scope] + " " + escape(reading.format(feature=feature_name(feature))),
    ]
    heading = heading_html("Why this pair cannot be covered", pair_name(gap))
    return section(f"<div role='status'>{heading}<p><b>{lines[0]}</b></p><p>{lines[1]}</p></div>")


def _shaded(plane: Plane) -> Array:
    """The hue is the model's label, and each activation region has its own depth."""
    labels, places = np.unique(plane.labels, return_inverse=True)
    colours = [RGB.from_hex_string(class_colour(label)) for label in labels]
    pixels = np.array([(c.r, c.g, c.b, 0) for c in colours], np.uint8)[places]
    pixels[..., 3] = (22 + plane.regions % 67) * plane.in_scope
    return pixels.view(np.uint32)[..., 0]
