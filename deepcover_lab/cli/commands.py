"""What each command does. Each returns its exit code."""

import contextlib
import os
import sys
import warnings
from argparse import Namespace
from itertools import count
from pathlib import Path
from typing import Any

import deepcover_lab as dc
from deepcover_lab.cli import gates, printing
from deepcover_lab.cli.arguments import OWN_SUBJECT, PAIRS, criterion_of, given, subject_call, subject_of
from deepcover_lab.cli.launch import DEFAULT_FOLDER, launch
from deepcover_lab.cli.parser import DONE, FAILED, INTERRUPTED
from deepcover_lab.cli.text import printable
from deepcover_lab.coverage.saving import resolved
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.sweep.checkpoint import Checkpoint, UnsavedWarning
from deepcover_lab.errors import InputError, check_count


def run_tutorials(options: Namespace) -> int:
    launch(_folder(options), jupyter_args=_jupyter_args(options))
    return DONE


def run_open(options: Namespace) -> int:
    from deepcover_lab.cli.notebook import lab_code, write_notebook

    jupyter_args = _jupyter_args(options)
    subject = subject_of(options)  # so that a mistake shows here, and not in the browser
    notebook = write_notebook(_folder(options), subject.name, lab_code(*subject_call(options)))
    _say(f"{repr(subject)[1:-1]}. Opening {_folder(options) / notebook}.")
    del subject  # the server outlives this call's need of the model and the data
    launch(_folder(options), notebook=notebook, jupyter_args=jupyter_args)
    return DONE


def run_measure(options: Namespace) -> int:
    criterion, widths = criterion_of(options), given(options, "sections", "top_m")
    for name, width in widths.items():
        check_count(f"--{name.replace('_', '-')}", width)
    if "out" in options:
        _check_replaceable(resolved(options.out))
    with _stdout_kept_clean():
        subject = _gated_subject(options, is_searched=False)
        suite = dc.measure(subject, criterion, **given(options, *PAIRS, "reference"))
        if "out" in options:
            suite.save(options.out)
            _say(f"Saved {options.out}.")
        neighbours = suite.neighbours(**widths)
    _show(suite, options, neighbours=printing.records(neighbours))
    if not options.json:
        printing.print_neighbours(neighbours)
    return _verdict(printing.suite_json(suite), options.gates)


def run_generate(options: Namespace) -> int:
    criterion, path = criterion_of(options), getattr(options, "out", None)
    settings = given(options, *PAIRS, "goal", "radius", "starts", "method", "effort", "workers")
    # Unlike a notebook, a command has no other place for its work.
    warnings.simplefilter("error", UnsavedWarning)
    try:
        with _stdout_kept_clean():
            subject = _gated_subject(options, is_searched=True)
            fill = dc.load_suite(options.fill) if "fill" in options else None
            suite = dc.generate(subject, criterion, fill=fill, path=path, **settings)
        if not suite.complete and path is None:
            path = next(name for n in count(1) if not os.path.lexists(name := f"interrupted-{n}.npz"))
            suite.file = Checkpoint(resolved(path)).save(suite)
    except UnsavedWarning as failure:
        raise InputError(
            f"{failure} Stopped. Make room, or choose another --out, and run it again."
        ) from None
    is_misplaced = path is not None and suite.file != resolved(path)
    file = str(suite.file) if is_misplaced else path
    _show(suite, options, file=file)
    if not suite.complete:
        _say(f"Interrupted. The work is saved: to carry on, run the same command with --out {file}")
        return INTERRUPTED
    if is_misplaced:
        raise InputError(
            f"The suite could not be saved to {path}. It is whole in {file}: move it from there."
        )
    return _verdict(printing.suite_json(suite), options.gates)


def run_check(options: Namespace) -> int:
    if ("model" in options) == ("example" in options):
        raise InputError("Give the MODEL to check the suite on, or else --example.")
    suite = dc.load_suite(options.suite)
    has_classes = bool(suite.metadata.class_names)
    gates.check_applicable(options.gates, is_searched=True, has_classes=has_classes, has_accuracy=False)
    with _stdout_kept_clean():
        replay = suite.replay(options.model if "model" in options else dc.example(options.example).model)
    if options.json:
        more = {"changes": printing.records(replay.changes()), "suite": printing.suite_json(replay.suite)}
        printing.print_json(replay.summary | more)
    else:
        printing.print_replay(replay)
        other = repr(options.model) if "model" in options else f"dc.example({options.example!r}).model"
        printing.print_changes(replay, options.suite, other)
    gated = {gate.figure for gate in options.gates}
    if "still_adversarial" in gated and not replay.summary["were_adversarial"]:
        _say("The suite has no input that is known to be an error, so still_adversarial is 0 for any model.")
        gated.remove("still_adversarial")
    is_guarded = gated.intersection(gates.OF_LABELS) or not has_classes
    return _verdict(replay.summary, options.gates + ([] if is_guarded else [gates.NO_REGRESSION]))


def run_mutate(options: Namespace) -> int:
    score = _mutation_score(dc.load_suite(options.suite), options)
    if options.json:
        printing.print_json(printing.mutation_json(score))
    else:
        printing.print_mutation(score)
    return _verdict(score.summary, options.gates) if score.complete else INTERRUPTED


def run_report(options: Namespace) -> int:
    suite = dc.load_suite(options.suite)
    gates.check_applicable(
        options.gates,
        is_searched=suite.kind == "generate",
        has_classes=bool(suite.metadata.class_names),
        has_accuracy=suite.metadata.accuracy is not None,
    )
    if options.gates and not suite.complete:
        raise InputError(
            f"{options.suite} is an unfinished sweep, so no limit can be checked. Resume it first."
        )
    is_scored = given(options, "example", "mutants", "seed", *OWN_SUBJECT)
    score = _mutation_score(suite, options) if is_scored else None
    if score and not score.complete:
        raise KeyboardInterrupt
    page = getattr(options, "out", Path(options.suite).with_suffix(".html"))
    written = {"report": str(dc.write_report(suite, page, mutation=score, **given(options, "witnesses")))}
    _say(f"Wrote {written['report']}.")
    if "images" in options:
        written["index"] = str(dc.write_images(suite, options.images))
        _say(f"Wrote {len(suite.rows):,} inputs, listed in {written['index']}.")
    _show(suite, options, **written, mutation=score and printing.mutation_json(score))
    return _verdict(printing.suite_json(suite), options.gates)


def _mutation_score(suite: Suite, options: Namespace) -> Any:
    with _stdout_kept_clean():
        return dc.mutation_score(subject_of(options), suite, **given(options, "mutants", "seed"))


def _gated_subject(options: Namespace, is_searched: bool) -> Any:
    subject = subject_of(options)
    facts = {"has_classes": bool(subject.class_names), "has_accuracy": subject.accuracy is not None}
    gates.check_applicable(options.gates, is_searched=is_searched, **facts)
    return subject


def _show(suite: Suite, options: Namespace, **more: Any) -> None:
    if options.json:
        printing.print_json(printing.suite_json(suite) | more)
    else:
        printing.print_suite(suite)


def _verdict(figures: dict[str, Any], limits: list[gates.Gate]) -> int:
    complaints = [complaint for gate in limits if (complaint := gate.complaint(figures))]
    for complaint in complaints:
        _say(complaint)
    return FAILED if complaints else DONE


def _check_replaceable(path: Path) -> None:
    """Measuring again is cheap. Any other file may be someone's work."""
    with contextlib.suppress(InputError):
        if not path.exists() or dc.load_suite(path).kind == "measure":
            return
    raise InputError(f"{path} exists and is not an earlier result of measure. Choose another --out.")


def _stdout_kept_clean() -> contextlib.AbstractContextManager[Any]:
    return contextlib.redirect_stdout(sys.stderr)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _folder(options: Namespace) -> Path:
    return Path(os.path.expanduser(getattr(options, "dir", DEFAULT_FOLDER)))


def _jupyter_args(options: Namespace) -> list[str]:
    arguments = ["--no-browser"] if "no_browser" in options else []
    if "port" in options:
        if not 1 <= options.port <= 65535:
            raise InputError(f"--port must be from 1 to 65535, not {options.port}.")
        arguments.append(f"--port={options.port}")
    return arguments
