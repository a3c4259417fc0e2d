"""Names and numbers as text that is safe and short."""

import html
from collections.abc import Iterable
from itertools import groupby

MINUS = "\N{MINUS SIGN}"


def escape(text: object) -> str:
    """For HTML. A dollar sign gets an element of its own, where MathJax cannot pair it with another."""
    return html.escape(str(text)).replace("$", '<span class="tex2jax_ignore mathjax_ignore">$</span>')


def shorten(text: str, length: int) -> str:
    """The end stays, since names often differ only there."""
    return text if len(text) <= length else f"{text[: length - 4]}…{text[-3:]}"


def number(u: float) -> str:
    """Three digits, with the sign that the criteria give it."""
    return f"{'+' if u >= 0 else MINUS}{abs(u):{'.0f' if 999 < abs(u) < 1e6 else '.3g'}}"


def ranges(numbers: Iterable[int], dash: str = "–") -> str:
    """Such as 0, 2–4, 9."""
    in_runs = groupby(enumerate(sorted(numbers)), lambda each: each[1] - each[0])
    runs = ([number for _, number in run] for _, run in in_runs)
    return ", ".join(f"{run[0]}{dash}{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
