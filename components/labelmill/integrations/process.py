"""Savings that touch the whole interpreter. The `labelmill` command takes them; a program that calls us does not."""

import gc
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_claimed = False


def claim_process() -> None:
    """Declare that this process runs one command of labelmill's, and nothing else. Call it before importing NumPy."""
    global _claimed
    _claimed = True
    # OpenBLAS's idle threads spin for 2 ** this many cycles. By default they keep a core from other work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def process_is_ours() -> bool:
    return _claimed


@contextmanager
def quick_imports(without: Iterable[str] = ()) -> Iterator[None]:
    """Import with the garbage collector paused, and as if the modules in `without` were not installed.

    What is imported lives as long as the process, so the collector is told never to search it, at exit either.
    """
    if not _claimed:
        yield
        return
    hidden = [name for name in without if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
