"""The solvers by name. Pyomo is slow to load, so GLPK's LPs import it only when the first is built."""

from deepcover_lab.errors import InputError
from deepcover_lab.lp.arrays import Columns, MakeSolver, Solver


def solver_named(name: str) -> MakeSolver:
    """`glpk` is the library in this process, and `glpsol` is GLPK's program."""
    if not isinstance(name, str):
        raise InputError(f"solver must be a name, such as 'glpk', 'glpsol' or 'highs', not {name!r}.")
    if name.lower() == "glpk":
        return _through_glpk
    from deepcover_lab.lp.modelling import through_factory

    return through_factory(name)


def _through_glpk(columns: Columns) -> Solver:
    from deepcover_lab.lp.modelling import ThroughGlpk

    return ThroughGlpk(columns)
