"""`generate`: new tests for many pairs."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.coverage.choosing import FEWER_PAIRS, Block, PairSelection
from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.suite import Suite, check_same_subject
from deepcover_lab.coverage.sweep.run import Results, Run, Unit
from deepcover_lab.coverage.sweep.workers import Job, run_units
from deepcover_lab.criteria.criteria import Criterion, as_criterion
from deepcover_lab.errors import InputError, check_count
from deepcover_lab.lp.glpk import Glpk
from deepcover_lab.search.lp.search import LpOptions
from deepcover_lab.search.outcomes import outcomes
from deepcover_lab.search.setup import RADIUS, choose_plan, make_task
from deepcover_lab.subject import Subject, check_subject

MAX_PAIRS = 1_000_000
MAX_INPUT_BYTES = 4 * 2**30  # if every pair needed an input of its own
UNIT_NEURONS = 500_000  # the network's neurons times the pairs of one unit of work
MIN_UNIT, MAX_UNIT = 2, 1024


def generate(
    subject: Subject,
    criterion: Criterion | str = "SS",
    *,
    goal: str = "closest",
    radius: float = RADIUS,
    layers: Sequence[str] | None = None,
    features: Sequence[Any] | str | None = None,
    top_k: int | None = None,
    sample: int | None = None,
    starts: str = "nearest",
    seed: int = 0,
    method: str = "auto",
    fill: Suite | None = None,
    workers: int | None = None,
    executor: Any = None,
    path: str | Path | None = None,
    progress: bool | Callable[[Suite], None] = True,
    cancelled: Callable[[], bool] = bool,
) -> Suite:
    """Search for a witness for each chosen pair, and confirm each on the Keras model.

    `fill` is an earlier suite: its witnesses are kept, and only its gaps are searched. With `path` the suite
    is saved as it grows, and the same call carries on from it. `progress` may be a function of the suite so
    far. An interrupt, or `cancelled()` turning true, returns what has been found.
    """
    check_subject(subject)
    criterion, selection = as_criterion(criterion), PairSelection(layers, features, top_k, sample, seed)
    _check_workers(workers, executor)
    blocks = _within_limits(subject, selection.blocks(subject, criterion))
    names = dict.fromkeys(name for block in blocks for name in block.layers)
    task = make_task(subject, criterion, names, radius, starts=starts, seed=seed)
    plan = choose_plan(subject, goal, [block.layers[1] for block in blocks], method, LpOptions(Glpk))

    options = selection.as_json(subject) | {
        "goal": goal,
        "radius": float(radius),
        "starts": starts,
        "method": method,
    }
    options["filled"] = None if fill is None else _checked_fill(fill, subject, criterion).covered
    ranges = subject.profile.ranges if criterion.needs_reference else {}
    empty = Suite(
        "generate",
        criterion,
        options,
        Metadata.of(subject),
        [*map(Total.of, blocks)],
        [],
        [],
        ranges,
        subject,
    )
    given: Results = {(w.condition, w.decision): w for w in fill.witnesses} if fill else {}
    kept, units = _divide(subject, blocks, given)
    run = Run(empty, kept, None if path is None else Path(path).expanduser(), progress)
    waiting = deque((number, unit.pairs) for number, unit in run.resume(units))

    work = run_units(Job(task, plan), waiting, subject.runner.model, workers, executor, cancelled)
    with contextlib.suppress(KeyboardInterrupt), run, contextlib.closing(work):
        for number, found in work:
            run.record(number, outcomes(subject, task, units[number].pairs, units[number].named(), found))
    return run.suite()


def _check_workers(workers: int | None, executor: Any) -> None:
    if workers is not None:
        check_count("workers", workers)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(
            f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}."
        )


def _checked_fill(fill: Any, subject: Subject, criterion: Criterion) -> Suite:
    if not isinstance(fill, Suite) or fill.criterion != criterion:
        raise InputError(f"fill must be a suite for {criterion}, such as one from measure, not {fill!r}.")
    check_same_subject(fill, subject, "The suite to fill")
    if criterion.needs_reference and not all(
        np.allclose(fill.ranges[n], ends) for n, ends in subject.profile.ranges.items()
    ):
        raise InputError(
            "The suite to fill took its boundaries from other reference data than the subject's own."
        )
    return fill


def _within_limits(subject: Subject, blocks: Iterator[Block]) -> list[Block]:
    chosen = list(blocks)
    total = sum(block.wiring.total for block in chosen)
    most = min(MAX_PAIRS, MAX_INPUT_BYTES // subject.x[0].nbytes)
    if total > most:
        raise InputError(
            f"That is {total:,} pairs, and a sweep of this model takes at most {most:,}. ", *FEWER_PAIRS
        )
    return chosen


def _divide(subject: Subject, blocks: list[Block], given: Results) -> tuple[list[Any], list[Unit]]:
    """The given witnesses that are for chosen pairs, and the other pairs in units, condition by condition."""
    size = int(np.clip(UNIT_NEURONS // subject.network.neurons, MIN_UNIT, MAX_UNIT))
    kept, units = [], []
    for block in blocks:
        conditions, decisions = block.wiring.pairs()
        order = np.lexsort((decisions, conditions))
        if given:
            results = [given.get(pair) for pair in block.named(conditions[order], decisions[order])]
            kept += [result for result in results if result]
            order = order[np.array([result is None for result in results], bool)]
        parts = np.array_split(order, -(-len(order) // size)) if len(order) else []
        units += [Unit(block, conditions[part], decisions[part]) for part in parts]
    return kept, units
