"""Recognises the files of the server's audit trail, and reads their records."""

import fnmatch
import gzip
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import orjson
from pydantic import ValidationError

from labelmill import tables
from labelmill.tables.files import GZIP_MAGIC, base_name
from labelmill_serving import InputError
from labelmill_serving.server.audit.files import PATTERN
from labelmill_serving.server.audit.records import FORMAT, FORMAT_KEY, Gap, Record

log = logging.getLogger(__name__)
BOM = b"\xef\xbb\xbf"


def is_audit_trail(files: list[str]) -> bool:
    """Whether all the files are the server's. A mixture is refused."""
    others = [file for file in files if not _is_audit_file(file)]
    if 0 < len(others) < len(files):
        raise InputError(f"{others[0]} is not an audit file, and others beside it are. Name them as audit-*.jsonl.")
    return not others


def read_records(file: str) -> Iterator[tuple[str, Record]]:
    """Each record, after where it stands. Requests that the file says it lacks are warned of."""
    with _open(file) as stream:
        for number, line in enumerate(stream, 1):
            where = f"{file}, line {number}"
            if not line.strip():
                continue
            try:
                fields = orjson.loads(line.removeprefix(BOM))
            except orjson.JSONDecodeError as error:
                if line.endswith(b"\n"):
                    raise InputError(f"{where} is not valid JSON: {error.msg}. Restore or delete the line.") from None
                log.warning("%s is unfinished, and is left out: its server was writing it, or was killed.", where)
                return
            entry = _entry(fields, where)
            if isinstance(entry, Gap):
                log.warning(
                    "%s: %d earlier requests were answered but could not be logged.", where, entry.lost_requests
                )
            else:
                yield where, entry


def _entry(fields: object, where: str) -> Record | Gap:
    if not isinstance(fields, dict) or FORMAT_KEY not in fields:
        raise InputError(f"{where} is not an audit record. Restore or delete the line.")
    if fields[FORMAT_KEY] != FORMAT:
        raise InputError(f"{where} has format {fields[FORMAT_KEY]!r}, and this labelmill reads {FORMAT}. Upgrade it.")
    try:
        return (Gap if "lost_requests" in fields else Record).model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        raise InputError(f"{where} is damaged ({field}: {fault['msg']}). Restore or delete the line.") from None


def _is_audit_file(file: str) -> bool:
    """By its name, or else by its first line. A URL is not opened, since it would be downloaded twice."""
    if fnmatch.fnmatch(base_name(file), f"{PATTERN}*"):
        return True
    if "://" in file or not Path(file).is_file():
        return False
    with _open(file) as stream:
        line = stream.read(1 << 20).removeprefix(BOM).lstrip().partition(b"\n")[0]
    return line.startswith(b"{") and b'"%b":' % FORMAT_KEY.encode() in line


@contextmanager
def _open(file: str) -> Iterator[IO[bytes]]:
    with tables.open_file(file) as stream:
        is_packed = stream.read(2) == GZIP_MAGIC
        stream.seek(0)
        yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if is_packed else stream
