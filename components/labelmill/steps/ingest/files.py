"""A group of input files that make up one table."""

import hashlib

from labelmill import tables
from labelmill.store.fingerprints import digest


def name_of(files: list[str]) -> str:
    return ", ".join(files) if len(files) < 3 else f"{files[0]} and {len(files) - 1} more files"


def content_of(*groups: list[str]) -> str:
    return digest([[_sha256(file) for file in files] for files in groups])


def _sha256(file: str) -> str:
    running = hashlib.sha256()
    with tables.open_file(file) as stream:
        while block := stream.read(1 << 22):
            running.update(block)
    return running.hexdigest()
