"""Makes the commands that messages suggest fit to paste into the shell that this command came from."""

import contextlib
import re
import shlex
import shutil
import sys
from contextvars import ContextVar
from pathlib import Path

from labelmill.config import load_config
from labelmill.pipeline.workbench.latest import latest_day
from labelmill_serving import InputError

DEFAULT_CONFIG = Path("labelmill.yaml")
HINT = re.compile(r"`labelmill (\w[^`]*)`")
WITHOUT_CONFIG = {"demo"}
SOME_DATE = "--date DATE"

_config: ContextVar[Path] = ContextVar("config", default=DEFAULT_CONFIG)


def remember_config(path: Path) -> Path:
    _config.set(path)
    return path


def command(arguments: str, config: Path | None = None) -> str:
    """A whole command line. The config is by default the one that this command was given."""
    config = config or _config.get()
    if SOME_DATE in arguments:
        with contextlib.suppress(InputError):
            arguments = arguments.replace(SOME_DATE, f"--date {latest_day(load_config(config), notes=[])}")
    is_implied = config == DEFAULT_CONFIG or arguments.split()[0] in WITHOUT_CONFIG
    return f"{_program()} {arguments}" + ("" if is_implied else f" -c {shlex.quote(str(config))}")


def pasteable(message: str) -> str:
    """The message, with each `labelmill ...` in it as a whole command line."""
    return HINT.sub(lambda hint: f"`{command(hint[1])}`", message)


def _program() -> str:
    """How this program was started. A virtual environment's commands need not be on the PATH."""
    started = Path(sys.argv[0])
    if started.parts[-2:] == ("labelmill", "__main__.py"):
        return f"{shlex.quote(sys.executable)} -m labelmill"
    on_path = shutil.which("labelmill")
    if started.name != "labelmill" or (on_path and Path(on_path).resolve() == started.resolve()):
        return "labelmill"
    return shlex.quote(sys.argv[0])
