"""What the Coverage tab does with a finished suite, on request. Each gives what to show, or None if stopped."""

from collections.abc import Callable
from functools import partial
from typing import Any

from deepcover_lab.coverage.one_pair import cover
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.sweep.generating import generate
from deepcover_lab.subject import Subject
from deepcover_lab.views.suite import charts

TOP_K, TIMED_LPS = 10, 4


def against_top_k(subject: Subject, suite: Suite, stopped: Callable[[], bool]) -> Any:
    options: dict[str, Any] = suite.settings | {"top_k": TOP_K}
    top = generate(subject, suite.criterion, progress=False, cancelled=stopped, **options)
    return charts.top_k_figure(suite, top) if top.complete else None


def lp_sizes(subject: Subject, suite: Suite, stopped: Callable[[], bool]) -> Any:
    chosen = [
        suite.witnesses[n]
        for group in suite.grouped().values()
        for n in group[:: -(-len(group) // TIMED_LPS)]
    ]
    solve = partial(
        cover, subject, goal="closest", method="lp", radius=suite.options["radius"], cancelled=stopped
    )
    found = [solve(w.criterion, w.condition, w.decision, start=w.start) for w in chosen]
    return None if stopped() else charts.lp_sizes_figure(found)
