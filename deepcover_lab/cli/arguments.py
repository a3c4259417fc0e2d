"""From a command's options to the library's arguments."""

import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import deepcover_lab as dc
from deepcover_lab.criteria.criteria import CRITERIA, Criterion, as_criterion
from deepcover_lab.errors import InputError

PAIRS = ("layers", "features", "top_k", "sample", "seed")
SUBJECT = (
    "scale", "offset", "label", "columns", "first_label", "class_names",
    "resolution", "fixed", "categories", "output", "head", "trust_scale",
)  # fmt: skip
OWN_SUBJECT = ("model", "data", "labels", "value_range", *SUBJECT)  # all that an example brings with it


def given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if name in options}


def subject_call(options: Namespace) -> tuple[str, list[str], dict[str, Any]]:
    """The public function that makes the subject, with its arguments. They are plain values."""
    if "example" in options:
        if extra := given(options, *OWN_SUBJECT):
            name = next(iter(extra))
            what = name.upper() if name in ("model", "data") else f"--{name.replace('_', '-')}"
            raise InputError(f"--example brings its own model, data and scale. Leave out {what}.")
        return "example", [options.example], {}
    if "data" not in options:
        raise InputError(f"Give a MODEL and its DATA, or --example with one of: {', '.join(dc.EXAMPLES)}.")
    keywords = given(options, *SUBJECT)
    if "value_range" in options:
        ranges = dict(options.value_range)
        if len(ranges) < len(options.value_range) or (None in ranges and len(ranges) > 1):
            raise InputError("Give --value-range once for all values, or once for each of some columns.")
        keywords["value_range"] = ranges.get(None, ranges)
    paths = given(options, "model", "data", "labels").values()
    return "Subject", [str(Path(os.path.expanduser(path)).absolute()) for path in paths], keywords


def subject_of(options: Namespace) -> Any:
    name, arguments, keywords = subject_call(options)
    return getattr(dc, name)(*arguments, **keywords)


def criterion_of(options: Namespace) -> Criterion:
    plain = as_criterion(getattr(options, "criterion", "SS"))
    settings = given(options, *(name for kind in CRITERIA.values() for name in kind.types()))
    if unfit := [name for name in settings if name not in plain.options]:
        takes = " and ".join(f"--{name}" for name in plain.options)
        raise InputError(f"{plain.name} has no --{unfit[0]}. It takes {takes}.")
    return replace(plain, **settings)
