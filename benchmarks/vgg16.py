"""The paper's ImageNet experiment, on the published VGG16 weights (a 553 MB download).

python benchmarks/vgg16.py [PAIRS_FROM_EACH_TWO_LAYERS]
"""

import sys

import numpy as np
from common import peak_megabytes, print_table, replay_independently, timed

import deepcover_lab as dc

CRITERIA = [dc.SS(0.001), dc.SS(0.005), dc.SS(0.01), dc.SV(dc.Boundary(), omega=0.1)]

if __name__ == "__main__":
    subject, sample, rows = dc.example("vgg16"), int(sys.argv[1]) if sys.argv[1:] else 4, []
    for criterion in CRITERIA:
        suite, seconds = timed(dc.generate, subject, criterion, sample=sample)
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
                "s a pair": f"{seconds / suite.total:.0f}",
                "peak GB": f"{peak_megabytes() / 1024:.1f}",
                "not found in": ", ".join(dict.fromkeys(gap.condition.layer for gap in suite.not_found)),
            }
        )
        print_table("VGG16", rows)
