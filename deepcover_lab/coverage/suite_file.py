"""A suite on disk: an .npz with a JSON header and no pickle. docs/reference/suite-format.md describes it."""

import contextlib
import itertools
import json
import math
import zipfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from deepcover_lab.coverage import format_1
from deepcover_lab.coverage.choosing import Block, Features
from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature
from deepcover_lab.criteria.parts import from_json, to_json
from deepcover_lab.criteria.proof import Proof
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.label_forms import LabelForm
from deepcover_lab.inputs.labels import NO_LABEL
from deepcover_lab.inputs.layout import Layout
from deepcover_lab.limits import check_archive, checked_start, local_path, reading
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.wiring import Wiring
from deepcover_lab.results import NotFound, Obstacle, Status, StuckNeuron, Uncoverable, Witness

FORMAT, VERSION = "deepcover-lab suite", 2
ABOUT_ARRAYS = ("low", "high", "scale", "offset")
BLOCK_ARRAYS = ("conditions", "decisions", "group", "starts", "reads")
GAP_FIELDS = ("radius", "attempts", "stuck", "immovable", "effort")
FLAGS = ("adversarial", "decisive", "moved", "sensitive", "older_rule")
WITNESS = np.dtype(
    [
        *((name, "<i8") for name in ("condition", "decision", "flipped", "start", "method", "immovable")),
        *((name, "<i8", 2) for name in ("inputs", "labels", "truth")),
        *((name, "<f8") for name in ("distance", "influence")),
        *((name, "?") for name in FLAGS),
    ]
)


class Numbering(dict[Any, int]):
    """Gives each distinct value the next number."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def is_suite(path: str | Path) -> bool:
    """By its list of contents alone."""
    with (
        contextlib.suppress(InputError, OSError, zipfile.BadZipFile),
        zipfile.ZipFile(local_path(path)) as archive,
    ):
        return {"header.npy", "witnesses.npy"} <= set(archive.namelist())
    return False


def write_suite(suite: Tally, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in _arrays(suite).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, allow_pickle=False)


def read_metadata(path: str | Path) -> Metadata:
    with _opened(path) as (header, arrays):
        return _metadata(header, arrays)


def read_suite(path: str | Path) -> dict[str, Any]:
    """The fields of a Tally."""
    with _opened(path) as (header, arrays):
        if header["version"] == 1:
            arrays = format_1.upgraded_arrays(header, dict(arrays))
        criterion, texts = from_json(header["criterion"]), header["texts"]
        metadata = _metadata(header, arrays)
        neurons = iter(arrays["neurons"].tolist())
        sets = [
            Feature(texts[n], tuple(itertools.islice(neurons, size))) for n, size in arrays["sets"].tolist()
        ]
        totals, gap = [Total(*total) for total in header["totals"]], cache(_gap_maker)
        blocks = [_block(arrays, n, total, metadata) for n, total in enumerate(totals) if header["chosen"]]
        gaps = [gap(texts[n])(criterion, sets[c], sets[d]) for c, d, n in arrays["not_found"].tolist()]
        return {
            "kind": header["kind"],
            "criterion": criterion,
            "options": header["options"],
            "metadata": metadata,
            "totals": totals,
            "witnesses": list(_witnesses(arrays, criterion, sets, texts, metadata)),
            "not_found": [result for result in gaps if result.status is Status.NOT_FOUND],
            "uncoverable": [result for result in gaps if result.status is Status.UNCOVERABLE],
            "ranges": {name: tuple(arrays[f"range{n}"]) for n, name in enumerate(header["ranges"])},
            "blocks": blocks,
            "retries": [(sets[c], sets[d]) for c, d in arrays["retries"].tolist()],
        }


@contextlib.contextmanager
def _opened(path: str | Path) -> Iterator[tuple[dict[str, Any], Mapping[str, Array]]]:
    path, remedy = local_path(path), "Make a suite of fewer pairs."
    with reading(path, "is not a DeepCover Lab suite, or it is damaged"):
        checked_start(path, remedy)
        with zipfile.ZipFile(path) as archive:
            check_archive(path, archive, remedy)
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["version"] > VERSION:
                raise InputError(
                    f"{path} has suite format {header['version']}, and this release reads up to {VERSION}. "
                    "Upgrade DeepCover Lab."
                )
            yield format_1.upgraded_header(header) if header["version"] == 1 else header, arrays


def _arrays(suite: Tally) -> dict[str, Array]:
    sets, texts = Numbering(), Numbering()  # sets of neurons, each with its layer's name; names and JSON
    as_json = cache(json.dumps)

    def pair(*features: Feature) -> list[int]:
        return [sets[feature.layer, feature.neurons] for feature in features]

    def record(w: Witness, inputs: list[int]) -> tuple[Any, ...]:
        """In the order of WITNESS."""
        neurons = *pair(w.condition, w.decision), sets[w.condition.layer, w.flipped]
        search = -1 if w.start is None else w.start, texts[w.method], texts[as_json(w.immovable)]
        labels = ([NO_LABEL if n is None else n for n in two or (None, None)] for two in (w.labels, w.truth))
        sizes = w.distance, math.nan if w.influence is None else w.influence
        return *neurons, *search, inputs, *labels, *sizes, *(getattr(w, flag) for flag in FLAGS)

    witnesses = [*map(record, suite.witnesses, suite.input_numbers.tolist())]
    gaps = [*suite.not_found, *suite.uncoverable]
    not_found = [(*pair(gap.condition, gap.decision), texts[_gap_text(gap)]) for gap in gaps]
    retries = [pair(*named) for named in suite.retries]
    layer_sets = [(texts[layer], len(neurons)) for layer, neurons in sets]
    metadata = {field.name: getattr(suite.metadata, field.name) for field in fields(Metadata)}
    metadata["layout"] = suite.metadata.layout.to_json()
    arrays = {name: metadata.pop(name) for name in ABOUT_ARRAYS}
    header = {"format": FORMAT, "version": VERSION, "kind": suite.kind, "criterion": to_json(suite.criterion)}
    header |= {"options": suite.options, "about": metadata, "totals": suite.totals}
    header |= {"texts": list(texts), "ranges": list(suite.ranges), "chosen": bool(suite.blocks)}
    for number, block in enumerate(suite.blocks):
        arrays |= _block_arrays(block.compact, number)
    return {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "inputs": suite.rows,
        "witnesses": np.array(witnesses, WITNESS),
        "not_found": np.array(not_found, np.int64).reshape(-1, 3),
        "retries": np.array(retries, np.int64).reshape(-1, 2),
        "sets": np.array(layer_sets, np.int64).reshape(-1, 2),
        "neurons": np.fromiter(itertools.chain.from_iterable(neurons for _, neurons in sets), np.int64),
        **{f"range{number}": np.array(ends) for number, ends in enumerate(suite.ranges.values())},
        **arrays,
    }


def _metadata(header: dict[str, Any], arrays: Mapping[str, Array]) -> Metadata:
    about = _with_tuples(header["about"]) | {name: arrays[name] for name in ABOUT_ARRAYS}
    about["layout"] = Layout.from_json(header["about"]["layout"])
    about["label_form"] = LabelForm(*header["about"]["label_form"])
    return Metadata(**about)


def _witnesses(
    arrays: Mapping[str, Array], criterion: Criterion, sets: list[Feature], texts: list[str], about: Metadata
) -> Iterator[Witness]:
    stored, table = arrays["inputs"], arrays["witnesses"]
    stored.flags.writeable = False
    inputs, names = about.layout.each(stored), cache(lambda number: tuple(json.loads(texts[number])))

    def labelled(both: Array) -> Any:
        return tuple(None if n == NO_LABEL else n for n in both.tolist()) if about.class_names else None

    for record in (dict(zip(table.dtype.names or (), values)) for values in table.tolist()):
        yield Witness(
            criterion,
            sets[record["condition"]],
            sets[record["decision"]],
            x1=inputs[record["inputs"][0]],
            x2=inputs[record["inputs"][1]],
            distance=record["distance"],
            influence=None if math.isnan(record["influence"]) else record["influence"],
            labels=labelled(record["labels"]),
            truth=labelled(record["truth"]),
            flipped=sets[record["flipped"]].neurons,
            start=None if record["start"] < 0 else record["start"],
            method=texts[record["method"]],
            immovable=names(record["immovable"]),
            **{flag: record[flag] for flag in FLAGS},
        )


def _gap_text(gap: NotFound) -> str:
    saved = {"obstacle": gap.obstacle.name} | {name: getattr(gap, name) for name in GAP_FIELDS}
    return json.dumps(saved | ({"proof": gap.proof.as_json()} if isinstance(gap, Uncoverable) else {}))


def _gap_maker(text: str) -> Callable[..., NotFound]:
    """Takes the criterion and the pair."""
    saved = _with_tuples(json.loads(text))
    saved["obstacle"] = Obstacle[saved["obstacle"]]
    saved["stuck"] = tuple(StuckNeuron(*neuron) for neuron in saved["stuck"])
    if "proof" in saved:
        return partial(Uncoverable, **saved | {"proof": Proof.from_json(saved["proof"])})
    return partial(NotFound, **saved)


def _block_arrays(block: Block, number: int) -> dict[str, Array]:
    """As differences, which deflate to almost nothing for a convolution's millions of pairs."""
    reads = block.wiring.reads
    parts = (block.conditions.table, block.decisions.table, block.wiring.group, reads.indptr, reads.indices)
    steps = (np.diff(part, axis=0, prepend=0).astype(np.int32) for part in parts)
    return {f"{name}{number}": part for name, part in zip(BLOCK_ARRAYS, steps)}


def _block(arrays: Mapping[str, Array], number: int, total: Total, metadata: Metadata) -> Block:
    *tables, group, starts, indices = (arrays[f"{name}{number}"].cumsum(axis=0) for name in BLOCK_ARRAYS)
    shape = len(starts) - 1, len(tables[0])
    reads = sparse.csr_array((np.ones(len(indices), bool), indices, starts), shape)
    reads.check_format()
    features = (Features(name, math.prod(metadata.layers[name]), t) for name, t in zip(total[:2], tables))
    return Block(next(features), next(features), Wiring(group, reads), total.all_pairs)


def _with_tuples(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _with_tuples(value) for name, value in data.items()}
    return tuple(data) if isinstance(data, list) else data
