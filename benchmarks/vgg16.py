"""The paper's ImageNet experiment, on the published VGG16 weights (a 553 MB download).

python benchmarks/vgg16.py [--sample PAIRS_FROM_EACH_TWO_LAYERS] [--parts 0.1 0.5 1 boundary]
"""

import argparse
import time

import numpy as np
from common import peak_megabytes, print_table, replay_independently

import deepcover_lab as dc

CRITERIA = {
    "0.1": dc.SS(0.001),
    "0.5": dc.SS(0.005),
    "1": dc.SS(0.01),
    "boundary": dc.SV(dc.Boundary(), omega=0.1),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=4)
    parser.add_argument("--parts", nargs="+", choices=CRITERIA, default=list(CRITERIA))
    arguments = parser.parse_args()
    subject, rows = dc.example("vgg16"), []
    for criterion in map(CRITERIA.get, arguments.parts):
        started = time.process_time()
        suite = dc.generate(subject, criterion, goal="closest", sample=arguments.sample)
        seconds, peak = time.process_time() - started, peak_megabytes()
        replay_independently(subject, suite.witnesses, suite.ranges, batch=1)
        levels = 255 * suite.distances
        rows.append(
            {
                "criterion": criterion,
                "pairs": suite.total,
                "covered": f"{suite.coverage:.1%}",
                "decisive": f"{suite.decisive_share:.0%}",
                "adversarial": f"{suite.adversarial_share:.1%}",
                "grey levels: median, mean, most": f"{np.median(levels):.0f}, {levels.mean():.1f}, {levels.max():.0f}",
                "CPU s a pair": f"{seconds / suite.total:.0f}",
                "peak GB (with the oracle)": f"{peak / 1024:.1f} ({peak_megabytes() / 1024:.1f})",
                "not found in": ", ".join(dict.fromkeys(gap.condition.layer for gap in suite.not_found)),
            }
        )
        print_table("VGG16", rows)
