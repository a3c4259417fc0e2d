"""From a subject and the user's options to a task, and a plan for it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.errors import InputError, Option, check_choice, check_count, check_number
from deepcover_lab.inputs.profile import Starts
from deepcover_lab.search.goals import GOALS
from deepcover_lab.search.lp.search import LpOptions
from deepcover_lab.search.plan import Plan
from deepcover_lab.search.task import Task
from deepcover_lab.subject import Subject

METHODS = ("auto", "lp", "gradient")
STARTS = ("nearest", "random")
RADIUS = 0.1


def make_task(
    subject: Subject,
    criterion: Criterion,
    layers: Iterable[str],
    radius: float,
    *,
    starts: str = "nearest",
    seed: int = 0,
    start: Any = None,
) -> Task:
    check_choice("way to choose starts", starts, STARTS)
    check_number("radius", radius, above=0, at_most=1)
    check_count("seed", seed, at_least=0)
    ranges = subject.profile.ranges if criterion.needs_reference else None
    stats = subject.profile.statistics([*layers, subject.head.layer], ranges)
    pool = subject.profile.starts if start is None else _named_start(subject, start)
    pool = replace(pool, u={name: pool.u[name] for name in stats})
    parts = (subject.network, subject.domain, subject.runner.scaling, replace(subject.head, top_output=None))
    is_random = starts == "random"
    margin, may_move = subject.profile.rounding_margin, start is None and not is_random
    return Task(criterion, float(radius), *parts, stats, pool, seed if is_random else None, may_move, margin)


def choose_plan(subject: Subject, goal: str, targets: Iterable[str], method: str, lp: LpOptions) -> Plan:
    """By default a modest piecewise-linear model gets both searches in NumPy, and any other its own gradients."""
    check_choice("goal", goal, GOALS)
    check_choice("method", method, METHODS)
    if (aim := GOALS[goal]).needs_labels and not subject.head.classes:
        raise InputError(
            Option("goal", goal), " is about a label, and a regressor has none. Choose another goal."
        )
    on_model = Plan(aim, on_model=True, has_labels=True, descends=True, lp=None)
    if method == "gradient":
        return on_model
    if method == "auto" and not subject.network.is_modest:
        return replace(on_model, lp=lp)  # for its patches
    obstacle = next(filter(None, map(subject.profile.lp_obstacle, targets)), None)
    if obstacle and method == "lp":
        raise InputError(
            f"The LP cannot reach this decision: {obstacle}. Use ", Option("method", "auto"), "."
        )
    has_labels = not (obstacle or subject.profile.lp_obstacle(subject.head.layer))
    lacks_labels = aim.needs_labels and not has_labels
    if method == "auto" and (obstacle or lacks_labels):
        return on_model
    if lacks_labels:
        found = f"The LP cannot reach the label: {subject.profile.lp_obstacle(subject.head.layer)}."
        raise InputError(f"{found} Use ", Option("method", "auto"), ", or another goal.")
    return Plan(aim, False, has_labels, method == "auto", lp)


def _named_start(subject: Subject, start: Any) -> Starts:
    x, index = subject.samples.one(start).reshape(1, -1), subject.samples.index_of(start)
    if x.dtype != subject.samples.flat.dtype or not subject.domain.contains(x)[0]:
        found = "The starting input is outside the data's type or range, or has a flag or category that cannot be."
        raise InputError(f"{found} Check its units, ", Option("value_range"), " and ", Option("valid"), ".")
    truth = subject.truth[[index]] if index >= 0 else subject.runner.predict(x)
    return Starts(x, subject.values(x), np.array([index]), truth)
