"""Work done early in a second thread, which to the caller looks as if it were done when its result is asked for."""

import ctypes
import logging
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class _Logged(NamedTuple):
    handler: logging.Handler
    record: logging.LogRecord


@contextmanager
def in_background(calls: Sequence[Callable[[], T]]) -> Iterator[Iterator[T]]:
    """Start the calls, one after another, and give an iterator of their results.

    What a call logs, and any error that it raises, come out when its result is asked for. Leaving the block
    interrupts what is unfinished, as Ctrl-C would, and waits for it to clean up.
    """
    worker = _Worker(calls)
    with ExitStack() as stack:
        for handler in _our_handlers():
            hold_back = partial(worker.hold_back, handler)
            handler.addFilter(hold_back)
            stack.callback(handler.removeFilter, hold_back)
        stack.callback(worker.stop)
        worker.start()
        yield (worker.next_result() for _ in calls)


class _Worker(threading.Thread, Generic[T]):
    def __init__(self, calls: Sequence[Callable[[], T]]) -> None:
        super().__init__(name="labelmill-background")
        self._calls = calls
        self._events: queue.SimpleQueue[_Logged | BaseException | T] = queue.SimpleQueue()
        self._stopping = False

    def run(self) -> None:
        try:
            for call in self._calls:
                if not self._stopping:
                    self._events.put(call())
        except BaseException as error:
            self._events.put(error)

    def hold_back(self, handler: logging.Handler, record: logging.LogRecord) -> bool:
        """A filter for `handler`, which passes only other threads' records."""
        if threading.current_thread() is not self:
            return True
        self._events.put(_Logged(handler, record))
        return False

    def next_result(self) -> T:
        while isinstance(event := self._events.get(), _Logged):
            event.handler.handle(event.record)
        if isinstance(event, BaseException):
            raise event
        return event

    def stop(self) -> None:
        self._stopping = True
        if self.ident and self.is_alive():
            # Signals reach only the main thread. This raises in ours, when it next runs Python code.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.ident), ctypes.py_object(SystemExit))
            self.join()


def _our_handlers() -> set[logging.Handler]:
    """Those that labelmill's records can reach."""
    handlers = [*logging.getLogger("labelmill").handlers, *logging.root.handlers, logging.lastResort]
    return {handler for handler in handlers if handler}
