"""The vgg16 download, against a server on this machine that speaks as Hugging Face's does."""

import hashlib
import importlib.util
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deepcover_lab.examples import vgg16

WEIGHTS = bytes(range(256)) * 40
THREE_TRIES = """
import sys
from deepcover_lab.errors import InputError
from deepcover_lab.examples import vgg16

for _ in range(3):
    try:
        print(len(vgg16.download().read_bytes()))
    except InputError as error:
        print(error)
    print("tried", file=sys.stderr)
"""


class Hub(BaseHTTPRequestHandler):
    """Refuses the first request for the file's content."""

    def do_HEAD(self, status=200):
        self.send_response(status if self.path.endswith(vgg16.WEIGHTS_FILE) else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(WEIGHTS).hexdigest()}"')
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()

    def do_GET(self):
        self.server.downloads += self.path.endswith(vgg16.WEIGHTS_FILE)
        self.do_HEAD(200 if self.server.downloads > 1 else 403)
        self.wfile.write(WEIGHTS)

    def log_message(self, *_):
        pass


def test_a_failed_download_says_so_a_retry_works_and_then_the_cache_serves(tmp_path, missing):
    if not importlib.util.find_spec("huggingface_hub"):
        missing('needs pip install ".[vgg16]"')
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.downloads = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        own |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        own |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "*", "no_proxy": "*"}
        run = subprocess.run(
            [sys.executable, "-c", THREE_TRIES], env=own, capture_output=True, text=True, timeout=300
        )
        server.shutdown()
    assert run.returncode == 0, run.stderr
    failure, *sizes = run.stdout.splitlines()
    assert "could not be downloaded" in failure and "403" in failure and "try again" in failure
    assert sizes == [str(len(WEIGHTS))] * 2 and server.downloads == 2
    assert ["553 MB" in said for said in run.stderr.split("tried")[:3]] == [True, True, False]
