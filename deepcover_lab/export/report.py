"""One HTML file for an assessor: what was tested, on which data, what was left out, and each gap."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date
from html import escape
from importlib.metadata import version
from itertools import chain, starmap, zip_longest
from pathlib import Path
from string import Template

from deepcover_lab.coverage.mutation.scoring import MutationScore
from deepcover_lab.coverage.progress import in_stages
from deepcover_lab.coverage.suite import Suite, check_suite
from deepcover_lab.coverage.summary import percent
from deepcover_lab.errors import InputError, check_count
from deepcover_lab.export import drawings
from deepcover_lab.results import Gap, Uncoverable
from deepcover_lab.search.task import Named
from deepcover_lab.views import tables
from deepcover_lab.views.subject import scaling_text
from deepcover_lab.views.suite import cards, findings
from deepcover_lab.views.suite.cells import Cells, by_layers, legend_html, state_name

PAGE = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
SIGNATURE = "".join(PAGE.splitlines(keepends=True)[:2]).encode()
SHOWN = 60
GOLDEN = 0.6180339887  # sorted by multiples of it, every beginning of a list is spread over the whole
LONGEST_SETTING = 200


def write_report(
    suite: Suite,
    path: str | Path,
    *,
    witnesses: int = SHOWN,
    mutation: MutationScore | None = None,
    progress: bool | Callable[[float], object] = True,
) -> Path:
    """Shows up to `witnesses` witnesses, every gap, and a `mutation_score`. It replaces only an earlier report.

    `progress` may be a function of the share that is done. If that raises, or at an interrupt, no file is touched.
    """
    check_suite(suite)
    check_count("witnesses", witnesses, at_least=0)
    if not isinstance(mutation, MutationScore | None):
        raise InputError(f"mutation must be what mutation_score returns, not a {type(mutation).__name__}.")
    path = Path(os.path.expanduser(path))
    try:
        if path.exists():
            with path.open("rb") as file:
                if file.read(len(SIGNATURE)) != SIGNATURE:
                    raise InputError(f"{path} exists and is not a DeepCover Lab report. Choose another path.")
        path.write_bytes(_page(suite, witnesses, mutation, progress).encode(errors="replace"))
    except OSError as error:
        raise InputError(
            f"The report cannot be written to {path}: {error.strerror}. Choose another path."
        ) from error
    return path


def _page(
    suite: Suite, most: int, mutation: MutationScore | None, progress: bool | Callable[[float], object]
) -> str:
    with in_stages("Report", len(suite.totals) + 3, progress) as work:
        results, panels = by_layers(suite), []
        for total in suite.totals:
            work.next_stage()
            panels.append(Cells(suite, total, results[total[:2]]))
        work.next_stage()
        gaps = _gaps(suite, panels)
        work.next_stage()
        page = _filled(suite, panels, gaps, _witnesses(suite, most), mutation)
        work.next_stage()
    return page


def _filled(
    suite: Suite, panels: list[Cells], gaps: str, witnesses: str, mutation: MutationScore | None
) -> str:
    settings = {"criterion": suite.criterion, "made by": suite.kind} | suite.options
    settings |= {f"{part} fingerprint": digest[:16] for part, digest in suite.metadata.fingerprint.items()}
    settings["report by"] = f"DeepCover Lab {version('deepcover-lab')}, on {date.today()}"
    unscored = "<p>No faults were injected, so this report does not say how many the suite would catch.</p>"
    return Template(PAGE).substitute(
        title=escape(f"{suite.criterion.name} coverage of {suite.metadata.name}"),
        lead=escape(suite.criterion.meaning),
        figures=tables.STYLE
        + tables.headline_html(suite)
        + f"<p>{suite.coverage_note}</p>"
        + legend_html(suite)
        + findings.causes_html(suite),
        tested=_definitions(_tested(suite)),
        left_out="".join(f"<li>{escape(sentence)}</li>" for sentence in _left_out(suite)),
        table=tables.by_layer_html(suite),
        map=legend_html(suite) + f"<div class='figures'>{''.join(map(drawings.map_html, panels))}</div>",
        plots=drawings.layers_html(suite) + drawings.distances_html(suite),
        mutation=unscored if mutation is None else findings.mutation_html(mutation),
        gaps=gaps,
        witnesses=witnesses,
        settings=_definitions({name: _plain(value) for name, value in settings.items() if value is not None}),
    )


def _tested(suite: Suite) -> dict[str, str]:
    about = suite.metadata
    count = "inputs" if about.inputs is None else f"{about.inputs:,} inputs"
    return {
        "model": about.name,
        "layers": ", ".join(
            f"{name} ({' × '.join(map(str, shape))})" for name, shape in about.layers.items()
        ),
        "data": f"{count} of shape {' × '.join(map(str, about.shape))}, {about.dtype}",
        "values": f"from {about.low.min():g} to {about.high.max():g}",
        "scaling": scaling_text(about.scale, about.offset),
        "accuracy": "not known" if about.accuracy is None else f"{percent(about.accuracy)} on that data",
        "witnesses": "each is two inputs that covered their pair when the model itself was run on them",
    }


def _left_out(suite: Suite) -> list[str]:
    top_k, radius = suite.options.get("top_k"), suite.options.get("radius")
    used = {name for total in suite.totals for name in total[:2]}
    unused = ", ".join(name for name in suite.metadata.layers if name not in used)
    sentences = {
        "Only a random sample of the pairs was tested.": suite.all_pairs != suite.total,
        f"These layers are in no chosen pair: {unused}.": unused,
        f"Each decision was paired only with its {top_k} strongest conditions.": top_k,
        "Only the features named under Settings were paired.": suite.options.get("features"),
        f"It was stopped with {suite.remaining:,} pairs to go.": suite.remaining,
        f"No search went further than {radius} of each value's range.": radius,
        "Nothing was searched for or proven: only given inputs count.": suite.kind != "generate",
    }
    return [
        *(note for note in suite.notes if note != suite.coverage_note),
        *(sentence for sentence, applies in sentences.items() if applies),
    ]


def _gaps(suite: Suite, panels: list[Cells]) -> str:
    """A heading for each status, and under it an entry for each cause."""
    causes = defaultdict(list)
    for gap in suite.gaps():
        pairs = [(result.condition, result.decision) for result in gap.results]
        causes[_status(gap)].append((len(pairs), gap.reason, pairs))
    if count := suite.total - len(suite.outcomes):
        pairs = [pair for cells in panels for pair in cells.without_result()]
        reason = "No search has tried these." + f" Only {len(pairs):,} are listed." * (len(pairs) < count)
        causes[state_name(suite, "no result")].append((count, reason, pairs))

    def entry(count: int, reason: str, pairs: list[Named]) -> str:
        text = escape(findings.pairs_text(pairs, suite.criterion.whole_layer))
        return f"<dt>{count:,}</dt><dd>{escape(reason)} <span class='pairs'>{text}</span></dd>"

    entries = "".join(
        f"<h3>{sum(count for count, *_ in some):,} {status}</h3>"
        f"<dl class='gaps'>{''.join(starmap(entry, some))}</dl>"
        for status, some in causes.items()
    )
    return entries or "<p>There are none: every chosen pair is covered.</p>"


def _status(gap: Gap) -> str:
    proofs = sorted({f"{r.scope}, by {r.method}" for r in gap.results if isinstance(r, Uncoverable)})
    return f"{gap.status} {'; '.join(proofs)}".strip()


def _witnesses(suite: Suite, most: int) -> str:
    """Adversarial inputs take up to half of the places, and the layers share the rest."""
    spread = (sorted(numbers, key=lambda n: n * GOLDEN % 1) for numbers in suite.grouped().values())
    others = (suite.witnesses[number] for number in chain(*zip_longest(*spread)) if number is not None)
    shown = list(dict.fromkeys(chain(cards.adversarial_examples(suite)[: most // 2], others)))[:most]
    note = f"All {suite.covered:,} witnesses."
    if len(shown) < suite.covered:
        note = f"This page shows only {len(shown):,} of the {suite.covered:,} witnesses; the suite holds them all."
    if suite.metadata.picture:
        note += " Each card has the two inputs and their difference, amplified: orange is up, blue is down."
    if suite.metadata.class_names:
        note += " The model's two labels are in bold."
    drawn = "".join(cards.card_html(witness, suite.metadata) for witness in shown)
    return f"<p>{note}</p><div class='cards'>{drawn}</div>"


def _definitions(texts: Mapping[str, str]) -> str:
    return "".join(f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in texts.items())


def _plain(value: object) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return text[:LONGEST_SETTING] + "…" * (len(text) > LONGEST_SETTING)
