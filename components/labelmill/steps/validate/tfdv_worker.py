"""The TFDV process. It is slow to import, so one is started early and kept until we exit."""

import atexit
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from labelmill.config import Config
from labelmill.steps.validate.tfdv_setup import FILES, UnavailableError, interpreter
from labelmill_serving import InputError

SETTINGS = {"CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "2", "OPENBLAS_NUM_THREADS": "1"}
_workers: dict[tuple[int, str], "Worker"] = {}


class Worker:
    def __init__(self, python: str) -> None:
        self.meanwhile: Callable[[], object] = lambda: None  # the caller's own work, done while TFDV answers
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process does
        self._python = python
        self._lock = threading.Lock()
        self._version: str | None = None
        ours, theirs = os.pipe()
        self._replies = os.fdopen(ours)
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        try:
            self._process = subprocess.Popen(
                [python, str(FILES / "worker.py"), str(theirs)],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs],
                text=True,
                env=inherited | SETTINGS,
            )
        finally:
            os.close(theirs)
        atexit.register(self.close)

    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def ask(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """TFDV's version, and its Anomalies message as JSON."""
        assert self._process.stdin
        with self._lock:
            with suppress(BrokenPipeError):  # the process has ended, and its reply says why
                print(json.dumps(request), file=self._process.stdin, flush=True)
            try:
                self.meanwhile()
            except BaseException:
                self.close()  # or the next request would get this one's answer
                raise
            self._version = self._version or self._reply()["version"]
            return self._version, self._reply()["anomalies"]

    def _reply(self) -> dict[str, Any]:
        line = self._replies.readline()
        if not line:
            self._process.wait()
            self._log.seek(0)
        reply = json.loads(line) if line else {"error": self._log.read().decode(errors="replace")}
        if "error" in reply:
            last = reply["error"].strip().rpartition("\n")[2]
            raise UnavailableError(f"it failed in {self._python} ({last or 'no output'})")
        return reply


def stop_workers() -> None:
    """Free this process's workers' memory. The next call of `worker` starts another."""
    for key in [key for key in _workers if key[0] == os.getpid()]:
        _workers.pop(key).close()


def worker(config: Config, may_install: bool = True) -> Worker:
    """The running worker for this config, started if need be."""
    named = config.validation.python
    python = named or interpreter(may_install)
    if named and os.sep in named:  # a path, not a name to find on PATH
        python = str(config.folder / named)
    key = (os.getpid(), python)  # a forked task must not share its parent's pipes
    if key not in _workers or not _workers[key].alive():
        try:
            _workers[key] = Worker(python)
        except OSError as error:
            setting = "validation.python" if named else "LABELMILL_TFDV_PYTHON"
            raise InputError(
                f"{setting}: cannot run {python} ({error.strerror}). Name a Python that has TFDV installed."
            ) from error
    return _workers[key]
