"""Finds and opens files, and explains what goes wrong in reading them."""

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
    """The files that a path, URL or glob names, sorted. A folder stands for the files in it.

    Args:
        pattern: A path, an fsspec URL, or a glob of either.
        folder: The folder that a relative path starts from.

    Example:
        >>> locate("votes/*.csv", Path("/projects/churn"))  # doctest: +SKIP
        ['/projects/churn/votes/2026-01-30.csv', '/projects/churn/votes/2026-01-31.csv']
    """
    names = _remote_files(pattern) if "://" in pattern else _local_files(pattern, folder)
    requested = pattern.rpartition("/")[2]
    kept = set()
    for name in names:
        base = name.rpartition("/")[2]
        # Spark and Hadoop leave _SUCCESS and .crc files beside the parts.
        if base == requested or base[0] not in "._":
            kept.add(name)
    return sorted(kept)


def _remote_files(url: str) -> list[str]:
    with _reading(url):
        system, path = fsspec.url_to_fs(url)
        system.invalidate_cache()
        matches = []
        if glob.has_magic(path):
            matches = system.glob(path)
        elif system.exists(path):
            matches = [path]
        return [system.unstrip_protocol(name) for match in matches for name in system.find(match)]


def _local_files(pattern: str, folder: Path) -> list[str]:
    expanded = Path(pattern).expanduser()
    globbed = glob.glob(str(expanded), root_dir=folder, recursive=True)  # noqa: PTH207
    literal = folder / expanded
    matches = [literal] if literal.exists() else [folder / match for match in globbed]
    if any(map(_spark_is_writing, matches)):
        return []
    paths: list[Path] = []
    for match in matches:
        if match.is_dir():
            paths.extend(match.iterdir())
        else:
            paths.append(match)
    return [str(path) for path in paths if path.is_file()]


def _spark_is_writing(path: Path) -> bool:
    folder = path if path.is_dir() else path.parent
    return (folder / "_temporary").exists()


@contextmanager
def open_file(name: str) -> Iterator[IO[bytes]]:
    """Open a file to read its bytes. A failure to open or read it is raised as an `InputError` that names the file.

    Args:
        name: A path or a URL, as `locate` gives them.

    Example:
        >>> with open_file("votes.csv") as stream:  # doctest: +SKIP
        ...     stream.read(9)
        b'id,rule_a'
    """
    with _reading(name):
        opened = fsspec.open(name, expand=False) if "://" in name else Path(name).open("rb")  # noqa: SIM115
        with opened as stream:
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
