"""`mutation_score`: the share of small faults that a suite catches, beside as many plain inputs."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deepcover_lab.coverage.mutation.mutants import Mutant, draw_mutants
from deepcover_lab.coverage.suite import Suite, check_suite
from deepcover_lab.coverage.summary import percent
from deepcover_lab.coverage.sweep.run import SHOW_EVERY_S, next_time
from deepcover_lab.errors import InputError, Option, check_count
from deepcover_lab.inputs.runner import Runner
from deepcover_lab.network.arrays import Array
from deepcover_lab.progress_bar import progress_bar
from deepcover_lab.subject import Subject, check_subject

MAX_MUTANTS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class MutationScore:
    """A mutant is caught if it gives a wrong label to an input that the model labels rightly."""

    mutants: list[Mutant]  # those that have been tried
    caught: Array  # (mutants, 2): by the suite's inputs, and by the plain ones
    inputs: int  # the suite's that the model is known to label rightly
    plain_inputs: int  # as many, unless the data has fewer
    complete: bool

    def __repr__(self) -> str:
        return (
            f"<MutationScore: {self.inputs:,} inputs of the suite catch {percent(self.score)} of "
            f"{len(self.mutants):,} mutants{'' if self.complete else ' so far'}, "
            f"and {self.plain_inputs:,} plain inputs {percent(self.plain)}>"
        )

    @property
    def score(self) -> float:
        return int(self.caught[:, 0].sum()) / max(len(self.mutants), 1)

    @property
    def plain(self) -> float:
        """The score of the subject's own inputs, drawn at random."""
        return int(self.caught[:, 1].sum()) / max(len(self.mutants), 1)

    @property
    def survivors(self) -> list[Mutant]:
        """Those that the suite missed. Some may change no label anywhere, as in a dead neuron."""
        return [mutant for mutant, is_caught in zip(self.mutants, self.caught[:, 0]) if not is_caught]

    @property
    def summary(self) -> dict[str, Any]:
        counts = {"mutants": len(self.mutants), "survivors": len(self.survivors)}
        return counts | {name: getattr(self, name) for name in ("score", "plain", "inputs", "plain_inputs")}

    def by_kind(self) -> pd.DataFrame:
        return self._by("kind")

    def by_layer(self) -> pd.DataFrame:
        return self._by("layer")

    def _by(self, name: str) -> pd.DataFrame:
        index = pd.Index([getattr(mutant, name) for mutant in self.mutants], name=name)
        groups = pd.DataFrame(self.caught, index, ["score", "plain"]).groupby(name, sort=name == "layer")
        return groups.agg(mutants=("score", "size"), score=("score", "mean"), plain=("plain", "mean"))


def mutation_score(
    subject: Subject,
    suite: Suite,
    mutants: int = 400,
    seed: int = 0,
    *,
    progress: bool | Callable[[MutationScore], None] = True,
    cancelled: Callable[[], bool] = bool,
) -> MutationScore:
    """Put small faults in the model's weights, one at a time, and count those that turn a right label wrong.

    The user's model is run with the faulty weights in place of its own, and is never changed. `progress` may be a
    function of the score so far. An interrupt, or `cancelled()` turning true, returns the score so far.
    """
    check_subject(subject)
    check_count("mutants", mutants)
    check_count("seed", seed, at_least=0)
    if mutants > MAX_MUTANTS:
        raise InputError(Option("mutants", python="mutants"), f" can be at most {MAX_MUTANTS:,}.")
    own, plain = _test_sets(subject, suite, np.random.default_rng([seed, 0]))
    tried: list[tuple[Mutant, list[bool]]] = []

    def so_far() -> MutationScore:
        caught = np.array([both for _, both in tried], bool).reshape(-1, 2)
        done = [mutant for mutant, _ in tried]
        return MutationScore(done, caught, len(own.x), len(plain.x), len(done) == mutants)

    next_show = 0.0
    with contextlib.suppress(KeyboardInterrupt), progress_bar(progress, "Faults", "mutants", mutants) as bar:
        for mutant in draw_mutants(subject.runner.model, mutants, np.random.default_rng([seed, 1])):
            faulty = replace(subject.runner, model=mutant.of(subject.runner.model))
            caught = _catches([own, plain], faulty, cancelled)
            if cancelled():
                break
            tried.append((mutant, caught))
            bar.update()
            if callable(progress) and (started := time.monotonic()) >= next_show:
                progress(so_far())
                next_show = next_time(started, SHOW_EVERY_S)
    return so_far()


class Tests(NamedTuple):
    x: Array
    labels: Array

    @classmethod
    def narrowest_first(cls, runner: Runner, x: Array, labels: Array) -> Tests:
        """By the label's lead, so that most mutants are caught by the first batch."""
        head = runner.head
        leads = [head.lead(u[head.layer], labels[rows])[0] for rows, u in runner.batches(x, [head.layer])]
        order = np.argsort(np.concatenate(leads))
        return cls(x[order], labels[order])


def _catches(sets: Sequence[Tests], faulty: Runner, cancelled: Callable[[], bool]) -> list[bool]:
    """For each set. They share each batch, since a model runs a whole one however few inputs it gets."""
    caught, done = [False] * len(sets), 0
    while not cancelled():
        left = [n for n, tests in enumerate(sets) if not caught[n] and done < len(tests.x)]
        if not left:
            break
        rows = slice(done, done + max(1, faulty.model.batch // len(left)))
        done = rows.stop
        parts = [sets[n].x[rows] for n in left]
        u = faulty.values(np.concatenate(parts), [faulty.head.layer])[faulty.head.layer]
        for n, labels in zip(left, np.split(faulty.head.labels(u), np.cumsum([*map(len, parts)]))):
            caught[n] = bool((labels != sets[n].labels[rows]).any())
    return caught


def _test_sets(subject: Subject, suite: Suite, rng: np.random.Generator) -> tuple[Tests, Tests]:
    check_suite(suite)
    if not subject.head.classes:
        raise InputError("A mutant is caught by a wrong label, and a regressor has no labels.")
    suite = suite.confirmed_on(subject)
    is_right, right = suite.predictions == suite.truth, np.flatnonzero(subject.predictions == subject.truth)
    if not (is_right.any() and len(right)):
        raise InputError("The suite has no input that the model labels rightly, so it can catch no fault.")
    drawn = rng.permutation(right)[: is_right.sum()]
    return (
        Tests.narrowest_first(subject.runner, suite.rows[is_right], suite.truth[is_right]),
        Tests.narrowest_first(subject.runner, subject.samples.x[drawn], subject.truth[drawn]),
    )
