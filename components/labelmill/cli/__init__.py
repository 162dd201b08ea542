"""The `labelmill` command."""

import importlib
import io
import sys
from typing import TYPE_CHECKING, Any

from labelmill.integrations.process import claim_process, quick_imports

if TYPE_CHECKING:
    from labelmill.cli.commands import app

__all__ = ["app", "main"]


def main() -> None:
    claim_process()
    with quick_imports():
        from labelmill.cli.commands import app
    if isinstance(sys.stdout, io.TextIOWrapper):  # a rule's name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="labelmill")


def __getattr__(name: str) -> Any:
    if name == "app":  # loaded on first use, so that `main` can choose how
        return importlib.import_module("labelmill.cli.commands").app
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
