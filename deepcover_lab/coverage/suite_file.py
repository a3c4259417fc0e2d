"""A suite on disk: an .npz with a JSON header and no pickle. docs/suite-format.md describes it."""

import itertools
import json
import os
import re
import shutil
import uuid
import zipfile
from collections.abc import Hashable, Mapping
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.criteria.features import Feature
from deepcover_lab.criteria.parts import from_json, to_json
from deepcover_lab.errors import InputError
from deepcover_lab.limits import check_archive, checked_start, local_path, reading
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import NotFound, Obstacle, StuckNeuron, Witness
from deepcover_lab.subject import Subject

FORMAT, VERSION = "deepcover-lab suite", 2
ABOUT_ARRAYS = ("low", "high", "scale", "offset")
WITNESS = np.dtype(
    [
        *((name, "<i8") for name in ("condition", "decision", "flipped", "start", "method")),
        *((name, "<i8", 2) for name in ("inputs", "labels", "truth")),
        *(("distance", "<f8"), ("adversarial", "?"), ("decisive", "?")),
    ]
)


class Numbering(dict[Any, int]):
    """Gives each distinct value the next number."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def write_suite(suite: Tally, path: str | Path) -> None:
    """The file is replaced in one step, so a failure leaves the old one whole."""
    path = Path(path).expanduser().resolve()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with draft.open("wb") as file:
            if path.is_file():
                _check_may_replace(path)
                shutil.copymode(path, draft)  # it holds the user's data, and may have been made private
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for name, values in _arrays(suite).items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, values, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(
            f"The suite cannot be saved as {path}: {error.strerror}. Choose another path."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()


def _check_may_replace(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if {"header.npy", "witnesses.npy"} <= set(archive.namelist()):
                return
    if path.stat().st_size:
        raise InputError(f"{path} exists and is not a suite, so it is left alone. Choose another path.")


def read_suite(path: str | Path, subject: Subject | None) -> dict[str, Any]:
    """The fields of a Tally."""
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
            return _fields(header, arrays, subject)


def _arrays(suite: Tally) -> dict[str, Array]:
    sets, texts = Numbering(), Numbering()  # sets of neurons, each with its layer's name; names and reasons

    def pair(result: Witness | NotFound) -> list[int]:
        return [sets[feature.layer, feature.neurons] for feature in (result.condition, result.decision)]

    witnesses = [
        (*pair(w), sets[w.condition.layer, w.flipped], -1 if w.start is None else w.start, texts[w.method])
        + (inputs, w.labels or (-1, -1), w.truth or (-1, -1), w.distance, w.adversarial, w.decisive)
        for w, inputs in zip(suite.witnesses, suite.input_numbers.tolist())
    ]
    not_found = [(*pair(gap), texts[_gap_text(gap)]) for gap in suite.not_found]
    layer_sets = [(texts[layer], len(neurons)) for layer, neurons in sets]
    metadata = {field.name: getattr(suite.metadata, field.name) for field in fields(Metadata)}
    arrays = {name: metadata.pop(name) for name in ABOUT_ARRAYS}
    header = {"format": FORMAT, "version": VERSION, "kind": suite.kind, "criterion": to_json(suite.criterion)}
    header |= {"options": suite.options, "about": metadata, "totals": suite.totals}
    header |= {"texts": list(texts), "ranges": list(suite.ranges)}
    return {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "inputs": suite.inputs,
        "witnesses": np.array(witnesses, WITNESS),
        "not_found": np.array(not_found, np.int64).reshape(-1, 3),
        "sets": np.array(layer_sets, np.int64).reshape(-1, 2),
        "neurons": np.fromiter(itertools.chain.from_iterable(neurons for _, neurons in sets), np.int64),
        **{f"range{number}": np.array(ends) for number, ends in enumerate(suite.ranges.values())},
        **arrays,
    }


def _fields(header: dict[str, Any], arrays: Mapping[str, Array], subject: Subject | None) -> dict[str, Any]:
    criterion, texts = from_json(header["criterion"]), header["texts"]
    neurons = iter(arrays["neurons"].tolist())
    sets = [
        Feature(texts[layer], tuple(itertools.islice(neurons, count)))
        for layer, count in arrays["sets"].tolist()
    ]
    stored = arrays["inputs"]
    stored.flags.writeable = False
    inputs, table = list(stored), arrays["witnesses"]

    def labelled(both: Array) -> Any:
        return tuple(both.tolist()) if header["about"]["class_names"] else None

    records = (dict(zip(table.dtype.names or (), record)) for record in table.tolist())
    witnesses = [
        Witness(
            criterion,
            sets[record["condition"]],
            sets[record["decision"]],
            x1=inputs[record["inputs"][0]],
            x2=inputs[record["inputs"][1]],
            distance=record["distance"],
            labels=labelled(record["labels"]),
            truth=labelled(record["truth"]),
            adversarial=record["adversarial"],
            decisive=record["decisive"],
            flipped=sets[record["flipped"]].neurons,
            start=None if record["start"] < 0 else record["start"],
            method=texts[record["method"]],
            subject=subject,
        )
        for record in records
    ]
    read_gap = cache(_gap_fields if header["version"] > 1 else partial(gap_of_format_1, header["options"]))
    not_found = [
        NotFound(criterion, sets[c], sets[d], *read_gap(texts[n])) for c, d, n in arrays["not_found"].tolist()
    ]
    metadata = Metadata(**_with_tuples(header["about"]) | {name: arrays[name] for name in ABOUT_ARRAYS})
    ranges: Any = {name: tuple(arrays[f"range{number}"]) for number, name in enumerate(header["ranges"])}
    totals = [Total(*total) for total in header["totals"]]
    values = (
        header["kind"],
        criterion,
        header["options"],
        metadata,
        totals,
        witnesses,
        not_found,
        ranges,
        subject,
    )
    return dict(zip((field.name for field in fields(Tally)), values))


def _gap_text(gap: NotFound) -> str:
    return json.dumps([gap.obstacle.name, gap.radius, gap.attempts, gap.stuck])


def _gap_fields(text: str) -> tuple[Any, ...]:
    obstacle, radius, attempts, stuck = json.loads(text)
    return Obstacle[obstacle], radius, attempts, tuple(StuckNeuron(*neuron) for neuron in stuck)


def gap_of_format_1(options: dict[str, Any], reason: str) -> tuple[Any, ...]:
    """Format 1 kept only the sentence."""
    obstacles = {"No w": "EXHAUSTED", "No i": "IMMOVABLE", "From": "NO_START", "The ": "UNCONFIRMED"}
    attempts = re.search(r"attempts: (\d+)\)\.(.*)", reason)
    found = re.findall(
        r" (.+?)\[(\d+)] is (\w+) on all ([\d,]+) starting inputs\.", attempts[2] if attempts else ""
    )
    stuck = tuple(
        StuckNeuron(name, int(n), sign, int(count.replace(",", ""))) for name, n, sign, count in found
    )
    return Obstacle[obstacles[reason[:4]]], options["radius"], int(attempts[1]) if attempts else 0, stuck


def _with_tuples(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _with_tuples(value) for name, value in data.items()}
    return tuple(data) if isinstance(data, list) else data
