"""A local Airflow for one project. Its own `standalone` would open a log server on every interface."""

import contextlib
import datetime as dt
import http.client
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from labelmill import InputError, load_config
from labelmill.errors import StepError, need_extras

# Each starts once the one before it is healthy, since a task that cannot reach the API server is lost.
COMPONENTS = {
    "api-server": ("metadatabase", []),
    "dag-processor": ("dag_processor", []),
    "scheduler": ("scheduler", ["--skip-serve-logs"]),
}
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
START_SECONDS = 300
STOP_SECONDS = 20
POLL_SECONDS = 0.5


def run_airflow(config_path: Path, port: int) -> None:
    """Run until interrupted. Any AIRFLOW__ variable that is already set wins, such as the database's."""
    config = load_config(config_path)
    need_extras("airflow")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port}: {error}. Choose another --port.") from None
    home = config.store_path / "airflow"
    environment = _prepare(home, config_path.absolute(), port)
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves SIGHUP
            signal.signal(number, _stop)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        print("Starting Airflow...", flush=True)
        with _component(home, environment, "db", "migrate") as migration:
            if migration.wait():
                raise StepError(f"Airflow's database could not be set up. See {home / 'db.log'}.")
        running = {}
        deadline = time.monotonic() + START_SECONDS
        for name, (part, flags) in COMPONENTS.items():
            started = dt.datetime.now(dt.UTC)
            running[name] = stack.enter_context(_component(home, environment, name, *flags))
            while not _healthy(port, part, started):
                _check_running(running, home)
                if time.monotonic() > deadline:
                    raise StepError(f"Airflow's {name} did not start in {START_SECONDS} s. See {home / name}.log.")
                time.sleep(POLL_SECONDS)
        print(f"Airflow is at http://127.0.0.1:{port}/dags/labelmill_{config.name}")
        print(f"Sign in as admin, with the password in {home / 'passwords.json'}. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(POLL_SECONDS)
            _check_running(running, home)


def _stop(number: int, frame: object) -> None:
    """A closing terminal sends several signals, and a later one must not cut the stopping short."""
    for other in STOP_SIGNALS:
        signal.signal(other, signal.SIG_IGN)
    raise KeyboardInterrupt


def _check_running(processes: dict[str, subprocess.Popen[bytes]], home: Path) -> None:
    for name, process in processes.items():
        if process.poll() is not None:
            raise StepError(f"Airflow's {name} stopped. See {home / name}.log.")


def _prepare(home: Path, config_path: Path, port: int) -> dict[str, str]:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / "dags").mkdir(exist_ok=True)
    (home / "dags" / "project.py").write_text("from labelmill_dags.daily import dag  # Airflow's DAG for the project\n")
    passwords = home / "passwords.json"
    address = f"http://127.0.0.1:{port}"
    if not passwords.exists():
        passwords.touch(mode=0o600)
        passwords.write_text(json.dumps({"admin": secrets.token_urlsafe(16)}))
    defaults = {
        "CORE__LOAD_EXAMPLES": "false",
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "CORE__PARALLELISM": "4",
        "API_AUTH__JWT_SECRET": secrets.token_urlsafe(64),
    }
    fixed = {
        "API__HOST": "127.0.0.1",
        "API__PORT": str(port),
        "API__BASE_URL": address,
        "CORE__EXECUTION_API_SERVER_URL": f"{address}/execution/",
        "CORE__DAGS_FOLDER": str(home / "dags"),
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "false",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
    }
    project = {"AIRFLOW_HOME": str(home), "LABELMILL_CONFIG": str(config_path)}
    return _as_variables(defaults) | dict(os.environ) | _as_variables(fixed) | project


def _as_variables(settings: dict[str, str]) -> dict[str, str]:
    return {f"AIRFLOW__{name}": value for name, value in settings.items()}


@contextlib.contextmanager
def _component(home: Path, environment: dict[str, str], *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    with (home / f"{arguments[0]}.log").open("w") as log:
        command = [sys.executable, "-m", "airflow", *arguments]
        process = subprocess.Popen(command, env=environment, cwd=home, stdout=log, stderr=log, start_new_session=True)
    try:
        yield process
    finally:
        _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    import psutil  # type: ignore[import-untyped]  # it comes with Airflow

    descendants = []  # a task may have a process group of its own
    with contextlib.suppress(psutil.NoSuchProcess):
        descendants = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(STOP_SECONDS / len(COMPONENTS))
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for descendant in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            descendant.kill()
    process.wait()


def _healthy(port: int, part: str, started: dt.datetime) -> bool:
    """A heartbeat from before `started` is that of an earlier start."""
    try:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/api/v2/monitor/health")
            health = json.load(connection.getresponse())[part]
    except (OSError, ValueError, KeyError):
        return False
    heartbeat = health.get(f"latest_{part}_heartbeat")
    return health["status"] == "healthy" and (heartbeat is None or dt.datetime.fromisoformat(heartbeat) > started)
