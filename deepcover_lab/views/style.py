"""The look that the lab and a result's picture share. The classes are in style.css."""

from pathlib import Path

from deepcover_lab.views import palette
from deepcover_lab.views.canvas import escape

_COLOURS = ("POSITIVE", "NEGATIVE", "CONDITION", "DECISION", "ALERT", "MUTED")


def style_html() -> str:
    colours = "".join(f"--dc-{name.lower()}: {getattr(palette, name)};" for name in _COLOURS)
    rules = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return f"<style>.dc-lab {{{colours}}}\n{rules}</style>"


def heading_html(title: str, note: str = "") -> str:
    return f'<h4 class="dc-heading">{escape(title)} <small>{escape(note)}</small></h4>'
