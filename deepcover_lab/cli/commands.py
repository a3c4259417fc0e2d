"""What each command does. Each returns its exit code."""

import contextlib
import os
import sys
from argparse import Namespace
from itertools import count
from pathlib import Path
from typing import Any

import deepcover_lab as dc
from deepcover_lab.cli import printing
from deepcover_lab.cli.arguments import PAIRS, criterion_of, given, subject_call, subject_of
from deepcover_lab.cli.launch import DEFAULT_FOLDER, launch
from deepcover_lab.cli.parser import DONE, FAILED, INTERRUPTED
from deepcover_lab.cli.text import printable
from deepcover_lab.coverage.suite import Suite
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
        _check_replaceable(Path(options.out).expanduser())
    with _stdout_kept_clean():
        suite = dc.measure(subject_of(options), criterion, **given(options, *PAIRS, "reference"))
        if "out" in options:
            suite.save(options.out)
            _say(f"Saved {options.out}.")
        neighbours = suite.neighbours(**widths)
    _show(suite, options, neighbours=printing.records(neighbours))
    if not options.json:
        printing.print_neighbours(neighbours)
    return _verdict(printing.suite_json(suite), options)


def run_generate(options: Namespace) -> int:
    criterion, path = criterion_of(options), getattr(options, "out", None)
    settings = given(options, *PAIRS, "goal", "radius", "starts", "method", "workers")
    with _stdout_kept_clean():
        subject = subject_of(options)
        fill = dc.load_suite(options.fill, subject) if "fill" in options else None
        suite = dc.generate(
            subject, criterion, fill=fill, path=path, progress=sys.stderr.isatty(), **settings
        )
    if not suite.complete and path is None:
        path = next(name for n in count(1) if not os.path.lexists(name := f"interrupted-{n}.npz"))
        suite.save(path)
    _show(suite, options, file=path)
    if not suite.complete:
        _say(f"Interrupted. The work is saved: to carry on, run the same command with --out {path}")
        return INTERRUPTED
    return _verdict(printing.suite_json(suite), options)


def run_check(options: Namespace) -> int:
    if ("model" in options) == ("example" in options):
        raise InputError("Give the MODEL to check the suite on, or else --example.")
    suite = dc.load_suite(options.suite)
    with _stdout_kept_clean():
        replay = suite.replay(options.model if "model" in options else dc.example(options.example).model)
    if options.json:
        printing.print_json(replay.summary | {"suite": printing.suite_json(replay.suite)})
    else:
        printing.print_replay(replay)
    return _verdict(replay.summary, options)


def run_report(options: Namespace) -> int:
    suite = dc.load_suite(options.suite)
    page = getattr(options, "out", Path(options.suite).with_suffix(".html"))
    written = {"report": str(dc.write_report(suite, page, **given(options, "witnesses")))}
    _say(f"Wrote {written['report']}.")
    if "images" in options:
        written["index"] = str(dc.write_images(suite, options.images))
        _say(f"Wrote {len(suite.inputs):,} inputs, listed in {written['index']}.")
    _show(suite, options, **written)
    return _verdict(printing.suite_json(suite), options)


def _show(suite: Suite, options: Namespace, **more: Any) -> None:
    if options.json:
        printing.print_json(printing.suite_json(suite) | more)
    else:
        printing.print_suite(suite)


def _verdict(figures: dict[str, Any], options: Namespace) -> int:
    complaints = [complaint for gate in options.gates if (complaint := gate.complaint(figures))]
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
    return Path(getattr(options, "dir", DEFAULT_FOLDER)).expanduser()


def _jupyter_args(options: Namespace) -> list[str]:
    arguments = ["--no-browser"] if "no_browser" in options else []
    if "port" in options:
        if not 1 <= options.port <= 65535:
            raise InputError(f"--port must be from 1 to 65535, not {options.port}.")
        arguments.append(f"--port={options.port}")
    return arguments
