"""Savings that touch the whole interpreter. The `labelmill` command takes them; a program that calls us does not."""

import atexit
import gc
import importlib
import os
import sys
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_claimed = False


def claim_process() -> None:
    """Declare that this process runs one command of labelmill's, and nothing else. Call it before importing NumPy."""
    global _claimed
    _claimed = True
    # OpenBLAS's idle threads spin for 2 ** this many cycles. By default they keep a core from other work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    atexit.register(gc.freeze)  # or the interpreter would search every object for cycles on its way out


def process_is_ours() -> bool:
    return _claimed


@contextmanager
def quick_imports(without: Iterable[str] = (), deferred: Iterable[str] = ()) -> Iterator[None]:
    """Import with the garbage collector paused, and as if the modules in `without` were not installed.

    A module in `deferred` is loaded only when something is taken from it.

    What is imported lives as long as the process, so the collector is told never to search it.
    """
    if not _claimed:
        yield
        return
    hidden = [name for name in without if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    stand_ins = [_StandIn(name) for name in deferred if name not in sys.modules]
    sys.modules.update({stand_in.__name__: stand_in for stand_in in stand_ins})
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
        for stand_in in stand_ins:
            stand_in.withdraw()


class _StandIn(types.ModuleType):
    """Lets `import name` pass. `importlib.util.LazyLoader` would load the module at that statement."""

    def __getattr__(self, attribute: str) -> Any:
        self.withdraw()
        return getattr(importlib.import_module(self.__name__), attribute)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
