import http.client
import json
import subprocess
import sys

import pytest
from jupyter_driver import JupyterServer

from deepcover_lab.cli import main
from deepcover_lab.cli.launch import FIRST_NOTEBOOK, copy_notebooks, launch, tutorials
from deepcover_lab.errors import InputError


def test_copying_keeps_edits_and_restores_what_is_missing(tmp_path):
    first = tmp_path / FIRST_NOTEBOOK
    first.write_text("my edits")
    copy_notebooks(tmp_path)
    assert first.read_text() == "my edits"
    first.unlink()
    copy_notebooks(tmp_path)
    assert first.read_bytes() == tutorials()[0].read_bytes()


def test_mistakes_are_explained_without_a_traceback(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["--dir", str(tmp_path / "file")]) == 2
    assert "Choose another folder" in capsys.readouterr().err
    assert main(["--dir", str(tmp_path), "--port", "70000"]) == 2
    assert "--port must be" in capsys.readouterr().err


def test_a_missing_notebook_is_refused(tmp_path):
    with pytest.raises(InputError, match="no mine.ipynb"):
        launch(tmp_path, notebook="mine.ipynb")


def test_help_loads_neither_keras_nor_jupyterlab():
    code = "import sys, deepcover_lab.cli as c; c.build_parser().print_help(); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "--no-browser" in words
    assert not {"keras", "jupyterlab"} & set(words)


def test_the_server_is_local_private_and_opens_the_first_tutorial(tmp_path):
    def without_token(path):
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("GET", path)
        with connection.getresponse() as reply:
            return reply.status, reply.getheader("Location")

    with JupyterServer(tmp_path / "with space") as server:
        assert without_token("/api/contents")[0] == 403
        assert without_token("/")[1].startswith(f"/lab/tree/{FIRST_NOTEBOOK}")
        assert server.api(f"api/contents/{FIRST_NOTEBOOK}")["type"] == "notebook"
        [info] = server.runtime.glob("jpserver-*.json")
        assert json.loads(info.read_text())["hostname"] == "127.0.0.1"
        assert "Extension Manager is 'readonly'" in server.log.read_text()
        assert server.api("lab/api/news") == {"news": []}
        assert server.api("lab/api/update") == {"notification": None}
