"""A suite from a file or an earlier call counts only once this subject's model has confirmed it again."""

import contextlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from deepcover_lab.coverage import format_1
from deepcover_lab.coverage.choosing import Block, PairSelection
from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.renaming import matching_layers, renamed
from deepcover_lab.coverage.suite_file import read_metadata
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Witness
from deepcover_lab.search.confirm import reconfirm
from deepcover_lab.subject import Subject, check_subject

OTHERS = {"model": "another model", "data": "other data, labels, scale or ranges"}
ROUNDING_SHARE = 0.02  # of the witnesses: more than another machine's rounding could undo


def fits(path: str | Path, subject: Subject) -> bool:
    """Is this a suite of that model and data? Only its header is read."""
    with contextlib.suppress(InputError):
        return _difference(read_metadata(path), subject) is None
    return False


def admitted[S: Tally](suite: S, subject: Subject, what: str) -> S:
    """With each witness as the model sees it now, less those that are stale or not legal."""
    check_subject(subject)
    if part := _difference(suite.metadata, subject):
        raise _refusal(what, part)
    has_every_layer = suite.options["layers"] == list(suite.metadata.layers)
    suite = replace(renamed(suite, matching_layers(suite.metadata, subject) or {}))
    if has_every_layer:  # also those that an earlier release did not see
        suite.options = suite.options | {"layers": list(subject.layers)}
    if suite.kind == "generate" and suite.criterion.needs_reference:
        suite.ranges = subject.profile.ranges
    replayed = reconfirm(subject, suite.witnesses, suite.ranges)
    if _shows_another_model(suite, replayed):
        raise _refusal(what, "model")
    holding = [old if _is_same(old, new) else new for old, new in zip(suite.witnesses, replayed) if new]
    kept = allowed(subject, holding, _radius(suite))
    causes = {"no longer hold": suite.covered - len(holding), "are not legal": len(holding) - len(kept)}
    if left_out := " and ".join(f"{count:,} that {cause}" for cause, count in causes.items() if count):
        warnings.warn(f"{what}: of {suite.covered:,} witnesses, {left_out} are left out.", stacklevel=3)
    suite.metadata, suite.witnesses, suite.subject = Metadata.of(subject), kept, subject
    if retries := set(suite.retries):
        suite.retries = [pair for r in suite.outcomes if (pair := (r.condition, r.decision)) in retries]
    if not suite.blocks and (blocks := _blocks_again(suite, subject)):
        suite.blocks, suite.totals = blocks, [*map(Total.of, blocks)]
    return suite


def allowed(subject: Subject, witnesses: Sequence[Witness], radius: float) -> list[Witness]:
    """Less the generated ones that are not legal, or not within the radius of each other and of their start."""
    made = [witness for witness in witnesses if witness.method != "given"]
    refused, at_once = set(), max(1, 2**20 // subject.layout.size)
    for first in range(0, len(made), at_once):
        part = made[first : first + at_once]
        refused |= {w for w, is_fit in zip(part, _are_allowed(subject, part, radius)) if not is_fit}
    return [witness for witness in witnesses if witness not in refused]


def _are_allowed(subject: Subject, witnesses: list[Witness], radius: float) -> Array:
    x1, x2 = np.array([[flatten(w.x1) for w in witnesses], [flatten(w.x2) for w in witnesses]])
    data, domain = subject.samples.flat, subject.domain
    starts = np.stack([x if w.start is None else data[w.start] for w, x in zip(witnesses, x1)])
    distance = np.max([domain.distance(*two) for two in ((x1, x2), (starts, x1), (starts, x2))], axis=0)
    is_legal_start = (x1 == starts).all(axis=1) | domain.contains(x1)
    return is_legal_start & domain.contains(x2) & (distance <= radius + 1e-9)


def _radius(suite: Tally) -> float:
    """In format 1, `fill` kept witnesses from beyond the radius."""
    is_unbounded = format_1.is_of_format_1(suite.metadata) and suite.options.get("filled")
    return 1.0 if is_unbounded else suite.options.get("radius", 1.0)


def _difference(metadata: Metadata, subject: Subject) -> str | None:
    if matching_layers(metadata, subject) is None:
        return "model"
    if format_1.is_of_format_1(metadata):
        same = format_1.matches(metadata, subject)
    else:
        same = {part: metadata.fingerprint[part] == subject.fingerprint[part] for part in OTHERS}
    return next((part for part in OTHERS if not same[part]), None)


def _shows_another_model(suite: Tally, replayed: list[Witness | None]) -> bool:
    """Where the digests agree, one damaged witness does not; format 1 has only this evidence."""
    changed = sum(not new or new.labels != old.labels for old, new in zip(suite.witnesses, replayed))
    return changed > max(ROUNDING_SHARE * suite.covered, not format_1.is_of_format_1(suite.metadata))


def _refusal(what: str, part: str) -> InputError:
    replay = Option("replay", python="suite.replay")
    return InputError(
        f"{what} was made with {OTHERS[part]}. To try its witnesses on this model, use ", replay, "."
    )


def _is_same(old: Witness, new: Witness) -> bool:
    """Then the old one is kept, with its LP. The inputs are the same by construction."""
    names = (field.name for field in fields(Witness) if field.name not in ("x1", "x2", "lp", "influence"))
    is_close = math.isclose(old.influence or 0, new.influence or 0, rel_tol=1e-3, abs_tol=1e-3)
    return is_close and all(getattr(old, name) == getattr(new, name) for name in names)


def _blocks_again(suite: Tally, subject: Subject) -> list[Block]:
    """Format 1 kept only the options. They are trusted if they choose every pair that has a result."""
    selection = PairSelection(**{field.name: suite.options[field.name] for field in fields(PairSelection)})
    try:
        blocks = list(selection.blocks(subject, suite.criterion))
    except InputError:  # its layers are no longer adjacent
        return []
    if [Total.of(block)[:4] for block in blocks] != [total[:4] for total in suite.totals]:
        return []
    if selection.top_k:
        chosen = {pair for block in blocks for pair in block.named(*block.wiring.pairs())}
        return blocks if all((r.condition, r.decision) in chosen for r in suite.outcomes) else []
    return blocks
