"""Can any two inputs of one box meet some demands? Bounds first, then halving, then a MILP over two copies."""

import contextlib
from collections.abc import Mapping
from functools import partial

import numpy as np

from deepcover_lab.criteria.changes import Interval, SignChange
from deepcover_lab.criteria.proof import Scope
from deepcover_lab.network.arrays import Array
from deepcover_lab.proofs.bounds import Bounds
from deepcover_lab.proofs.boxes import Boxes
from deepcover_lab.proofs.budget import CALL, Budget, GaveUp
from deepcover_lab.proofs.demands import Question
from deepcover_lab.proofs.formulation import pair_milp
from deepcover_lab.proofs.setting import Counterexample, Evidence, Setting

MOST_VALUES = 2**23  # in the bounds of one set of boxes, or in the links between them


def rule_out(setting: Setting, question: Question, scope: Scope, budget: Budget) -> Evidence | Counterexample:
    budget.require(3 * setting.cone.cost(3 * (1 if scope == "everywhere" else len(setting.space.legal.x))))
    if scope == "everywhere" and _needs_milp(question) and not setting.can_split:
        budget.require(setting.milp_work(setting.cone.bends / 8))  # over all inputs, most bends are open
    starts = (
        np.array([-1])
        if scope == "everywhere"
        else setting.space.distinct(np.arange(len(setting.space.legal.x)))
    )
    _check_memory(setting, len(starts))
    boxes = setting.boxes(starts)
    bounds, u = _bounds(setting, question, boxes, budget)
    each = np.arange(len(boxes))
    rows = each[_may_hold(setting, question, u, each, each, budget)]
    if not len(rows):
        limit = question[0].limit(setting.cone, u[question[0].layer]) if len(question) == 1 else None
        return Evidence("linear bounds", limit, len(boxes))
    if setting.can_split:
        with contextlib.suppress(GaveUp), budget.share(0.7) as share:
            return _by_halving(setting, question, boxes[rows], len(boxes) - len(rows), share)
    build, parts = partial(pair_milp, question=question, stats=setting.stats), []
    for done, row in enumerate(rows, 1):
        before = budget.left
        if not isinstance(found := setting.solve(bounds, row, build, budget), Evidence):
            return Counterexample(found, boxes.start[[row, row]])
        parts.append(found)
        budget.require((before - budget.left) * (len(rows) - done) / 2)
    return max(parts, key=lambda part: part.cases)._replace(cases=sum(part.cases for part in parts))


def _needs_milp(question: Question) -> bool:
    """On a single box, bounds can rule out only a change of value, as stuck signs have been tried."""
    return len(question) > 1 or bool(question[0].rest) or isinstance(question[0].change, SignChange)


def _by_halving(
    setting: Setting, question: Question, boxes: Boxes, cases: int, budget: Budget
) -> Evidence | Counterexample:
    """Link i says that x1 may lie in box `first[i]` and x2 in box `second[i]`. A box with no link is dropped."""
    space, whole = setting.space, setting.space.everywhere()
    first = second = np.arange(len(boxes))
    while len(first):
        width = (boxes.high - boxes.low) / np.maximum(whole.high - whole.low, 1e-300)
        if not width.max() > 1e-9:
            raise GaveUp
        _check_memory(setting, 2 * len(boxes))
        count, boxes = len(boxes), space.halves(boxes, width.argmax(axis=1))
        first = np.concatenate([first, first, first + count, first + count])
        second = np.concatenate([second, second + count, second, second + count])
        is_real = boxes.is_real  # a single point has only one half
        boxes, first, second = _linked(boxes, first, second, is_real[first] & is_real[second])

        may_hold = _may_hold(
            setting, question, _bounds(setting, question, boxes, budget)[1], first, second, budget
        )
        count, (boxes, first, second) = len(boxes), _linked(boxes, first, second, may_hold)
        cases += count - len(boxes)
        if len(boxes):
            centres = space.rounded((boxes.low + boxes.high) / 2)
            u = setting.cone.network.run(centres, setting.cone.neurons)
            holds = _may_hold(
                setting, question, {name: (at, at) for name, at in u.items()}, first, second, budget
            )
            if holds.any():
                apart = np.abs(centres[first[holds]] - centres[second[holds]]).max(axis=1)
                two = np.array([first[holds], second[holds]])[:, apart.argmin()]
                return Counterexample(centres[two], boxes.start[two])
    return Evidence("splitting", None, cases)


def _check_memory(setting: Setting, boxes: int) -> None:
    if boxes * sum(setting.cone.sizes.values()) > MOST_VALUES:
        raise GaveUp


def _linked(boxes: Boxes, first: Array, second: Array, kept: Array) -> tuple[Boxes, Array, Array]:
    used = np.zeros(len(boxes), bool)
    used[first[kept]] = used[second[kept]] = True
    number = used.cumsum() - 1
    return boxes[used], number[first[kept]], number[second[kept]]


def _bounds(
    setting: Setting, question: Question, boxes: Boxes, budget: Budget
) -> tuple[Bounds, dict[str, Interval]]:
    """Also each layer's u as the model may compute it."""
    bounds, u = Bounds(setting.cone, boxes.ends, budget), {}
    for demand in question:
        (low, high), slack = bounds.u(demand.layer), setting.slack[demand.layer]
        wanted = (
            (low < 0) & (high > 0) & (demand is question[-1])
        )  # an earlier layer's signs are already tight
        wanted[:, setting.cone.places(demand.layer, demand.neurons)] = True
        bounds.tighten(setting.cone.network.layers[demand.layer].u, wanted)
        u[demand.layer] = low - slack, high + slack
    return bounds, u


def _may_hold(
    setting: Setting,
    question: Question,
    u: Mapping[str, Interval],
    first: Array,
    second: Array,
    budget: Budget,
) -> Array:
    values = len(first) * sum(40 * len(demand.neurons) + len(demand.rest) + 20 for demand in question)
    if values > 8 * MOST_VALUES:
        raise GaveUp
    budget.spend(2 * values + 50 * CALL)
    verdicts = [d.may_hold(setting.cone, u[d.layer], first, second, setting.stats[d.layer]) for d in question]
    return np.all(verdicts, axis=0)
