"""The report's map and plots. They need no script, which JupyterLab's viewer and many mail programs forbid."""

from html import escape

import numpy as np
from PIL import Image, ImageColor

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.summary import percent
from deepcover_lab.views import palette
from deepcover_lab.views.suite.cells import COLOURS, Cells
from deepcover_lab.views.suite.charts import distance_curve, shares_of
from deepcover_lab.views.tables import layers_name
from deepcover_lab.views.thumbnails import png_html

MAP_SIDE, LARGEST_CELL = 720, 48  # pixels; enlarged here, since a printer would blur the cells
RGBA = np.array([ImageColor.getcolor(colour, "RGBA") for colour in COLOURS.values()], np.uint8)
RULE = (138, 143, 152, 64)
WIDTH, HEIGHT = 300, 150


def map_html(cells: Cells) -> str:
    down, across = cells.codes.shape
    side = int(np.clip(MAP_SIDE // max(down, across), 1, LARGEST_CELL))
    pixels = RGBA[cells.codes.repeat(side, axis=0).repeat(side, axis=1)]
    if side > 5:
        pixels[::side] = pixels[:, ::side] = pixels[-1] = pixels[:, -1] = RULE
    axes = f"conditions 0 to {across - 1} across, decisions 0 to {down - 1} down"
    name = escape(layers_name(*cells.total[:2]))
    return _figure(name, png_html(Image.fromarray(pixels), name), axes if cells.is_grid else cells.caption)


def layers_html(suite: Suite) -> str:
    rows = []
    for layers, figures in suite.by_layer().fillna(0).iterrows():
        rows.append(f"<b>{escape(layers_name(*layers))}</b>")
        for key, (name, colour) in shares_of(suite).items():
            bar = f"<rect width='{figures[key]:.2%}' height='100%' fill='{colour}'/>"
            rows.append(f"<span>{name}</span><svg>{bar}</svg><span>{percent(figures[key])}</span>")
    return _figure("By layer", f"<div class='bars'>{''.join(rows)}</div>", "")


def distances_html(suite: Suite) -> str:
    """Nothing if no witness is adversarial."""
    distances, shares = distance_curve(suite)
    if not len(distances):
        return ""
    end, top = max(suite.options.get("radius", 0), distances[-1]), shares[-1]
    steps = "".join(f"H{WIDTH * x / end:.1f}V{HEIGHT * (1 - y / top):.1f}" for x, y in zip(distances, shares))
    ticks = "".join(
        f"<text x='{WIDTH * part}' y='{HEIGHT + 15}' text-anchor='middle'>{end * part:.3g}</text>"
        f"<text x='-6' y='{HEIGHT * (1 - part) + 4}' text-anchor='end'>{top * part:.1%}</text>"
        for part in (0, 0.5, 1)
    )
    drawing = (
        f"<svg viewBox='-50 -10 {WIDTH + 70} {HEIGHT + 30}' font-size='10' fill='currentColor' role='img' "
        f"aria-label='{top:.1%} within a distance of {end:.3g}'>{ticks}"
        f"<path d='M0 0V{HEIGHT}H{WIDTH}' fill='none' stroke='{palette.MUTED}'/>"
        f"<path d='M0 {HEIGHT}{steps}H{WIDTH}' fill='none' stroke='{palette.ALERT}' stroke-width='2'/></svg>"
    )
    return _figure(
        "Adversarial, by distance", drawing, "the share of generated witnesses, within each distance"
    )


def _figure(title: str, drawing: str, caption: str) -> str:
    return f"<figure><h3>{title}</h3>{drawing}<figcaption>{caption}</figcaption></figure>"
