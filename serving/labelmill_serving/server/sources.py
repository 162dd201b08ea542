"""Where a server's models come from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labelmill_serving.errors import InputError
from labelmill_serving.server.deployment import Deployment


@contextmanager
def open_deployment(repository: str | Path) -> Iterator[Deployment]:
    if "://" in str(repository) or Path(repository).is_file():
        raise InputError(f"the model repository must be a folder, got {repository}. Name <store>/models/<name>.")
    yield Deployment(Path(repository))
