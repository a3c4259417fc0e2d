"""Make the docs' pictures: `python scripts/screenshots.py`. With a folder, also every tab there, on a small screen."""

import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from jupyter_driver import THEMES, JupyterServer, NotebookPage, chromium  # noqa: E402
from lab_page import LabPage  # noqa: E402

DOCS, PROJECTOR = (1440, 1400), {"width": 1280, "height": 720}


def shoot_a_cause(lab: LabPage, path: Path) -> None:
    lab.open_tab("Mistakes")
    lab.root.locator(".dc-cards button").first.click()
    lab.root.locator(".dct-causes button").nth(2).wait_for()
    lab.page.mouse.move(0, 0)
    top, layers = lab.root.bounding_box(), lab.root.locator(".dct-path").bounding_box()
    lab.page.screenshot(path=path, clip=top | {"height": layers["y"] + layers["height"] + 12 - top["y"]})
    lab.open_tab("Explore")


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

        def opened(name: str) -> LabPage:
            notebook.execute(f"room.children = [lab := dc.lab(dc.example({name!r}))]; lab.wait()")
            notebook.page.locator(".dc-title b", has_text=name).wait_for()
            lab = LabPage(notebook).shows()
            notebook.page.wait_for_timeout(1000)  # for resizing
            return lab

        opened("mnist").root.screenshot(path=ROOT / "docs" / "lab.png")
        shoot_a_cause(opened("fashion_cnn"), ROOT / "docs" / "cause.png")
        notebook.page.set_viewport_size(PROJECTOR)
        if folder:
            shoot_every_tab(opened("moons"), folder)  # of the examples, it has all the tabs


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
