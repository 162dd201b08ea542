"""Finds and opens files, and words what goes wrong in reading them."""

import csv
import glob
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import fsspec
import pyarrow as pa

from labelmill.errors import UnreachableError
from labelmill_serving import InputError


def locate(pattern: str, folder: Path) -> list[str]:
    """The files that a path, URL or glob names. A folder stands for the files in it."""
    if "://" in pattern:
        with _reading(pattern):
            system, path = fsspec.url_to_fs(pattern)
            system.invalidate_cache()
            found = system.glob(path) if glob.has_magic(path) else [path] * system.exists(path)
            names = [system.unstrip_protocol(name) for match in found for name in system.find(match)]
    else:
        path = folder / Path(pattern).expanduser()
        found = glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
        matches = [path] if path.exists() else [folder / match for match in found]
        if any(((m if m.is_dir() else m.parent) / "_temporary").exists() for m in matches):
            return []  # Spark is still writing the folder
        names = [str(file) for m in matches for file in (m.iterdir() if m.is_dir() else [m]) if file.is_file()]
    named = pattern.rpartition("/")[2]
    # Spark and Hadoop leave _SUCCESS and .crc files beside the parts.
    return sorted({n for n in names if (base := n.rpartition("/")[2]) == named or base[0] not in "._"})


@contextmanager
def open_file(name: str) -> Iterator[IO[bytes]]:
    with _reading(name), fsspec.open(name, expand=False) if "://" in name else Path(name).open("rb") as stream:
        yield stream


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text ({error}). Save it as UTF-8.") from error
    except ImportError as error:
        raise InputError(f"cannot read {name}: {error}") from error
    except Exception as error:
        if "://" in name and not isinstance(error, ValueError | PermissionError | FileNotFoundError):
            raise UnreachableError(f"cannot reach {name}: {str(error)[:400]}. Try again later.") from error
        if not isinstance(error, OSError | EOFError | ValueError | csv.Error | zlib.error | pa.ArrowException):
            raise
        advice = "Check that the file is whole and readable."
        if "straddl" in str(error):
            advice = "A row is longer than 8 MiB, or a quote is never closed."
        raise InputError(f"cannot read {name}: {str(error)[:400]}. {advice}") from error
