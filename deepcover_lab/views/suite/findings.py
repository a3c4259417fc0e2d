"""What a suite shows beyond its coverage: why its gaps are gaps, and how many injected faults it catches."""

from collections import defaultdict
from collections.abc import Iterable
from html import escape

from deepcover_lab.coverage.mutation.scoring import MutationScore
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.summary import percent
from deepcover_lab.search.task import Named
from deepcover_lab.views import palette
from deepcover_lab.views.names import feature_name
from deepcover_lab.views.tables import table_html, tiles_html
from deepcover_lab.views.text import ranges

CAUSES = 3


def causes_html(suite: Suite) -> str:
    """The largest causes, a line each. Nothing if no search left a gap."""
    if not (gaps := suite.gaps()):
        return ""
    explained, count = (sum(len(gap.results) for gap in some) for some in (gaps[:CAUSES], gaps))
    heading = (
        f"The {CAUSES} largest causes explain {explained:,} of {count:,} gaps"
        if explained < count
        else "The gaps, by cause"
    )
    lines = "".join(f"<li>{escape(str(gap))}</li>" for gap in gaps[:CAUSES])
    return f"<b>{heading}</b><ul class='dc-causes'>{lines}</ul>"


def pairs_text(pairs: Iterable[Named], whole_layer: bool) -> str:
    """Every pair, in few words: conditions that share their decisions are named together."""
    decisions, conditions, texts = defaultdict(list), defaultdict(list), []
    for condition, decision in pairs:
        if len(decision.neurons) > 1 or (len(condition.neurons) > 1 and not whole_layer):
            texts.append(
                f"{condition.layer if whole_layer else feature_name(condition)} → {feature_name(decision)}"
            )
        else:
            decisions[condition.layer, condition.neurons[0], decision.layer].append(decision.neurons[0])
    for (source, neuron, target), numbers in decisions.items():
        conditions[source, f"{target}[{ranges(numbers)}]"].append(neuron)
    for (source, fed), numbers in conditions.items():
        texts.append(f"{source}{'' if whole_layer else f'[{ranges(numbers)}]'} → {fed}")
    return "; ".join(texts)


def mutation_html(score: MutationScore) -> str:
    if not (count := len(score.mutants)):
        return ""
    plain = "as many" if score.plain_inputs == score.inputs else f"all {score.plain_inputs:,}"
    tiles = [
        (
            percent(score.score),
            f"of {count:,} injected faults are caught by the suite's {score.inputs:,} inputs",
            palette.CONDITION,
        ),
        (percent(score.plain), f"are caught by {plain} plain inputs", palette.MUTED),
    ]
    rows = [
        [str(kind), f"{int(row['mutants']):,}", percent(row["score"]), percent(row["plain"])]
        for kind, row in score.by_kind().dropna().iterrows()
    ]
    note = "A fault is caught if it turns a right label wrong. The goal “sensitive” is made to catch them."
    note += "" if score.complete else " Not all the faults have been tried."
    table = table_html([["fault", "injected", "caught by the suite", "by plain inputs"], *rows])
    return f"{tiles_html(tiles)}{table}<div class='dc-note'>{note}</div>"
