"""`cover`: a witness for one pair."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from deepcover_lab.criteria.criteria import Criterion, as_criterion
from deepcover_lab.criteria.features import Feature, as_feature
from deepcover_lab.errors import InputError
from deepcover_lab.lp.modelling import collector_paused, solver_named, user_rows
from deepcover_lab.search.lp_search import LpOptions
from deepcover_lab.search.plan import choose_plan
from deepcover_lab.search.replay import confirm
from deepcover_lab.search.results import NotFound, Witness
from deepcover_lab.search.task import RADIUS, Pairs, check_subject, make_task

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject


def cover(
    subject: "Subject",
    criterion: Criterion | str,
    condition: Any,
    decision: Any,
    *,
    goal: str = "decisive",
    radius: float = RADIUS,
    start: Any = None,
    method: str = "auto",
    solver: str = "glpk",
    constraints: Callable[[Any], Any] | None = None,
    cancelled: Callable[[], bool] = bool,
) -> Witness | NotFound:
    """Search for two inputs that cover one pair, and confirm them on the Keras model.

    `start` is x1: an input, or its number in the data. `constraints` gets a Pyomo model and adds linear
    constraints on `model.x[i]`, the new input, flat and in the data's units; `model.x1[i]` is the start.
    The search ends early once `cancelled()` is true.
    """
    check_subject(subject)
    criterion = as_criterion(criterion)
    named = checked_pair(subject, criterion, condition, decision)
    pairs = pair_tables(criterion, *named)
    task = make_task(subject, criterion, [pairs.source, pairs.target], goal=goal, radius=radius, start=start)
    if constraints is not None:
        if method == "gradient" or not callable(constraints):
            raise InputError(
                "constraints must be a function of a Pyomo model, and needs method 'lp' or 'auto'."
            )
        method = "lp"
    rows = None if constraints is None else partial(user_rows, constraints)
    lp = LpOptions(solver_named(solver), rows, keep=True)
    plan = choose_plan(subject, task, [pairs.target], method, lp)
    with collector_paused():
        found = plan.search(task, pairs, subject.runner if plan.on_keras else subject.network, cancelled)
    [result] = confirm(subject, task, pairs, [named], found)
    if isinstance(result, Witness):
        return result
    on_zero = start is not None and task.starts.unclear(pairs.source, task.seen[pairs.source].noise).any()
    options = {
        "a larger radius": radius < 1,
        "leaving the starting input free": start is not None,
        "a start with no u at zero, where rounding decides the sign": on_zero,
        "omega above 0": criterion.condition.flips_sign and not criterion.condition.omega,
        "a smaller change of value": not criterion.decision.flips_sign or criterion.name == "VS",
        "fewer neurons": pairs.conditions.size + pairs.decisions.size > 2,
        "looser constraints": constraints is not None,
        "method='auto'": method != "auto" and constraints is None,
    }
    return replace(
        result, advice=f"Try {', '.join([*(o for o, fits in options.items() if fits), 'or more data'])}."
    )


def checked_pair(
    subject: "Subject", criterion: Criterion, condition: Any, decision: Any
) -> tuple[Feature, Feature]:
    if isinstance(decision, str) or (isinstance(condition, str) and not criterion.whole_layer):
        role, name = ("decision", decision) if isinstance(decision, str) else ("condition", condition)
        subject.layer(name)
        raise InputError(
            f"{criterion.name} needs the {role}'s neurons as well as its layer, such as ({name!r}, 0)."
        )
    first, second = (as_feature(given, subject.network.layers) for given in (condition, decision))
    if criterion.whole_layer and len(first.neurons) < subject.layer(first.layer).size:
        raise InputError(f"In {criterion.name} the condition is a whole layer: pass just {first.layer!r}.")
    feeding = subject.wiring(first.layer, second.layer).conditions_of(np.array(second.neurons))
    if not np.isin(first.neurons, feeding).any():
        nearest = f" Its conditions include {feeding[:5].tolist()}." if len(feeding) else ""
        raise InputError(
            f"{first} is outside the receptive field of {second}, so the two are not a pair.{nearest}"
        )
    return first, second


def pair_tables(criterion: Criterion, condition: Feature, decision: Feature) -> Pairs:
    conditions = np.array([() if criterion.whole_layer else condition.neurons], int)
    return Pairs(condition.layer, decision.layer, conditions, np.array([decision.neurons]))
