"""The manual's samples run, a page at a time in an empty folder, and its links lead somewhere."""

import importlib.util
import re
import shlex
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest

from deepcover_lab.cli import main
from deepcover_lab.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def for_each(paths):
    return pytest.mark.parametrize("page", paths, ids=lambda path: path.relative_to(ROOT).as_posix())


def markdown(page):
    if page.suffix == ".ipynb":
        return "\n".join(cell.source for cell in nbformat.read(page, 4).cells if cell.cell_type == "markdown")
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return [code for kind, code in BLOCK.findall(markdown(page)) if kind == language]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", markdown(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative one, as a path and an anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", markdown(page)))
    return [((page.parent / path if path else page).resolve(), anchor) for path, anchor in found]


@for_each([page for page in PAGES if blocks(page, "python")])
def test_the_samples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, missing, capsys):
    """What a search finds may differ by machine, so a page's outputs are compared only up to its first."""
    if "import torch" in "".join(blocks(page, "python")) and not importlib.util.find_spec("torch"):
        missing("needs PyTorch")
    monkeypatch.chdir(tmp_path)
    names, has_searched = {}, False
    for (kind, code), (next_kind, shown) in pairwise([*BLOCK.findall(markdown(page)), ("", "")]):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
            printed = capsys.readouterr().out
            has_searched |= "dc.cover(" in code or "dc.generate(" in code
            assert printed == shown or next_kind != "text" or has_searched


@for_each(PAGES + NOTEBOOKS)
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_every_page_and_picture_is_linked_to():
    linked = {path for page in PAGES for path, _ in links(page) if path != page.resolve()}
    files = [path for path in (ROOT / "docs").rglob("*") if path.suffix in (".md", ".png")]
    assert [path.name for path in files if path.resolve() not in linked] == []


def test_the_shell_takes_every_command_shown():
    code = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    commands = re.findall(r"^deepcover-lab (.*)", code, re.MULTILINE)
    assert commands
    for command in commands:
        build_parser().parse_args(shlex.split(command))


@pytest.mark.parametrize("command", ["open", "measure", "generate", "check", "mutate", "report"])
def test_the_reference_has_every_flag(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")  # so that no flag is broken at a hyphen
    assert main([command, "--help"]) == 0
    texts = capsys.readouterr().out, markdown(ROOT / "docs" / "reference" / "command-line.md")
    offered, described = (set(re.findall(r"--[a-z][\w-]*", text)) for text in texts)
    assert offered and offered <= described
