"""Tells IPython which results have a picture. The views load when the first is shown."""

import sys
from typing import Any

PICTURED = ("subject.Subject", "results.Witness", "coverage.suite.Suite", "debug.tracing.Trace")


def register_pictures() -> None:
    if shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        for module, _, name in (f"{__package__}.{path}".rpartition(".") for path in PICTURED):
            shell.display_formatter.formatters["text/html"].for_type_by_name(module, name, _picture)


def _picture(result: Any) -> str:
    from deepcover_lab.views.display import picture

    return picture(result)
