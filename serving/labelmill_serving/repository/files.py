"""Stored JSON documents: written atomically, and stamped with a format version."""

import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError

from labelmill_serving.errors import DamagedError, InputError

FORMAT = 1


class Document(BaseModel):
    """A JSON file in the store or the model repository."""

    NEWEST: ClassVar[int] = FORMAT  # the last format that this kind of document has

    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
            found = fields.get("format") if isinstance(fields, dict) else None
            if isinstance(found, int) and found > cls.NEWEST:
                raise InputError(
                    f"{path} has format {found}, and this labelmill reads formats up to {cls.NEWEST}. "
                    "Upgrade labelmill."
                )
            if found is None:
                raise DamagedError(f"{path} is damaged (it has no format number). Restore it from a backup.")
            return cls.model_validate(fields)
        except (json.JSONDecodeError, UnicodeDecodeError, ValidationError) as error:
            cause = str(error).splitlines()[0]
            raise DamagedError(f"{path} is damaged ({cause}). Restore it from a backup.") from error

    def write(self, path: Path) -> None:
        write_atomically(path, self.encode())

    def encode(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash, `path` holds either all of its old content or all of the new."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    flush(path.parent)


def link_or_copy(source: Path, path: Path) -> None:
    """For a large file that never changes: a hard link takes no space, and outlives its source."""
    try:
        path.hardlink_to(source)
    except OSError:  # not every volume has them
        shutil.copyfile(source, path)


def publish_folder(draft: Path, path: Path) -> None:
    """Give a finished folder its name, once its files are on disk."""
    for file in [*draft.rglob("*"), draft]:
        flush(file)
    draft.rename(path)
    flush(path.parent)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
