"""The look that the lab and a result's picture share. The classes are in style.css."""

from pathlib import Path

from deepcover_lab.views import palette
from deepcover_lab.views.text import escape

_COLOURS = ("POSITIVE", "NEGATIVE", "CONDITION", "DECISION", "ALERT", "MUTED", "UNCOVERABLE")


def style_html() -> str:
    colours = "".join(f"--dc-{name.lower()}: {getattr(palette, name)};" for name in _COLOURS)
    rules = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return f"<style>.dc-lab {{{colours}}}\n{rules}</style>"


def heading_html(title: str, note: str = "") -> str:
    return f'<h4 class="dc-heading">{escape(title)} <small>{escape(note)}</small></h4>'


def swatch(colour: str, text: str, height: int = 11) -> str:
    """An entry of a legend."""
    look = f"display:inline-block;width:11px;height:{height}px;border-radius:2px;outline:1px solid #8884"
    box = f"<i style='{look};background:{colour}'></i>"
    return f"<span style='margin-right:12px;white-space:nowrap'>{box} {escape(text)}</span>"
