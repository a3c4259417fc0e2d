"""`%deepcover model x y scale=1/255`, after `%load_ext deepcover_lab`."""

import ast
import re
from inspect import signature
from typing import Any

from deepcover_lab.debug.query import NAMES
from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.subject import Subject
from deepcover_lab.widgets.lab import lab

USAGE = "Use %deepcover model x y scale=1/255, with names from the notebook or paths in quotes."


def load_ipython_extension(shell: Any) -> None:
    def deepcover(line: str) -> Any:
        """Open the lab: `%deepcover model x y scale=1/255`, `%deepcover subject`, or `%deepcover` alone."""
        return open_lab([*_arguments(line)], shell.user_ns)

    deepcover._ipython_magic_no_var_expand = True  # type: ignore[attr-defined]
    shell.register_magic_function(deepcover, "line")


def open_lab(arguments: list[tuple[str | None, str]], namespace: dict[str, Any]) -> Any:
    """Each argument is a Python expression of the user's own, with its keyword if it has one."""
    for_lab = [*NAMES, "witness", "suite", "tab"]
    for keyword, _ in arguments:
        if keyword:
            check_choice("option", keyword, [*list(signature(Subject).parameters)[2:], *for_lab])
    try:
        values = [(keyword, eval(code, namespace)) for keyword, code in arguments]
    except NameError as error:
        raise InputError(f"The notebook has no {error.name!r}. {USAGE}") from None
    given = [value for keyword, value in values if not keyword]
    choices = {keyword: value for keyword, value in values if keyword and keyword in for_lab}
    options = {keyword: value for keyword, value in values if keyword and keyword not in for_lab}
    if len(given) in (2, 3):
        return lab(Subject(*given, **options), **choices)
    if len(given) > 3 or options:
        raise InputError(USAGE)
    return lab(*given, **choices)


def _arguments(line: str) -> list[tuple[str | None, str]]:
    """Spaces part the arguments, unless they are inside brackets or quotes."""
    arguments, pending = [], ""
    for word in re.findall(r"\S+\s*", line):
        pending += word
        named = re.fullmatch(r"(\w+)=(.*)", pending.strip())
        keyword, code = (named[1], named[2]) if named else (None, pending.strip())
        try:
            ast.parse(code, mode="eval")
        except SyntaxError:
            continue
        arguments.append((keyword, code.rstrip(",")))
        pending = ""
    if pending:
        raise InputError(f"{pending!r} is not a Python expression. {USAGE}")
    return arguments
