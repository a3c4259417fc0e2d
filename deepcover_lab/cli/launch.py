"""Copy the tutorials to a working folder, and start JupyterLab there."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from deepcover_lab.errors import InputError

DEFAULT_FOLDER = "deepcover-notebooks"
FIRST_NOTEBOOK = "01-start-here.ipynb"

LOCAL_ONLY = {
    "--ServerApp.ip": "127.0.0.1",
    "--ServerApp.allow_root": "True",
    "--LabApp.news_url": "None",
    "--LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager": "readonly",
}


def tutorials() -> list[Path]:
    """The notebooks that come with the package: inside it in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    home = package if (package / "notebooks").is_dir() else package.parent
    return sorted((home / "notebooks").glob("*.ipynb"))


def copy_notebooks(folder: Path) -> None:
    """Add the tutorials that `folder` lacks. A file that is already there is never touched."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in tutorials():
            if not os.path.lexists(folder / notebook.name):
                shutil.copyfile(notebook, folder / notebook.name)
    except OSError as error:
        raise InputError(
            f"Cannot put the notebooks in {folder}: {error.strerror}. Choose another folder with --dir."
        ) from error


def without_news_prompt(_handler: Any, page_config: dict[str, Any]) -> dict[str, Any]:
    """JupyterLab offers its news on the first screen even when the server has the feed turned off."""
    disabled = [*page_config.get("disabledExtensions", []), "@jupyterlab/apputils-extension:announcements"]
    return page_config | {"disabledExtensions": disabled}


def launch(
    folder: str | Path = DEFAULT_FOLDER, *, notebook: str | None = None, jupyter_args: Iterable[str] = ()
) -> None:
    """Serve `folder` with JupyterLab, in this process, until it is stopped.

    `notebook` names the file in `folder` to open, by default the first tutorial. `jupyter_args` go to
    JupyterLab; one written as `--Class.option=value` replaces that option of `LOCAL_ONLY`.
    """
    folder = Path(folder).expanduser().resolve()
    notebook = notebook or FIRST_NOTEBOOK
    copy_notebooks(folder)
    if not (folder / notebook).is_file():
        raise InputError(f"There is no {notebook} in {folder}. Name a notebook in that folder.")

    extra = list(jupyter_args)
    given = {argument.partition("=")[0] for argument in extra}
    options = LOCAL_ONLY | {
        "--ServerApp.root_dir": str(folder),
        "--LabApp.default_url": f"/lab/tree/{quote(notebook)}",
    }
    defaults = [f"{name}={value}" for name, value in options.items() if name not in given]

    from jupyterlab.labapp import LabApp  # slow to import, and --help has no need of it

    settings = {"page_config_hook": without_news_prompt}
    LabApp.initialize_server(defaults + extra, tornado_settings=settings).start()
