"""Names in the user's notebook, so that a line of Python that the lab shows can be run there."""

from itertools import chain, count
from typing import Any

from IPython import get_ipython


def name_for(value: Any, wanted: str) -> str:
    """What no variable holds gets a new one. No variable is ever changed."""
    if (shell := get_ipython()) is None or shell.user_ns.get(wanted) is value:
        return wanted
    variables = dict(shell.user_ns)
    holding = (name for name in variables if variables[name] is value and name[0] != "_")  # not IPython's own
    numbered = (wanted + f"_{number}" * (number > 1) for number in count(1))
    name = next(chain(holding, (name for name in numbered if name not in variables)))
    shell.user_ns[name] = value
    return name
