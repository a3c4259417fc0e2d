"""`measure` and `compare`: the pairs that given inputs already cover, exactly."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from deepcover_lab.coverage.choosing import FEWER_PAIRS, Block, PairSelection
from deepcover_lab.coverage.measure.matching import Cells, Matcher, clauses_met
from deepcover_lab.coverage.measure.patterns import Patterns, links_for, packed
from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.progress import Stages, Stopped, in_stages
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.criteria import Criterion, as_criterion
from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.inputs.profile import Ranges, value_ranges
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Witness
from deepcover_lab.search.confirm import Claims, confirm
from deepcover_lab.subject import Subject, check_subject

MAX_OPEN_PAIRS = 50_000_000  # between two layers, once some two inputs are alike enough to compare
KEPT_NEURONS = 512  # a layer up to this size keeps its values from the first pass


def measure(
    subject: Subject,
    criterion: Criterion | str = "SS",
    *,
    layers: Sequence[str] | None = None,
    features: Sequence[Any] | str | None = None,
    top_k: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    reference: Any = None,
    progress: bool | Callable[[float], object] = True,
    cancelled: Callable[[], bool] = bool,
) -> Suite:
    """The pairs that any two of the subject's inputs cover, near or not.

    `reference`, usually the training set, gives the ranges for `Boundary` and for `Suite.neighbours`.
    `progress` may be a function of the share that is done. Once `cancelled()` is true it returns the witnesses
    that it has confirmed, in a suite that is not `complete`.
    """
    check_subject(subject)
    criterion, selection = as_criterion(criterion), PairSelection(layers, features, top_k, sample, seed)
    if criterion.needs_reference and reference is None:
        raise InputError(
            "Boundary needs the range that each neuron takes: pass ",
            Option("reference"),
            ", usually the training set.",
        )
    blocks, index = list(selection.blocks(subject, criterion)), np.arange(len(subject.samples.x))
    ranges: Ranges = {}
    witnesses: list[Witness] = []
    stages, is_stopped = (reference is not None) + 1 + 2 * len(blocks), True
    with contextlib.suppress(Stopped), in_stages(criterion.name, stages, progress, cancelled) as work:
        if reference is not None:
            ranges = _ranges(subject, reference, work.reach)
            work.next_stage()
        stats = _exactly(subject, ranges)
        signs, kept = _first_pass(subject, blocks, work)
        for block in blocks:
            work.next_stage()
            patterns = Patterns.of(signs[block.layers[0]])
            found = _matches(subject, criterion, block, stats, patterns, kept, work)
            work.next_stage()
            confirmed: list[tuple[int, Witness]] = []
            for entry in _confirmed(subject, criterion, block, stats, found, subject.samples.flat, index):
                work.reach(len(confirmed) / len(found))
                confirmed.append(entry)
            witnesses += [witness for _, witness in sorted(confirmed)]
        is_stopped = False
    suite = _suite("measure", subject, criterion, selection, blocks, witnesses, ranges)
    suite.options |= {"stopped": True} if is_stopped else {}
    return suite


def compare(
    subject: Subject,
    criterion: Criterion | str,
    x1: Any,
    x2: Any,
    *,
    layers: Sequence[str] | None = None,
    features: Sequence[Any] | str | None = None,
    reference: Any = None,
) -> Suite:
    """All pairs that these two inputs cover. Each is an array, or a number in the subject's data."""
    check_subject(subject)
    criterion, selection = as_criterion(criterion), PairSelection(layers, features)
    inputs = [flatten(subject.samples.one(given)) for given in (x1, x2)]
    x, index = np.stack(inputs), np.array([subject.samples.index_of(given) for given in (x1, x2)])
    is_own_reference = criterion.needs_reference and reference is None
    ranges = subject.profile.ranges if is_own_reference else _ranges(subject, reference)
    stats, u = _exactly(subject, ranges), subject.values(x)
    blocks, witnesses = list(selection.blocks(subject, criterion)), []
    for block in blocks:
        tables = [block.conditions.table, block.decisions.table]
        known = [stats[name].take(table) for name, table in zip(block.layers, tables)]
        u1, u2 = ([u[name][row : row + 1] for name in block.layers] for row in (0, 1))
        met = clauses_met(criterion, [*map(subject.layer, block.layers)], tables, known, u1, u2)
        conditions, decisions = block.wiring.among(*map(np.flatnonzero, met))
        found = np.column_stack([conditions, decisions, np.zeros_like(conditions), np.ones_like(conditions)])
        confirmed = _confirmed(subject, criterion, block, stats, found, x, index)
        witnesses += [witness for _, witness in sorted(confirmed)]
    return _suite("compare", subject, criterion, selection, blocks, witnesses, ranges)


def _suite(
    kind: str,
    subject: Subject,
    criterion: Criterion,
    selection: PairSelection,
    blocks: list[Block],
    witnesses: list[Witness],
    ranges: Ranges,
) -> Suite:
    about = selection.as_json(subject), Metadata.of(subject), [*map(Total.of, blocks)]
    return Suite(kind, criterion, *about, witnesses, ranges=dict(ranges), subject=subject, blocks=blocks)


def _ranges(subject: Subject, reference: Any, reach: Callable[[float], object] = bool) -> Ranges:
    return {} if reference is None else value_ranges(subject.runner, subject.samples.read(reference), reach)


def _exactly(subject: Subject, ranges: Ranges) -> dict[str, Statistics]:
    """Given inputs are judged as they are, with no allowance for noise."""
    zeros = {name: np.broadcast_to(np.float32(0), subject.layer(name).size) for name in subject.layers}
    return {name: Statistics(*ranges.get(name, (zero, zero)), zero, zero) for name, zero in zeros.items()}


def _first_pass(
    subject: Subject, blocks: list[Block], work: Stages
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The packed signs of the conditions' layers, and the values of the small layers."""
    count, dtype = len(subject.samples.x), subject.runner.model.dtype
    sizes = {name: subject.layer(name).size for block in blocks for name in block.layers}
    signs = {b.layers[0]: np.empty((count, -(-b.conditions.size // 64)), np.uint64) for b in blocks}
    kept = {name: np.empty((count, size), dtype) for name, size in sizes.items() if size <= KEPT_NEURONS}
    for rows, values in subject.runner.batches(subject.samples.x, signs | kept):
        work.reach(rows.start / count)
        for name in signs:
            signs[name][rows] = packed(values[name] >= 0)
        for name in kept:
            kept[name][rows] = values[name]
    return signs, kept


def _matches(
    subject: Subject,
    criterion: Criterion,
    block: Block,
    stats: Mapping[str, Statistics],
    patterns: Patterns,
    kept: dict[str, Array],
    work: Stages,
) -> Array:
    """Rows of (condition, decision, first input, second input)."""
    layer, table = subject.layer(block.layers[0]), block.conditions.table
    cells, matcher = Cells.of(patterns.group), None
    u = {name: kept[name] if name in kept else LazyValues(subject, name) for name in block.layers}
    allowance = criterion.condition.allowance(layer, feature_sizes(table))
    for share, links in links_for(patterns, table, allowance):
        work.reach(share)
        if not len(links):
            continue
        if block.wiring.total > MAX_OPEN_PAIRS:
            raise InputError(
                f"{block.layers[0]!r} and {block.layers[1]!r} have {block.wiring.total:,} pairs, and measure takes at "
                f"most {MAX_OPEN_PAIRS:,} between two layers. ",
                *FEWER_PAIRS,
            )
        linked, links = cells.only(links)
        matcher = matcher or Matcher(block, criterion, subject.network.layers, stats, u, work.reach)
        matcher.follow(linked, links)
        if matcher.is_done:
            break
    return np.concatenate(matcher.found) if matcher else np.zeros((0, 4), int)


class LazyValues:
    """A large layer's u, run for an input only once it is compared. Indexed by inputs, like an array."""

    def __init__(self, subject: Subject, layer: str) -> None:
        self._subject, self._layer = subject, layer
        self._places, self._count = np.full(len(subject.samples.x), -1), 0
        self._values = np.empty((0, subject.layer(layer).size), subject.runner.model.dtype)

    def __getitem__(self, inputs: Array) -> Array:
        new = np.unique(inputs[self._places[inputs] < 0])
        if len(new):
            end = self._count + len(new)
            if end > len(self._values):
                self._values.resize((min(2 * end, len(self._places)), self._values.shape[1]), refcheck=False)
            values = self._subject.values(self._subject.samples.x[new], [self._layer])
            self._values[self._count : end] = values[self._layer]
            self._places[new], self._count = np.arange(self._count, end), end
        return self._values[self._places[inputs]]


def _confirmed(
    subject: Subject,
    criterion: Criterion,
    block: Block,
    stats: Mapping[str, Statistics],
    found: Array,
    x: Array,
    index: Array,
) -> Iterator[tuple[int, Witness]]:
    """`found` numbers rows of `x`, and `index` gives those rows' places in the subject's data."""
    if not len(found):
        return
    found = found[np.lexsort((found[:, 1], found[:, 0]))]
    proposals, chosen = np.unique(found[:, [0, 2, 3]], axis=0, return_inverse=True)
    truth = np.where(index >= 0, subject.truth[index], -1)[proposals[:, 1:]]
    claims = Claims(
        pairs=block.pairs(found[:, 0], found[:, 1]),
        features=block.named(found[:, 0], found[:, 1]),
        chosen=chosen.ravel(),
        x1=x,
        first=proposals[:, 1],
        x2=x[proposals[:, 2]],
        index=index,
        truth=truth,
        methods=["given"] * len(proposals),
    )
    yield from confirm(subject, criterion, stats, claims, caution=0)
