"""Make the docs' pictures: `python scripts/screenshots.py`. With a folder, also every tab there, on a small screen.

A guide's picture shows what that guide's own samples make.
"""

import io
import re
import shlex
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from jupyter_driver import THEMES, JupyterServer, NotebookPage, chromium  # noqa: E402
from lab_page import LabPage  # noqa: E402

DOCS, PROJECTOR = (1440, 1400), {"width": 1280, "height": 720}
REPORT = {"width": 1008, "height": 1400}


def samples(guide: str, language: str = "python") -> list[str]:
    text = (ROOT / "docs" / "guides" / f"{guide}.md").read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def opened(notebook: NotebookPage, code: str) -> LabPage:
    """`code` makes a lab, which takes the last one's place."""
    notebook.execute("room.children = []")
    notebook.page.locator(".dc-title").wait_for(state="detached")
    notebook.execute(f"room.children = [lab := {code}]; lab.wait()")
    notebook.page.locator(".dc-title").wait_for()
    return LabPage(notebook)


def shoot(name: str, top, bottom) -> None:
    """From one element down to another, in 256 colours."""
    for part in (top, bottom):
        part.wait_for()
    top.page.mouse.move(0, 0)
    top.page.wait_for_timeout(2000)  # for resizing
    top.evaluate("part => part.scrollIntoView()")
    first, last = top.bounding_box(), bottom.bounding_box()
    png = top.page.screenshot(clip=first | {"height": last["y"] + last["height"] + 4 - first["y"]})
    picture = Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
    picture.save(ROOT / "docs" / "pictures" / f"{name}.png", optimize=True)


def shoot_the_readme(notebook: NotebookPage) -> None:
    lab = opened(notebook, "dc.lab(dc.example('mnist'))").shows()
    shoot("lab", lab.root, lab.root.locator(".dc-answer"))


def shoot_teach(notebook: NotebookPage) -> None:
    notebook.execute("\n".join(samples("teach")))
    lab = opened(notebook, "lab")
    shoot("plane", lab.root, lab.root.locator(".dc-plane"))


def shoot_debug(notebook: NotebookPage) -> None:
    notebook.execute(samples("debug")[0])
    lab = opened(notebook, "dc.lab(subject, tab='Mistakes')")
    lab.root.locator(".dc-cards button").first.click()
    lab.root.locator(".dct-causes button").nth(2).wait_for()
    shoot("cause", lab.root, lab.root.locator(".dct-path"))


def shoot_test(notebook: NotebookPage) -> None:
    notebook.execute("\n".join(samples("test")))
    lab = opened(notebook, "dc.lab(subject, suite='suite.npz')")
    shoot("coverage", lab.root, lab.root.locator(".dc-sweep .dc-card").first)
    with notebook.context.browser.new_context(viewport=REPORT, offline=True) as context:
        page = context.new_page()
        page.goto((notebook.server.root / "report.html").as_uri())
        shoot("report", page.locator("main"), page.locator("h2:text('Limits of this test') + ul"))


def shoot_release(notebook: NotebookPage) -> None:
    generate = shlex.split(samples("release", "sh")[0].splitlines()[0])[1:]
    notebook.execute(samples("release")[0])
    notebook.execute(f"import os, deepcover_lab.cli as cli; os.remove('suite.npz'); cli.main({generate})")
    lab = opened(notebook, "dc.lab(dc.Subject('released.keras', 'test.npz', scale=1 / 255))")
    notebook.execute("lab.explain(dc.load_suite('suite.npz').replay('candidate.keras'))")
    lab.root.locator(".dct-causes button").nth(3).wait_for()
    shoot("versions", lab.root, lab.root.locator(".dct-path"))


def shoot_every_tab(lab: LabPage, folder: Path) -> None:
    lab.tab.execute("lab.tab = 'Coverage'")
    lab.root.get_by_role("button", name="Generate").click()
    for theme in THEMES:
        lab.tab.set_theme(theme)
        for title in lab.root.get_by_role("tab").all_inner_texts():
            lab.open_tab(title)
            lab.page.wait_for_timeout(1500)
            lab.tab.execute(f"lab.{title.lower()}.wait()")
            lab.root.evaluate("lab => lab.scrollIntoView()")
            lab.page.wait_for_timeout(500)
            lab.page.screenshot(path=folder / f"{title.lower()}-{theme}.png")


def main(folder: Path | None) -> None:
    cell = "import deepcover_lab as dc, ipywidgets\n(room := ipywidgets.VBox())"
    with (
        tempfile.TemporaryDirectory() as scratch,
        JupyterServer(scratch) as server,
        chromium() as browser,
        NotebookPage(server, browser, [cell], viewport=DOCS) as notebook,
    ):
        for shoot_page in shoot_the_readme, shoot_teach, shoot_debug, shoot_test, shoot_release:
            shoot_page(notebook)
        if folder:
            notebook.page.set_viewport_size(PROJECTOR)
            lab = opened(notebook, "dc.lab(dc.example('moons'))")  # it has all the tabs
            shoot_every_tab(lab.shows(), folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
