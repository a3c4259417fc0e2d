import shutil
from contextlib import ExitStack

import pytest
from jupyter_driver import JupyterServer, NotebookPage, chromium


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with JupyterServer(tmp_path_factory.mktemp("jupyter")) as running:
        yield running


# Not for the whole session: Playwright's event loop would get in the way of other tests' asyncio.
@pytest.fixture(scope="module")
def browser(missing):
    if not shutil.which("chromium"):
        missing("needs chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def open_notebook(browser, server):
    """`open_notebook(cells, app="lab", viewport=(1440, 900), theme="light", run=True)`: a NotebookPage.

    A page error or an outside request fails the test.
    """
    with ExitStack() as pages:
        yield lambda cells, **options: pages.enter_context(NotebookPage(server, browser, cells, **options))


@pytest.fixture(scope="module")
def lone_tab(request, browser, server):
    """The tab that the test module names in `TAB`, alone in a cell as `tab`, on the toy model."""
    name = request.module.TAB
    cell = f"""
import deepcover_lab as dc
from deepcover_lab.widgets.{name.lower()}_tab import {name}Tab
(tab := {name}Tab(dc.example("toy"))).wait()
tab
"""
    with NotebookPage(server, browser, [cell], viewport=(1440, 1400)) as opened:
        opened.page.wait_for_selector(".deepcover-host:not([data-paints='0'])")
        yield opened
