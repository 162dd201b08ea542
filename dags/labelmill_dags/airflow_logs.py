"""Writes to a task's log in lines that fit Airflow's UI, which cuts long ones off."""

import contextlib
import logging
import textwrap
from collections.abc import Iterator
from typing import Any

from labelmill.cli.hints import HINT

LOG_WIDTH = 78  # what the UI shows of a line, after its time and level, in a window of 1280 pixels
NO_BREAK_SPACE = "\u00a0"


def show_text(task: Any, text: str, level: int = logging.INFO) -> None:
    """Through the task's logger: printed lines can arrive late, and land in a group that the UI folds."""
    for line in text.splitlines():
        commands_unbroken = HINT.sub(lambda hint: hint[0].replace(" ", NO_BREAK_SPACE), line)
        for piece in textwrap.wrap(commands_unbroken, LOG_WIDTH, break_long_words=False, break_on_hyphens=False):
            task.log.log(level, "%s", piece.replace(NO_BREAK_SPACE, " "))


class _ToTask(logging.Handler):
    def __init__(self, task: Any) -> None:
        super().__init__()
        self.task = task

    def emit(self, record: logging.LogRecord) -> None:
        show_text(self.task, self.format(record), record.levelno)


@contextlib.contextmanager
def steps_logging_to(task: Any) -> Iterator[None]:
    logger = logging.getLogger("labelmill")
    handler = _ToTask(task)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield
    finally:
        logger.propagate = True
        logger.removeHandler(handler)
