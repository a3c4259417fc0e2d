"""`measure` and `compare`: the pairs that given inputs already cover, exactly."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deepcover_lab.coverage.choosing import Block, Choice
from deepcover_lab.coverage.matching import Cells, Matcher, clauses_met
from deepcover_lab.coverage.patterns import Patterns, links_for, packed
from deepcover_lab.coverage.suite import About, Suite, Total
from deepcover_lab.criteria.changes import Array, Seen
from deepcover_lab.criteria.criteria import Criterion, as_criterion
from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.errors import InputError
from deepcover_lab.search.replay import Claims, replay
from deepcover_lab.search.results import Witness
from deepcover_lab.search.task import check_subject
from deepcover_lab.subject.data_files import read_data
from deepcover_lab.subject.profile import value_ranges

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

MAX_OPEN_PAIRS = 50_000_000  # between two layers, once some two inputs are alike enough to compare
KEPT_NEURONS = 512  # a layer up to this size keeps its values from the first pass

Ranges = Mapping[str, tuple[Array, Array]]


def measure(
    subject: "Subject",
    criterion: Criterion | str = "SS",
    *,
    layers: Sequence[str] | None = None,
    features: Sequence[Any] | str | None = None,
    top_k: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    reference: Any = None,
) -> Suite:
    """The pairs that any two of the subject's inputs cover, near or not.

    `reference`, usually the training set, gives the ranges for `Boundary` and for `Suite.neighbours`.
    """
    check_subject(subject)
    criterion, choice = as_criterion(criterion), Choice(layers, features, top_k, sample, seed)
    if criterion.needs_reference and reference is None:
        raise InputError(
            "Boundary needs the range that each neuron takes: pass reference=, usually the training set."
        )
    blocks, ranges = list(choice.blocks(subject, criterion)), _ranges(subject, reference)
    seen = _exactly(subject, ranges)
    signs, kept = _first_pass(subject, blocks)
    index = np.arange(len(subject.x))
    witnesses = []
    for block in blocks:
        found = _matches(subject, criterion, block, seen, Patterns.of(signs[block.layers[0]]), kept)
        witnesses += _confirmed(subject, criterion, block, seen, found, subject.flat, index)
    return _suite("measure", subject, criterion, choice, [*map(Total.of, blocks)], witnesses, ranges)


def compare(
    subject: "Subject",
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
    criterion, choice = as_criterion(criterion), Choice(layers, features)
    inputs = [subject.one_input(given).ravel() for given in (x1, x2)]
    x, index = np.stack(inputs), np.array([subject.index_of(given) for given in (x1, x2)])
    ranges = (
        subject.ranges if criterion.needs_reference and reference is None else _ranges(subject, reference)
    )
    seen, u = _exactly(subject, ranges), subject.values(x)
    totals, witnesses = [], []
    for block in choice.blocks(subject, criterion):
        tables = [block.conditions.table, block.decisions.table]
        known = [seen[name].take(table) for name, table in zip(block.layers, tables)]
        u1, u2 = ([u[name][row : row + 1] for name in block.layers] for row in (0, 1))
        met = clauses_met(criterion, subject.layer(block.layers[0]), tables, known, u1, u2)
        conditions, decisions = block.wiring.among(*map(np.flatnonzero, met))
        found = np.column_stack([conditions, decisions, np.zeros_like(conditions), np.ones_like(conditions)])
        witnesses += _confirmed(subject, criterion, block, seen, found, x, index)
        totals.append(Total.of(block))
    return _suite("compare", subject, criterion, choice, totals, witnesses, ranges)


def _suite(
    kind: str,
    subject: "Subject",
    criterion: Criterion,
    choice: Choice,
    totals: list[Total],
    witnesses: list[Witness],
    ranges: Ranges,
) -> Suite:
    options, about = choice.as_json(subject), About.of(subject)
    return Suite(kind, criterion, options, about, totals, witnesses, ranges=dict(ranges), subject=subject)


def _ranges(subject: "Subject", reference: Any) -> Ranges:
    if reference is None:
        return {}
    x = read_data(reference, input_shape=subject.input_shape, columns=subject.columns).x
    return value_ranges(subject, subject.like_inputs(x))


def _exactly(subject: "Subject", ranges: Ranges) -> dict[str, Seen]:
    """Given inputs are judged as they are, with no allowance for noise."""
    zeros = {
        name: np.broadcast_to(np.float32(0), layer.size) for name, layer in subject.network.layers.items()
    }
    return {name: Seen(*ranges.get(name, (zero, zero)), zero, zero) for name, zero in zeros.items()}


def _first_pass(subject: "Subject", blocks: list[Block]) -> tuple[dict[str, Array], dict[str, Array]]:
    """The packed signs of the conditions' layers, and the values of the small layers."""
    count = len(subject.x)
    sizes = {name: subject.layer(name).size for block in blocks for name in block.layers}
    signs = {
        block.layers[0]: np.empty((count, -(-block.conditions.size // 64)), np.uint64) for block in blocks
    }
    kept = {
        name: np.empty((count, size), subject.runner.dtype)
        for name, size in sizes.items()
        if size <= KEPT_NEURONS
    }
    for rows, values in subject.batches(subject.x, signs | kept):
        for name in signs:
            signs[name][rows] = packed(values[name] >= 0)
        for name in kept:
            kept[name][rows] = values[name]
    return signs, kept


def _matches(
    subject: "Subject",
    criterion: Criterion,
    block: Block,
    seen: Mapping[str, Seen],
    patterns: Patterns,
    kept: dict[str, Array],
) -> Array:
    """Rows of (condition, decision, first input, second input)."""
    layer, table = subject.layer(block.layers[0]), block.conditions.table
    cells, matcher = Cells.of(patterns.group), None
    u = {name: kept[name] if name in kept else LazyValues(subject, name) for name in block.layers}
    for links in links_for(patterns, table, criterion.condition.allowance(layer, feature_sizes(table))):
        if not len(links):
            continue
        if block.wiring.total > MAX_OPEN_PAIRS:
            raise InputError(
                f"{block.layers[0]!r} and {block.layers[1]!r} have {block.wiring.total:,} pairs, and measure takes at "
                f"most {MAX_OPEN_PAIRS:,} between two layers. Shrink them with sample=, top_k= or features=."
            )
        linked, links = cells.only(links)
        matcher = matcher or Matcher(block, criterion, layer, seen, u)
        matcher.follow(linked, links)
        if matcher.is_done:
            break
    return np.concatenate(matcher.found) if matcher else np.zeros((0, 4), int)


class LazyValues:
    """A large layer's u, run for an input only once it is compared. Indexed by inputs, like an array."""

    def __init__(self, subject: "Subject", layer: str) -> None:
        self._subject, self._layer = subject, layer
        self._places, self._count = np.full(len(subject.x), -1), 0
        self._values = np.empty((0, subject.layer(layer).size), subject.runner.dtype)

    def __getitem__(self, inputs: Array) -> Array:
        new = np.unique(inputs[self._places[inputs] < 0])
        if len(new):
            end = self._count + len(new)
            if end > len(self._values):
                self._values.resize((min(2 * end, len(self._places)), self._values.shape[1]), refcheck=False)
            values = self._subject.values(self._subject.x[new], [self._layer])
            self._values[self._count : end] = values[self._layer]
            self._places[new], self._count = np.arange(self._count, end), end
        return self._values[self._places[inputs]]


def _confirmed(
    subject: "Subject",
    criterion: Criterion,
    block: Block,
    seen: Mapping[str, Seen],
    found: Array,
    x: Array,
    index: Array,
) -> list[Witness]:
    """`found` numbers rows of `x`, and `index` gives those rows' places in the subject's data."""
    if not len(found):
        return []
    found = found[np.lexsort((found[:, 1], found[:, 0]))]
    proposals, chosen = np.unique(found[:, [0, 2, 3]], axis=0, return_inverse=True)
    truth = np.where(index >= 0, subject.truth[index], -1)[proposals[:, 1:]]
    pairs, features = block.pairs(found[:, 0], found[:, 1]), block.named(found[:, 0], found[:, 1])
    inputs = (x, proposals[:, 1], x[proposals[:, 2]], index, truth)
    claims = Claims(pairs, features, chosen.ravel(), *inputs, ["given"] * len(proposals))
    return [witness for _, witness in sorted(replay(subject, criterion, seen, claims, caution=0))]
