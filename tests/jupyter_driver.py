"""Drive a real Jupyter server with Chromium: for tests, benchmarks and screenshots.

with JupyterServer(folder) as server, chromium() as browser:
    with NotebookPage(server, browser, ["1 + 1"], app="lab", theme="dark") as notebook:
        notebook.page.screenshot(path="lab.png")
"""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import nbformat
from jupyter_client import BlockingKernelClient
from playwright.sync_api import expect, sync_playwright

TIMEOUT = int(os.environ.get("DEEPCOVER_BROWSER_TIMEOUT", 90))  # seconds
expect.set_options(timeout=1000 * TIMEOUT)  # its own few seconds are too short for a busy machine
THEMES = {"light": "JupyterLab Light", "dark": "JupyterLab Dark"}
KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}

# What these applications do on a page with nothing of ours on it. The requests are still blocked.
NOT_OURS = {
    "notebook": r"page error: TypeError: .*\(reading 'schema'\)\s+at \S+/static/notebook/notebook_core",
    "voila": r"outside request: \S+/(@fortawesome/fontawesome-free@|ajax/libs/mathjax/)",
}


def wait_until(condition, what, sleep=time.sleep):
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        sleep(0.05)
    return value


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


class JupyterServer:
    """What `deepcover-lab` starts, with all its files under `folder`. It serves Notebook 7 and Voila too."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.root = self.folder / "notebooks"
        self.log = self.folder / "server.log"
        self.token = secrets.token_hex(16)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        scratch = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
        scratch += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
        self.env = os.environ | {name: str(self.folder / name.lower()) for name in scratch}
        self.env["JUPYTER_TOKEN"] = self.token
        self.runtime = Path(self.env["JUPYTER_RUNTIME_DIR"])

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        code = "import sys, deepcover_lab.cli.launch as m; m.launch(sys.argv[1], jupyter_args=sys.argv[2:])"
        options = [f"--port={self.port}", "--no-browser", "--ServerApp.port_retries=0"]
        options += [f"--{app}.expose_app_in_browser=True" for app in ("LabApp", "JupyterNotebookApp")]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", code, self.root, *options],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self._answers, "the Jupyter server")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(TIMEOUT)

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.api("api/status")
        except OSError:
            return False

    def api(self, path, method="GET", body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(f"{self.url}/{path}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.loads(reply.read() or "null")


class Tab:
    """A browser tab on the server. Closing it fails if there was a page error or an outside request."""

    app = "lab"

    def __init__(self, server, browser, *, viewport=(1440, 900), theme="light"):
        self.server = server
        self.theme = theme
        self.problems = []
        self.context = browser.new_context(viewport={"width": viewport[0], "height": viewport[1]})
        self.context.set_default_timeout(TIMEOUT * 1000)
        self.context.route(lambda url: not url.startswith(f"{server.url}/"), self._refuse)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self._report(f"page error: {error.stack or error}"))
        settings = {"raw": json.dumps({"theme": THEMES[theme]})}
        server.api("lab/api/settings/@jupyterlab/apputils-extension:themes", "PUT", settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _report(self, problem):
        if not (self.app in NOT_OURS and re.match(NOT_OURS[self.app], problem)):
            self.problems.append(problem)

    def _refuse(self, route):
        self._report(f"outside request: {route.request.url}")
        route.abort()

    def visit(self, path, query=""):
        self.page.goto(f"{self.server.url}/{path}?token={self.server.token}&{query}")

    def wait_until(self, condition, what="a condition"):
        return wait_until(condition, what, lambda seconds: self.page.wait_for_timeout(seconds * 1000))

    def command(self, name, **arguments):
        """Run a command of JupyterLab or Notebook 7 to its end."""
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def set_theme(self, theme):
        self.command("apputils:change-theme", theme=THEMES[theme])
        self.page.wait_for_selector(f"body[data-jp-theme-name='{THEMES[theme]}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def close(self):
        """Close the tab, and stop every kernel of the server."""
        self.context.close()
        for kernel in self.server.api("api/kernels"):
            self.server.api(f"api/kernels/{kernel['id']}", "DELETE")
        assert not self.problems, "\n".join(self.problems)


class NotebookPage(Tab):
    """A new notebook of `cells` (code, or nbformat cells), open and run in "lab", "notebook" or "voila"."""

    def __init__(self, server, browser, cells, *, app="lab", run=True, **look):
        super().__init__(server, browser, **look)
        self.app = app
        self.path = server.root / f"{secrets.token_hex(4)}.ipynb"
        self._client = None
        cells = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC}), self.path)
        if app == "voila":
            self.visit(f"voila/render/{self.path.name}", f"theme={self.theme}")
            return
        route = {"lab": f"lab/workspaces/{self.path.stem}/tree", "notebook": "notebooks"}[app]
        self.visit(f"{route}/{self.path.name}")
        self._wait_for_kernel()
        if run:
            self.run_all()

    def _wait_for_kernel(self):
        self.page.wait_for_function("""() => {
            const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel
            return kernel?.connectionStatus === "connected" && kernel.status === "idle"
        }""")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def run_all(self):
        """Run every cell, and fail if one raises."""
        self.command("notebook:run-all-cells")
        cells = self.page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells")
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        errors = ["\n".join(output["traceback"]) for output in outputs if output["output_type"] == "error"]
        assert not errors, errors[0]

    def execute(self, code):
        """Run more code in the notebook's kernel, and return what it prints."""
        printed = []

        def collect(message):
            if message["msg_type"] == "stream" and message["content"]["name"] == "stdout":
                printed.append(message["content"]["text"])

        reply = self._kernel().execute_interactive(code, output_hook=collect, timeout=TIMEOUT)["content"]
        assert reply["status"] == "ok", "\n".join(reply.get("traceback", [reply["status"]]))
        return "".join(printed)

    def value(self, expression):
        """The value of a Python expression in the kernel, by way of JSON."""
        return json.loads(self.execute(f"print(__import__('json').dumps({expression}))"))

    def _kernel(self):
        if self._client is None:
            if self.app == "voila":
                script = "JSON.parse(document.getElementById('jupyter-config-data').textContent).kernelId"
            else:
                script = "jupyterapp.shell.currentWidget.sessionContext.session.kernel.id"
            self._client = KernelClient(self.server.runtime / f"kernel-{self.page.evaluate(script)}.json")
        return self._client

    def save(self):
        """Save the notebook, and return its path."""
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        return self.path

    def restart(self):
        """Restart the kernel, and leave the page as it is."""
        self._disconnect()
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self._wait_for_kernel()

    def reload(self):
        """Save, then reload the page. The kernel lives on, except in Voila, which starts a new one."""
        if self.app == "voila":
            self._disconnect()
            self.page.reload()
        else:
            self.save()
            self.visit(self.page.url.removeprefix(f"{self.server.url}/").partition("?")[0])
            self._wait_for_kernel()

    def _disconnect(self):
        if self._client is not None:
            self._client.close()
            self._client = None

    def close(self):
        self._disconnect()
        super().close()


class KernelClient:
    """A second client of a running kernel, on a thread of its own: Playwright's event loop holds this one."""

    def __init__(self, connection_file):
        self._thread = ThreadPoolExecutor(1)
        self._client = BlockingKernelClient(connection_file=str(connection_file))
        self._client.load_connection_file()
        self._thread.submit(self._client.start_channels).result()
        self._thread.submit(self._client.wait_for_ready, TIMEOUT).result()

    def execute_interactive(self, code, **options):
        run = self._client.execute_interactive
        return self._thread.submit(run, code, allow_stdin=False, stop_on_error=False, **options).result()

    def close(self):
        self._thread.submit(self._client.stop_channels).result()
        self._thread.shutdown()
