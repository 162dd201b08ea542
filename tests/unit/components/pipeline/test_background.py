import logging
import threading
import time

import pytest

from labelmill.pipeline.background import in_background

log = logging.getLogger("labelmill.some_step")
PATIENCE_SECONDS = 30


@pytest.fixture
def logged(caplog, monkeypatch):
    logger = logging.getLogger("labelmill")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    return caplog


def test_calls_start_at_once_and_their_logs_wait_for_their_turn(logged):
    both_ran = threading.Event()

    def first():
        log.warning("first")
        return 1

    def second():
        log.warning("second")
        both_ran.set()
        return 2

    with in_background([first, second]) as results:
        assert both_ran.wait(PATIENCE_SECONDS)
        log.warning("caller")
        assert (next(results), logged.messages) == (1, ["caller", "first"])
        assert (list(results), logged.messages) == ([2], ["caller", "first", "second"])
    assert not logged.handler.filters


def test_an_error_is_raised_in_its_turn_and_ends_the_work():
    ran = []

    def fail():
        raise OSError("disk full")

    with in_background([lambda: 1, fail, lambda: ran.append("third")]) as results:
        assert next(results) == 1
        with pytest.raises(OSError, match="disk full"):
            next(results)
    assert not ran


@pytest.mark.parametrize("swallows", [False, True])
def test_leaving_early_interrupts_the_call_and_waits_for_it_to_clean_up(swallows):
    started = threading.Event()
    events = []

    def long_call():
        try:
            started.set()
            for _ in range(PATIENCE_SECONDS * 100):
                time.sleep(0.01)
            events.append("ran to its end")
        except BaseException:
            time.sleep(0.05)
            events.append("cleaned up")
            if not swallows:
                raise

    with pytest.raises(KeyboardInterrupt), in_background([long_call, lambda: events.append("next call")]):  # noqa: PT012
        started.wait(PATIENCE_SECONDS)
        raise KeyboardInterrupt
    assert events == ["cleaned up"]
