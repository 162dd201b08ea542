"""Finds an interpreter that has TensorFlow Data Validation, or builds one in the user's cache.

TFDV holds TensorFlow and Arrow at older releases than training uses, so it rarely shares our environment.
"""

import hashlib
import importlib.util
import logging
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

log = logging.getLogger(__name__)
FILES = Path(__file__).with_name("tfdv_env")


class UnavailableError(Exception):
    """TFDV cannot run here. The message says why."""


class Build(NamedTuple):
    pins: Path
    python: str


def build_for(system: str, machine: str, libc: tuple[str, str]) -> Build | None:
    """The pinned list that installs on a platform, and the Python releases that it takes."""
    newer = Build(FILES / "pins-1.21.txt", ">=3.11,<3.14")
    if (system, machine) == ("Darwin", "arm64"):
        return newer
    if (system, machine, libc[0]) != ("Linux", "x86_64", "glibc"):
        return None
    release = tuple(int(part) for part in libc[1].split(".")[:2])
    return newer if release >= (2, 39) else Build(FILES / "pins-1.16.txt", "3.11")


def this_build() -> Build:
    build = build_for(platform.system(), platform.machine(), platform.libc_ver())
    if build is None:
        raise UnavailableError(f"it has no build for {platform.system()} on {platform.machine()}")
    return build


def interpreter(may_install: bool = True) -> str:
    if named := os.environ.get("LABELMILL_TFDV_PYTHON"):
        return named
    if importlib.util.find_spec("tensorflow_data_validation"):
        return sys.executable
    build = this_build()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "labelmill"
    folder = cache / f"tfdv-{hashlib.sha256(build.pins.read_bytes()).hexdigest()[:12]}"
    try:
        return str(install(build, folder, may_install))
    except OSError as error:
        raise UnavailableError(f"its environment could not be built in {folder}: {error}") from error


def install(build: Build, folder: Path, may_install: bool = True) -> Path:
    python = folder / "bin" / "python"
    finished = folder / "finished"
    if finished.exists() and python.exists():
        return python
    if not may_install:
        raise UnavailableError("its environment is not built yet")
    if not importlib.util.find_spec("uv"):
        raise UnavailableError("building its environment takes uv, which comes with labelmill[train]")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (finished.exists() and python.exists()):
            log.info("validate: installing TensorFlow Data Validation in %s (once)", folder)
            shutil.rmtree(folder, ignore_errors=True)
            _uv("venv", "--no-project", "--python", build.python, folder)
            _uv("pip", "install", "--python", python, "--no-deps", "--compile-bytecode", "-r", build.pins)
            finished.touch()
    return python


def main() -> None:
    """`python -m labelmill.validate [FOLDER]` builds the environment ahead of the first run, and prints its Python.

    Without a folder it goes into the user's cache, and a platform that has no TFDV is not an error.
    """
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    try:
        print(install(this_build(), folder) if folder else interpreter())
    except UnavailableError as reason:
        log.warning("TensorFlow Data Validation will not run: %s.", reason)
        sys.exit(1 if folder else 0)


def _uv(*arguments: str | Path) -> None:
    # uv looks along PATH for a Python that fits, and ours is the likeliest.
    search = os.pathsep.join([str(Path(sys.base_prefix) / "bin"), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "uv", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": search}, check=False)
    if done.returncode:
        raise UnavailableError(f"its environment could not be built: {done.stderr.strip()[-600:]}")
