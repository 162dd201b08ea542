"""Starts and stops the processes that tests talk to. All of them listen on loopback."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

PASSWORD = "made-up-secret"  # of the databases that tests start


def tool(name, *folders):
    """A program from outside Python's packages."""
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    if not found:
        (pytest.fail if os.environ.get("LABELMILL_NEED_TOOLS") else pytest.skip)(f"this test needs {name} on PATH")
    return found


def wait_for(condition, seconds=60, every=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(every)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(command, env=None, **options):
    """A process in a group of its own, with `output()` for what it has printed."""
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w") as log:
        environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, env=environment, start_new_session=True, **options
        )
        process.output = (Path(folder) / "log").read_text
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def postgresql():
    """The port of a new server, whose user is labelmill."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    port = free_port()
    user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)
        (Path(folder) / "password").write_text(PASSWORD)
        login = ["-U", "labelmill", "-A", "scram-sha-256", "--pwfile", "password"]
        create = [tool("initdb", *folders), *login, "-E", "UTF8", "--no-sync", "data"]
        subprocess.run(create, check=True, cwd=folder, capture_output=True, **user)
        command = [tool("postgres", *folders), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder]
        with running(command, cwd=folder, **user) as server:
            wait_for(lambda: "ready to accept" in server.output())
            yield port


@contextlib.contextmanager
def minio(folder):
    """An S3 server. Gives the variables that point a client at it."""
    address = f"127.0.0.1:{free_port()}"
    command = [tool("minio"), "server", folder / "s3", "--address", address, "--certs-dir", folder / "certs"]
    login = {"MINIO_ROOT_USER": PASSWORD, "MINIO_ROOT_PASSWORD": PASSWORD}
    with running(command, login | {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}) as server:
        wait_for(lambda: "API:" in server.output())
        yield {
            "AWS_ACCESS_KEY_ID": PASSWORD,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@contextlib.contextmanager
def serving(command, **options):
    """A labelmill server, with its `url`."""
    with running([*command, "--port", "0"], **options) as process:
        found = wait_for(lambda: re.search(r"Listening on (\S+)", process.output()) or process.poll() is not None)
        assert process.poll() is None, process.output()
        process.url = found[1]
        yield process
