"""What the commands share: options, logging, and the mapping from errors to exit statuses."""

import datetime as dt
import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from labelmill.cli.hints import DEFAULT_CONFIG as DEFAULT_CONFIG
from labelmill.cli.hints import pasteable, remember_config
from labelmill.config import load_config
from labelmill.config.dates import parse_date
from labelmill.errors import BlockedError, StepError, UnreachableError
from labelmill.integrations.webhook import announce_error
from labelmill.store.outcome import Outcome
from labelmill_serving import InputError

INTERNAL = 1
BAD_INPUT = 2
BLOCKED = 3

ConfigOption = Annotated[
    Path,
    typer.Option("--config", "-c", envvar="LABELMILL_CONFIG", callback=remember_config, help="The project's config."),
]
DateOption = Annotated[str, typer.Option("--date", help="The day, as YYYY-MM-DD.")]
SomeDate = Annotated[str | None, typer.Option("--date", help="The day, as YYYY-MM-DD. The latest by default.")]
OutputOption = Annotated[Path, typer.Option("--output", "-o", help="A .csv, .tsv, .jsonl or .parquet file, or -.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]


def optional_date(date: str | None) -> dt.date | None:
    return parse_date(date) if date else None


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + pasteable(self.format(record)), file=sys.stderr)


def log_to_stderr() -> None:
    for name in ("labelmill", "labelmill_serving"):
        logger = logging.getLogger(name)
        logger.handlers = [_Log()]
        logger.propagate = False
        logger.setLevel(logging.INFO)


@contextmanager
def handled(
    as_json: bool = False, date: str | None = None, config: Path | None = None, announced: bool = False
) -> Iterator[None]:
    """Turn an error into a message and an exit status.

    With `as_json`, it is also printed as an outcome. If `announced`, it is also sent to the config's webhook.
    """
    try:
        yield
    except (typer.Exit, BrokenPipeError):
        raise
    except Exception as error:
        status, code, reason = classify(error)
        if code == "internal":
            traceback.print_exception(error)
        print(f"{'blocked' if status == BLOCKED else 'error'}: {pasteable(reason)}", file=sys.stderr)
        if as_json:
            print(failed_outcome(code, reason, date, config).model_dump_json())
        if announced and config and status != BLOCKED:
            announce_error(config, failed_outcome(code, reason, date, config))
        raise typer.Exit(status) from None


def failed_outcome(code: str, reason: str, date: str | None, config: str | Path | None) -> Outcome:
    outcome = Outcome(date=date, status="blocked" if code == "blocked" else "error", reason_code=code, reason=reason)
    with suppress(InputError, OSError):
        outcome.deployed_version = load_config(config).repository.history().deployed if config else None
    return outcome


def classify(error: BaseException) -> tuple[int, str, str]:
    """The exit status, the reason's code and the reason."""
    if isinstance(error, UnreachableError):
        return INTERNAL, "storage", str(error)
    if isinstance(error, InputError):
        return BAD_INPUT, "bad_input", str(error)
    if isinstance(error, BlockedError):
        return BLOCKED, "blocked", str(error)
    if isinstance(error, StepError):
        return INTERNAL, "step_failed", str(error)
    if isinstance(error, OSError):
        reason = f"{error}. Check the store's path, permissions and free space, then run this again."
        if isinstance(error, PermissionError | NotADirectoryError | FileExistsError):
            return BAD_INPUT, "bad_input", reason
        return INTERNAL, "storage", reason
    return INTERNAL, "internal", f"{type(error).__name__}: {error}"
