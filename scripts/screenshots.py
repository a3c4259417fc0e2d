"""Make the docs' pictures: `python scripts/screenshots.py`. With a folder, also each look of each example there."""

import itertools
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from jupyter_driver import JupyterServer, NotebookPage, chromium  # noqa: E402
from lab_page import LabPage  # noqa: E402

EXAMPLES = ("mnist", "fashion_cnn", "cancer")
HEIGHT = 1400


def shoot_a_cause(lab: LabPage, path: Path) -> None:
    lab.open_tab("Mistakes")
    lab.root.locator(".dc-cards button").first.click()
    lab.root.locator(".dct-causes button").nth(2).wait_for()
    lab.page.mouse.move(0, 0)
    top, layers = lab.root.bounding_box(), lab.root.locator(".dct-path").bounding_box()
    lab.page.screenshot(path=path, clip=top | {"height": layers["y"] + layers["height"] + 12 - top["y"]})
    lab.open_tab("Explore")


def main(folder: Path | None) -> None:
    names = EXAMPLES if folder else EXAMPLES[:2]
    cells = [f"import deepcover_lab as dc\n\ndc.lab(dc.example({name!r}))" for name in names]
    with (
        tempfile.TemporaryDirectory() as scratch,
        JupyterServer(scratch) as server,
        chromium() as browser,
        NotebookPage(server, browser, cells, viewport=(1440, HEIGHT * len(names))) as notebook,
    ):
        labs = [LabPage(notebook, index).shows() for index in range(len(names))]

        def shoot(lab: LabPage, path: Path) -> None:
            notebook.page.wait_for_timeout(1000)  # for fades and resizing
            lab.root.screenshot(path=path)

        shoot(labs[0], ROOT / "docs" / "lab.png")
        shoot_a_cause(labs[1], ROOT / "docs" / "cause.png")
        for theme, width in itertools.product(("light", "dark"), (1440, 1024)) if folder else ():
            notebook.set_theme(theme)
            notebook.page.set_viewport_size({"width": width, "height": HEIGHT * len(names)})
            for name, lab in zip(names, labs):
                shoot(lab, folder / f"{name}-{theme}-{width}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
