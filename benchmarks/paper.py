"""Sweeps the paper's networks, and times that beside the paper's method.

python benchmarks/paper.py MODEL_FOLDER DATA [--parts default criteria goals cover curves workers]
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from baseline import paper_seconds
from bokeh.io import save
from common import print_table, random_pairs, replay_independently, timed
from scipy.stats import gmean

import deepcover_lab as dc
from deepcover_lab.coverage.summary import percent
from deepcover_lab.data.reading import read_data
from deepcover_lab.models.keras.files import load_file

QUIET = {"workers": 1, "progress": False}


class Net:
    def __init__(self, path, data):
        self.name, self.model, self.data = path.stem, load_file(path), data
        self.subject = self.fresh()

    def fresh(self):
        return dc.Subject(self.model, self.data.x, self.data.y, scale=1 / 255, name=self.name)

    def sweep(self, criterion, **options):
        """The suite and its seconds, charged from `Subject(...)` on."""
        suite, seconds = timed(lambda: dc.generate(self.fresh(), criterion, **QUIET | options))
        replay_independently(self.subject, suite.witnesses)
        return suite, seconds


@cache
def baseline(net, criterion="SS"):
    return paper_seconds(net.subject, criterion).mean()


def speed_up(net, suite, seconds):
    return baseline(net) / (seconds / suite.total)


def default(nets):
    """SS with no options."""
    rows = []
    for net in nets:
        suite, seconds = net.sweep("SS")
        shares = {
            name: np.sum([getattr(w, name) for w in suite.witnesses]) / suite.total
            for name in ("decisive", "moved")
        }
        rows.append(
            {"net": net.name, "pairs": f"{suite.total:,}", "covered": percent(suite.coverage)}
            | {name: percent(share) for name, share in shares.items()}
            | {"sweep, s": f"{seconds:.1f}", "paper's method, ms a pair": round(1000 * baseline(net))}
            | {"times quicker": round(speed_up(net, suite, seconds))}
        )
    print_table(f"SS; geometric mean {gmean([row['times quicker'] for row in rows]):.0f} times quicker", rows)


def criteria(nets):
    rows = []
    for net in nets:
        suites = {name: net.sweep(name, sample=200)[0] for name in ("SV", "VS", "VV", "DS", "DV")}
        rows.append({"net": net.name} | {name: _shares(suite, "decisive") for name, suite in suites.items()})
    print_table("200 pairs from each two layers: % covered (% decisive)", rows)


def goals(nets):
    rows = []
    for net in nets:
        suite, seconds = net.sweep("SS", goal="closest")
        row = {
            "net": net.name,
            "closest": _shares(suite, "decisive"),
            "times quicker": round(speed_up(net, suite, seconds)),
        }
        rows.append(
            row
            | {g: _shares(net.sweep("SS", goal=g, sample=200)[0], g) for g in ("adversarial", "sensitive")}
        )
    print_table("SS: % covered (% that meet the goal; for closest, % decisive)", rows)


def _shares(suite, flag):
    flagged = sum(getattr(witness, flag) for witness in suite.witnesses)
    return f"{100 * suite.covered / suite.total:.4g} ({100 * flagged / suite.total:.3g})"


def cover(nets):
    rows = []
    for net in nets:
        row = {"net": net.name}
        for name in ("SS", "SV", "VS", "VV"):
            results, seconds = zip(
                *(timed(dc.cover, net.subject, name, *pair) for pair in random_pairs(net.subject, 200))
            )
            found = [result for result in results if result]
            replay_independently(net.subject, found)
            row[name] = (
                f"{len(found)}, {1000 * np.median(seconds):.0f} ms, {baseline(net, name) / np.median(seconds):.0f}x"
            )
            if name == "SS":
                row["SS decisive"] = f"{np.mean([witness.decisive for witness in found]):.1%}"
                row["SS by LP"] = f"{np.mean([witness.method == 'lp' for witness in found]):.1%}"
        rows.append(row)
    print_table("cover on 200 pairs: found, median time, times quicker than the paper's method", rows)


def curves(nets):
    suites = [net.sweep("SS", goal="adversarial", starts="random", sample=100)[0] for net in nets]
    save(dc.plot_distances(*suites).model, "distances.html", "inline", "Adversarial examples by distance")
    print("\nThe distance curves are in distances.html.")


def workers(nets):
    one, two = (nets[-1].sweep("SS", goal="adversarial", workers=count)[1] for count in (1, 2))
    print(
        f"\nAn adversarial sweep of {nets[-1].name}: {one:.1f} s on one worker, {two:.1f} s on two: {one / two:.2f}x"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (default, criteria, goals, cover, curves, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["default"])
    arguments = parser.parse_args()
    files = sorted(
        [*arguments.models.glob("*.keras"), *arguments.models.glob("*.h5")], key=lambda f: (len(f.stem), f)
    )
    data = read_data(arguments.data)
    nets = [Net(file, data) for file in files]
    for name in arguments.parts:
        parts[name](nets)
