"""Opens files, and explains what goes wrong in reading them."""

import csv
import errno
import gzip
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Self

import pyarrow as pa

from labelmill.errors import UnreachableError
from labelmill.tables import urls
from labelmill_serving import InputError

GZIP_MAGIC = b"\x1f\x8b"


class Located(str):
    """A file that `locate` found. As text it is the file's path, or its URL with the secrets starred out."""

    address: str
    partitions: Mapping[str, str | None]
    may_be_empty: bool

    def __new__(cls, address: str, partitions: Mapping[str, str | None] = {}, may_be_empty: bool = False) -> Self:
        name = super().__new__(cls, urls.redact(address))
        name.address = address
        name.partitions = partitions
        name.may_be_empty = may_be_empty
        return name

    def __eq__(self, other: object) -> bool:
        return self.address == (other.address if isinstance(other, Located) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.address)


def as_located(name: str) -> Located:
    return name if isinstance(name, Located) else Located(name)


def base_name(address: str) -> str:
    """A file's own name, with no folder, chain or query.

    >>> base_name("simplecache::https://example.com/a/rows.json?v=2"), base_name("zip://rows.csv::s3://b/all.zip")
    ('rows.json', 'rows.csv')
    """
    link = next((link for link in address.split("::") if "://" in link), address)
    if link.startswith(urls.WEB):
        link = link.partition("?")[0]
    return link.rpartition("/")[2]


@contextmanager
def open_file(name: str) -> Iterator[IO[bytes]]:
    """Open a file to read its bytes. A failure to open or read it is raised as an `InputError` that names the file.

    Args:
        name: A path or a URL, as `locate` gives them. A URL is first downloaded to a temporary file.

    Example:
        >>> with open_file("votes.csv") as stream:  # doctest: +SKIP
        ...     stream.read(9)
        b'id,rule_a'
    """
    with _on_disk(as_located(name)) as path, path.open("rb") as stream:
        yield stream


@contextmanager
def unpacked(name: Located) -> Iterator[Path]:
    """As `open_file`, but gives a local path, and undoes gzip."""
    with _on_disk(name) as path, path.open("rb") as stream:
        if stream.read(2) != GZIP_MAGIC:
            yield path
            return
        with gzip.open(path) as packed, tempfile.NamedTemporaryFile() as copy:
            shutil.copyfileobj(packed, copy)
            copy.flush()
            yield Path(copy.name)


@contextmanager
def _on_disk(name: Located) -> Iterator[Path]:
    with reading(name), ExitStack() as stack:
        path = Path(name.address)
        if "://" in name.address:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "download")
            with urls.reaching(name.address):
                system, remote_path = urls.filesystem(name.address)
                system.get_file(remote_path, str(path))
        yield path


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        with needing_room():
            yield
    except InputError:
        raise
    except (OSError, EOFError, ValueError, csv.Error, zlib.error, pa.ArrowException) as error:
        raise InputError(
            f"cannot read {name}: {str(error)[:400]}. Check that the file is whole and readable."
        ) from error


@contextmanager
def needing_room() -> Iterator[None]:
    """Reading writes only to the temporary folder, so a full disk is that one, and no fault of the table's."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise UnreachableError(
            f"cannot copy a table to {tempfile.gettempdir()} while reading it: {error.strerror}. "
            "Free space there, or set TMPDIR to a larger disk."
        ) from None
