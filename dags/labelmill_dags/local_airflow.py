"""A local Airflow for one project. Its own `standalone` would open a log server on every interface."""

import contextlib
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

COMPONENTS = {"api-server": [], "scheduler": ["--skip-serve-logs"], "dag-processor": []}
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
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        print("Starting Airflow...", flush=True)
        with _component(home, environment, "db", "migrate") as migration:
            if migration.wait():
                raise StepError(f"Airflow's database could not be set up. See {home / 'db.log'}.")
        running = {}
        for name, flags in COMPONENTS.items():
            running[name] = stack.enter_context(_component(home, environment, name, *flags))
        deadline = time.monotonic() + START_SECONDS
        while True:
            _check_running(running, home)
            if _healthy(port):
                break
            if time.monotonic() > deadline:
                raise StepError(f"Airflow did not become healthy in {START_SECONDS} s. See the logs in {home}.")
            time.sleep(POLL_SECONDS)
        print(f"Airflow is at http://127.0.0.1:{port}/dags/labelmill_{config.name}")
        print(f"Sign in as admin, with the password in {home / 'passwords.json'}. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(POLL_SECONDS)
            _check_running(running, home)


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
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS / len(COMPONENTS))
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _healthy(port: int) -> bool:
    try:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/api/v2/monitor/health")
            health = json.load(connection.getresponse())
        return all(health[part]["status"] == "healthy" for part in ("metadatabase", "scheduler", "dag_processor"))
    except (OSError, ValueError, KeyError):
        return False
