"""`generate`: new tests for many pairs."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.coverage.choosing import FEWER_PAIRS, Block, PairSelection
from deepcover_lab.coverage.garbage import collecting_only_new
from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.suite import Suite, load_suite
from deepcover_lab.coverage.sweep.board import Board
from deepcover_lab.coverage.sweep.checkpoint import checkpoint_at
from deepcover_lab.coverage.sweep.earlier import (
    check_same_call,
    checked_fill,
    is_same_call,
    take_fill,
    take_unfinished,
)
from deepcover_lab.coverage.sweep.proving import without_search
from deepcover_lab.coverage.sweep.run import Run
from deepcover_lab.coverage.sweep.workers import Job, run_units
from deepcover_lab.criteria.criteria import Criterion, as_criterion
from deepcover_lab.errors import InputError, check_count
from deepcover_lab.lp.glpk import Glpk
from deepcover_lab.progress_bar import ticking
from deepcover_lab.proofs.settling import Settler
from deepcover_lab.search.goals import GOALS
from deepcover_lab.search.lp.search import LpOptions
from deepcover_lab.search.outcomes import outcomes
from deepcover_lab.search.setup import RADIUS, choose_plan, make_task
from deepcover_lab.subject import Subject, check_subject

GOAL = "decisive"
MAX_PAIRS = 1_000_000
MAX_INPUT_BYTES = 4 * 2**30  # if every pair needed an input of its own
UNIT_NEURONS = 2_000_000  # the network's neurons times the pairs of one unit of work
MIN_UNIT, MAX_UNIT = 2, 1024


def generate(
    subject: Subject,
    criterion: Criterion | str = "SS",
    *,
    goal: str | None = None,
    radius: float | None = None,
    layers: Sequence[str] | None = None,
    features: Sequence[Any] | str | None = None,
    top_k: int | None = None,
    sample: int | None = None,
    starts: str = "nearest",
    seed: int = 0,
    method: str = "auto",
    effort: float = 1,
    fill: Suite | None = None,
    workers: int | None = None,
    executor: Any = None,
    path: str | Path | None = None,
    progress: bool | Callable[[Suite], None] = True,
    cancelled: Callable[[], bool] = bool,
) -> Suite:
    """Search for a witness for each chosen pair, and confirm each on the user's model; or prove that there is none.

    `effort` scales the work that a proof may take, and 0 tries none. A higher one retries the gaps of earlier work.
    `fill` is an earlier suite: its witnesses are kept, and its gaps are searched, as are the witnesses that miss
    a `goal` named here. With `path` the suite is saved as it grows, and the same call carries on from it. The
    goal is by default that of the file or of `fill`, or else "decisive"; the radius 0.1, or a larger one of `fill`.
    `progress` may be a function of the suite so far. An interrupt, or `cancelled()` turning true, returns what
    has been found.
    """
    check_subject(subject)
    criterion, selection = as_criterion(criterion), PairSelection(layers, features, top_k, sample, seed)
    _check_workers(workers, executor)
    blocks = _within_limits(subject, selection.blocks(subject, criterion))
    fill = None if fill is None else checked_fill(fill, subject, criterion)
    if radius is None:
        radius = max(RADIUS, fill.options.get("radius", 0)) if fill else RADIUS
    names = dict.fromkeys(name for block in blocks for name in block.layers)
    task = make_task(subject, criterion, names, radius, starts=starts, seed=seed)
    settler = Settler(subject, task.radius, effort, cancelled)

    with checkpoint_at(path) as checkpoint, collecting_only_new():
        saved = load_suite(checkpoint.path, subject) if checkpoint and checkpoint.path.exists() else None
        goals = (earlier.options.get("goal") for earlier in (saved, fill) if earlier)
        aim = next(filter(None, goals), GOAL) if goal is None else goal
        plan = choose_plan(subject, aim, [block.layers[1] for block in blocks], method, LpOptions(Glpk))
        options = selection.as_json(subject) | {"goal": aim, "radius": float(radius), "starts": starts}
        options |= {
            "method": method,
            "effort": settler.effort,
            "filled": fill.covered if fill else saved and saved.options.get("filled"),
        }
        sweep = _empty_suite(subject, criterion, options, blocks)

        board = Board(sweep, GOALS[aim])
        if fill:
            take_fill(board, fill, sweep, subject, goal)
        # Divided before the file counts, so that a resumed sweep has the units of an unbroken one.
        least = max(MIN_UNIT, subject.runner.model.lanes * plan.on_model)
        units = board.units(int(np.clip(UNIT_NEURONS // subject.network.neurons, least, MAX_UNIT)))
        if saved:
            check_same_call(saved, sweep)
            take_unfinished(board, saved, sweep, subject)

        run, is_repeat = Run(board, checkpoint, progress), bool(saved or (fill and is_same_call(fill, sweep)))
        with contextlib.suppress(KeyboardInterrupt), run:
            for unit, outcome in without_search(board, units, settler, task, plan, is_repeat):
                run.record(unit, [outcome])
            units = [unit for unit in map(board.due_in, units) if unit]
            waiting = deque(enumerate(unit.pairs for unit in units))
            work = run_units(
                Job(task, plan),
                waiting,
                subject.runner.model,
                workers,
                executor,
                ticking(run.bar, cancelled, 0),
            )
            with contextlib.closing(work):
                for number, found in work:
                    unit = units[number]
                    searched = outcomes(subject, task, unit.pairs, unit.named(), found)
                    if (settled := settler.after_search(task, plan, searched)) is not None:
                        run.record(unit, settled)
    return run.suite()


def _empty_suite(
    subject: Subject, criterion: Criterion, options: dict[str, Any], blocks: list[Block]
) -> Suite:
    ranges = subject.profile.ranges if criterion.needs_reference else {}
    metadata, totals = Metadata.of(subject), [*map(Total.of, blocks)]
    return Suite(
        "generate", criterion, options, metadata, totals, [], ranges=ranges, subject=subject, blocks=blocks
    )


def _check_workers(workers: int | None, executor: Any) -> None:
    if workers is not None:
        check_count("workers", workers)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(
            f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}."
        )


def _within_limits(subject: Subject, blocks: Iterator[Block]) -> list[Block]:
    chosen = list(blocks)
    total = sum(block.wiring.total for block in chosen)
    most = min(MAX_PAIRS, MAX_INPUT_BYTES // subject.samples.x[0].nbytes)
    if total > most:
        raise InputError(
            f"That is {total:,} pairs, and a sweep of this model takes at most {most:,}. ", *FEWER_PAIRS
        )
    return chosen
