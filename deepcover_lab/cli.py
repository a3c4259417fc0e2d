"""The deepcover-lab command."""

import argparse
import sys
from collections.abc import Sequence

from deepcover_lab.errors import InputError
from deepcover_lab.launch import DEFAULT_FOLDER, launch


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="deepcover-lab", description="Open the DeepCover Lab tutorials in JupyterLab."
    )
    parser.add_argument(
        "--dir", default=DEFAULT_FOLDER, help="the folder for your notebooks (default: %(default)s)"
    )
    parser.add_argument("--port", type=int, help="the port to serve on (default: the first free from 8888)")
    parser.add_argument("--no-browser", action="store_true", help="print the address, and open no browser")
    parser.set_defaults(run=open_tutorials)
    return parser


def open_tutorials(options: argparse.Namespace) -> int:
    jupyter_args = ["--no-browser"] if options.no_browser else []
    if options.port is not None:
        if not 1 <= options.port <= 65535:
            raise InputError(f"--port must be from 1 to 65535, not {options.port}.")
        jupyter_args.append(f"--port={options.port}")
    launch(options.dir, jupyter_args=jupyter_args)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(argv)
    try:
        return options.run(options)
    except InputError as error:
        print(f"deepcover-lab: {error}", file=sys.stderr)
        return 2
