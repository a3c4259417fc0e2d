"""A suite on disk: an .npz with a JSON header and no pickle. docs/suite-format.md describes it."""

import itertools
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Hashable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deepcover_lab.coverage.about import About, Total
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.criteria.criteria import from_json, to_json
from deepcover_lab.criteria.features import Feature
from deepcover_lab.errors import InputError
from deepcover_lab.search.results import NotFound, Witness
from deepcover_lab.subject.limits import check_archive, checked_start, local_path, reading

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

Array = np.ndarray
FORMAT, VERSION = "deepcover-lab suite", 1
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


def save_suite(suite: Suite, path: str | Path) -> None:
    """The file is replaced in one step, so a failure leaves the old one whole."""
    path = Path(path).expanduser().resolve()
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            if path.is_file():
                _check_may_replace(path)
                shutil.copymode(path, partial)  # it holds the user's data, and may have been made private
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for name, values in _arrays(suite).items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, values, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(
            f"The suite cannot be saved as {path}: {error.strerror}. Choose another path."
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


def _check_may_replace(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if {"header.npy", "witnesses.npy"} <= set(archive.namelist()):
                return
    if path.stat().st_size:
        raise InputError(f"{path} exists and is not a suite, so it is left alone. Choose another path.")


def load_suite(path: str | Path, subject: "Subject | None" = None) -> Suite:
    """Given the subject that it was made from, its witnesses can also show their neurons' values."""
    path, remedy = local_path(path), "Make a smaller suite with sample= or top_k=."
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
            suite = _suite(header, arrays, subject)
    if subject is not None:
        check_same_subject(suite, subject, str(path))
    return suite


def check_same_subject(suite: Suite, subject: "Subject", what: str) -> None:
    for part, other in (("model", "another model"), ("data", "other data, labels, scale or ranges")):
        if suite.about.fingerprint[part] != subject.fingerprint[part]:
            raise InputError(
                f"{what} was made with {other}. To try its witnesses on this model, use suite.replay."
            )


def _arrays(suite: Suite) -> dict[str, Array]:
    sets, texts = Numbering(), Numbering()  # sets of neurons, each with its layer's name; names and reasons

    def pair(result: Witness | NotFound) -> list[int]:
        return [sets[feature.layer, feature.neurons] for feature in (result.condition, result.decision)]

    witnesses = [
        (*pair(w), sets[w.condition.layer, w.flipped], -1 if w.start is None else w.start, texts[w.method])
        + (inputs, w.labels or (-1, -1), w.truth or (-1, -1), w.distance, w.adversarial, w.decisive)
        for w, inputs in zip(suite.witnesses, suite.input_numbers.tolist())
    ]
    not_found = [(*pair(gap), texts[gap.reason]) for gap in suite.not_found]
    layer_sets = [(texts[layer], len(neurons)) for layer, neurons in sets]
    about = {field.name: getattr(suite.about, field.name) for field in fields(About)}
    arrays = {name: about.pop(name) for name in ABOUT_ARRAYS}
    header = {"format": FORMAT, "version": VERSION, "kind": suite.kind, "criterion": to_json(suite.criterion)}
    header |= {"options": suite.options, "about": about, "totals": suite.totals}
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


def _suite(header: dict[str, Any], arrays: Mapping[str, Array], subject: "Subject | None") -> Suite:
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
    not_found = [
        NotFound(criterion, sets[c], sets[d], texts[reason]) for c, d, reason in arrays["not_found"].tolist()
    ]
    about = About(**_with_tuples(header["about"]) | {name: arrays[name] for name in ABOUT_ARRAYS})
    ranges: Any = {name: tuple(arrays[f"range{number}"]) for number, name in enumerate(header["ranges"])}
    totals = [Total(*total) for total in header["totals"]]
    kind, options = header["kind"], header["options"]
    return Suite(kind, criterion, options, about, totals, witnesses, not_found, ranges, subject)


def _with_tuples(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _with_tuples(value) for name, value in data.items()}
    return tuple(data) if isinstance(data, list) else data
