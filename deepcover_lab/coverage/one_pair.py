"""`cover`: a witness for one pair."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from deepcover_lab.coverage.blas import one_blas_thread
from deepcover_lab.coverage.garbage import collector_paused
from deepcover_lab.criteria.changes import Change
from deepcover_lab.criteria.criteria import Criterion, as_criterion
from deepcover_lab.criteria.features import Feature, as_feature
from deepcover_lab.errors import InputError
from deepcover_lab.lp.solvers import solver_named
from deepcover_lab.progress_bar import progress_bar, ticking
from deepcover_lab.proofs.settling import Settler
from deepcover_lab.results import NotFound, Obstacle, Outcome, Remedy, Status, Witness
from deepcover_lab.search.incumbents import Proposals
from deepcover_lab.search.lp.search import LpOptions
from deepcover_lab.search.outcomes import outcomes
from deepcover_lab.search.setup import RADIUS, choose_plan, make_task
from deepcover_lab.search.task import Pairs
from deepcover_lab.subject import Subject, check_subject


def cover(
    subject: Subject,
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
    effort: float = 1,
    on_found: Callable[[Witness], object] | None = None,
    progress: bool = True,
    cancelled: Callable[[], bool] = bool,
) -> Witness | NotFound:
    """Search for two inputs that cover one pair, and confirm them on the model; or prove that there are none.

    `start` is x1: an input, or its number in the data. `constraints` gets a Pyomo model and adds linear
    constraints on `model.x[i]`, the new input, flat and in the data's units; `model.x1[i]` is the start.
    `effort` scales the work that a proof may take, and 0 tries none. `on_found` gets each witness that turns up
    while the search goes on for a better one. The search ends early once `cancelled()` is true.
    """
    check_subject(subject)
    criterion = as_criterion(criterion)
    named = checked_pair(subject, criterion, condition, decision)
    pairs = Pairs.of(criterion, [named])
    task = make_task(subject, criterion, [pairs.source, pairs.target], radius, start=start)
    rows = None
    if constraints is not None:
        from deepcover_lab.lp.modelling import user_rows

        if method == "gradient" or not callable(constraints):
            raise InputError(
                "constraints must be a function of a Pyomo model, and needs method 'lp' or 'auto'."
            )
        method, task, rows = "lp", replace(task, may_move=False), partial(user_rows, constraints)
    lp = LpOptions(solver_named(solver), rows, keep=True)
    plan = choose_plan(subject, goal, [pairs.target], method, lp)

    def confirm_early(found: Proposals) -> None:
        if on_found and isinstance(result := outcomes(subject, task, pairs, [named], found)[0], Witness):
            on_found(result)

    threads = one_blas_thread() if subject.network.is_small else nullcontext()
    with threads, collector_paused(), progress_bar(progress, criterion.name, "steps") as bar:
        step = ticking(bar, cancelled, 1)
        settler = Settler(subject, task.radius, effort, step)
        # A named start may lie far from the data, where what holds near it says nothing.
        result: Outcome | None = settler.before_search(criterion, named) if start is None else None
        if result is None:
            engine = subject.runner.model if plan.on_model else subject.network
            found = plan.search(task, pairs, engine, step, confirm_early if on_found else None)
            searched = outcomes(subject, task, pairs, [named], found)
            [result] = settler.after_search(task, plan, searched) or searched
    if isinstance(result, Witness) or result.status is Status.UNCOVERABLE:
        return result
    if cancelled():
        return NotFound(criterion, *named, Obstacle.STOPPED, task.radius)
    on_zero = start is not None and task.starts.unclear(pairs.source, task.stats[pairs.source].noise).any()
    remedies = {
        Remedy.RADIUS: radius < 1 and result.obstacle is not Obstacle.NO_START,
        Remedy.FREE_START: start is not None,
        Remedy.CLEAR_START: on_zero,
        Remedy.RIGHT_START: start is not None
        and (subject.runner.predict(task.starts.x) != task.starts.truth).any(),
        Remedy.DISTANCE: bool(criterion.condition.distance or criterion.decision.distance),
        Remedy.OMEGA: criterion.condition.flips_sign and criterion.condition.omega < 1,
        Remedy.SMALLER_CHANGE: any(
            isinstance(c.change, Change) for c in (criterion.condition, criterion.decision)
        ),
        Remedy.FEWER_NEURONS: pairs.conditions.size + pairs.decisions.size > 2,
        Remedy.CONSTRAINTS: constraints is not None,
        Remedy.METHOD: method != "auto" and constraints is None,
        Remedy.MORE_DATA: start is None,
        Remedy.EFFORT: start is None
        and constraints is None
        and settler.can_prove(pairs.source, pairs.target),
    }
    if result.obstacle is Obstacle.IMMOVABLE:
        remedies = {Remedy.RADIUS: radius < 1}
    return replace(result, remedies=tuple(remedy for remedy, fits in remedies.items() if fits))


def checked_pair(
    subject: Subject, criterion: Criterion, condition: Any, decision: Any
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
