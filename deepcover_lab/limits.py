"""Size limits on users' files, and the checks that every file gets before it is read."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deepcover_lab.errors import InputError

MAX_FILE_BYTES = 4 * 2**30
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_BATCHES = 100_000
MAX_CONFIG_BYTES = 64 * 2**20
MAX_LINE_CHARACTERS = 16 * 2**20
MAX_IMAGE_PIXELS = 80_000_000
MAX_MODEL_VALUES = 250_000_000  # for one input, over all layers; VGG16 has about 33,000,000

ZIP_START = b"PK\x03\x04"
LESS_DATA = "Save a sample of the data, or load it yourself and pass the array."


def local_path(path: str | os.PathLike) -> Path:
    if "://" in str(path):
        raise InputError(f"{path} is an address, and only local files are read. Download it first.")
    found = Path(os.path.expanduser(path))
    if not (os.path.isfile(found) or os.path.isdir(found)):
        raise InputError(
            f"There is no file {str(path)!r}. Check the path; the current folder is {Path.cwd()}."
        )
    return found


def checked_start(path: Path, remedy: str) -> bytes:
    """The file's first bytes, once it is known to have content and to be within the limit."""
    _check_bytes(f"{path.name} holds", path.stat().st_size, MAX_FILE_BYTES, remedy)
    with path.open("rb") as file:
        start = file.read(512)
    if not start:
        raise InputError(f"{path.name} is empty. Save or download it again.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path.name} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    return start


def check_unpacked(path: Path, size: int, remedy: str) -> None:
    _check_bytes(f"{path.name} unpacks to", size, MAX_UNPACKED_BYTES, remedy)


def check_archive(path: Path, archive: zipfile.ZipFile, remedy: str) -> None:
    # The declared sizes can be trusted: zipfile stops reading a member there.
    check_unpacked(path, sum(member.file_size for member in archive.infolist()), remedy)


def check_model_values(count: int) -> None:
    if count > MAX_MODEL_VALUES:
        raise InputError(
            f"The model computes {count:,} values for one input, over the limit of {MAX_MODEL_VALUES:,}. "
            "Build it for smaller inputs, or test a part of it."
        )


def _check_bytes(what: str, size: int, limit: int, remedy: str) -> None:
    if size > limit:
        raise InputError(f"{what} {size / 2**30:,.2f} GiB, over the limit of {limit / 2**30:g} GiB. {remedy}")


@contextmanager
def reading(
    path: Path, trouble: str = "may be cut off or damaged. Save or download it again"
) -> Iterator[None]:
    """Turns whatever a library raises on a bad file into an InputError that names the file."""
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{path.name} does not fit in the free memory. Use a smaller file.") from None
    except PermissionError:
        raise InputError(f"You have no permission to read {path}. Change that, or use a copy.") from None
    except Exception as error:
        cause = str(error).strip().rpartition("Exception encountered: ")[2][:300]
        raise InputError(f"{path.name} {trouble}. ({type(error).__name__}: {cause})") from error
