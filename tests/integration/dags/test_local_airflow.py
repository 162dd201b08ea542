"""How `labelmill airflow` starts and stops."""

import contextlib
import os
import pty
import signal
import subprocess

import psutil
import pytest

from local_airflow import Airflow
from services import free_port, listening, wait_for
from synthetic import DAYS, LABELMILL

pytestmark = pytest.mark.slow


def has_scheduler(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return any("scheduler" in " ".join(child.cmdline()) for child in process.children())
    return False


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def sit_at(terminal):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may be running under nohup
    os.login_tty(terminal)


def test_the_scheduler_starts_last_and_nothing_outlives_the_terminal(project):
    project.write_day(DAYS[0], rows=600)
    port = free_port()
    terminal, line = pty.openpty()
    command = [LABELMILL, "airflow", "--port", str(port), "-c", project.path]
    process = subprocess.Popen(command, preexec_fn=lambda: sit_at(line))
    started = [psutil.Process(process.pid)]
    try:
        wait_for(lambda: has_scheduler(started[0]), 300, every=0.2)
        assert listening(port)
        airflow = Airflow(project, port)
        run = airflow.trigger(date=str(DAYS[0]))
        wait_for(lambda: airflow.tasks(run)["train_sdm"]["state"] == "running", 300, every=0.5)
        started += started[0].children(recursive=True)
        os.close(terminal)
        assert process.wait(60) == 0
        wait_for(lambda: not any(map(is_alive, started)), 5)
        assert not listening(port)
    finally:
        os.close(line)
        for found in filter(is_alive, started):
            for leftover in [*found.children(recursive=True), found]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    leftover.kill()
