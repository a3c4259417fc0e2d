"""Suite files of format 1: read as the present format, and matched with their subject."""

import json
import re
from typing import Any

import numpy as np
from numpy.lib.recfunctions import append_fields

from deepcover_lab.coverage.metadata import Metadata
from deepcover_lab.inputs.layout import Layout
from deepcover_lab.network.arrays import Array
from deepcover_lab.subject import Subject

OBSTACLES = {"No i": "IMMOVABLE", "From": "NO_START", "The ": "UNCONFIRMED"}


def is_of_format_1(metadata: Metadata) -> bool:
    """Also if it was saved again, until it meets its model."""
    return "format" in metadata.fingerprint


def upgraded_header(header: dict[str, Any]) -> dict[str, Any]:
    """It did not say how many pairs a sample was drawn from."""
    sample, about = header["options"].get("sample"), header["about"]
    totals = [[*total, None if total[2] == sample else total[2]] for total in header["totals"]]
    layout = Layout.single(about["shape"], about["input_shape"], about["dtype"], about["picture"])
    added = {
        "fingerprint": about["fingerprint"] | {"format": "1"},
        "label_form": [],
        "inputs": None,
        "opaque": {},
        "notes": [],
        "head": "classes" if about["class_names"] else "regression",
        "layout": layout.to_json(),
    }
    return header | {"totals": totals, "about": about | added, "chosen": False}


def upgraded_arrays(header: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Array]:
    """Adds what they refer to to the header's `texts`."""
    texts, count = header["texts"], len(arrays["witnesses"])
    added = {"influence": np.nan, "moved": False, "sensitive": False, "older_rule": True}
    added["immovable"] = len(texts)
    texts.append("[]")
    columns = [np.full(count, value) for value in added.values()]
    witnesses = append_fields(arrays["witnesses"], list(added), columns, usemask=False)
    not_found = arrays["not_found"].copy()
    reasons, places = np.unique(not_found[:, 2], return_inverse=True)
    not_found[:, 2] = len(texts) + places
    texts += [json.dumps(_gap(texts[reason], header["options"]["radius"])) for reason in reasons]
    return arrays | {"witnesses": witnesses, "not_found": not_found, "retries": np.zeros((0, 2), int)}


def _gap(reason: str, radius: float) -> dict[str, Any]:
    """Format 1 kept only the sentence."""
    attempts = re.search(r"attempts: (\d+)\)\.(.*)", reason)
    rest = attempts[2] if attempts else ""
    stuck = re.findall(r" (.+?)\[(\d+)] is (\w+) on all ([\d,]+) starting inputs\.", rest)
    return {
        "obstacle": OBSTACLES.get(reason[:4], "EXHAUSTED"),
        "radius": radius,
        "attempts": int(attempts[1]) if attempts else 0,
        "stuck": [(layer, int(n), sign, int(starts.replace(",", ""))) for layer, n, sign, starts in stuck],
    }


def matches(metadata: Metadata, subject: Subject) -> dict[str, bool]:
    """Its digest of the model missed some settings and cannot always be made again, so a replay must follow."""
    saved, former = metadata.fingerprint, subject.runner.model.format_1_fingerprint
    is_comparable = former and tuple(metadata.layers) == subject.layers
    return {
        "model": not is_comparable or saved["model"] == former,
        "data": subject.has_format_1_data(saved["data"], metadata.low, metadata.high),
    }
