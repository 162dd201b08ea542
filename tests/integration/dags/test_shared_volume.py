"""The pods' user and Airflow's take turns on one store."""

import os
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from services import tool
from synthetic import DAYS, LABELMILL, Project

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")]
POD = 10001
AIRFLOW = 50000
GROUP_ACCESS = stat.S_IRGRP | stat.S_IWGRP


@pytest.fixture
def project():
    """Outside pytest's folders, which only their owner may enter."""
    with tempfile.TemporaryDirectory() as volume:
        Path(volume).chmod(0o755)
        project = Project.create(Path(volume) / "project")
        project.folder.chmod(0o775)
        yield project


def run_as(user, project, *arguments):
    """The user may read everything, since Python may be in root's home, but writes only where the modes allow."""
    identity = [f"--reuid={user}", "--regid=0", "--clear-groups"]
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    command = [tool("setpriv"), *identity, *reading, LABELMILL, *map(str, arguments), "-c", project.path]
    environment = os.environ | {"HOME": str(project.folder), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, env=environment, cwd=project.folder, umask=0o022, capture_output=True, text=True)


def test_each_user_can_redo_what_the_other_stored(project):
    project.configure(kubernetes={"image": "labelmill-training:1", "claim": "shared"}, train={"baselines": []})
    turns = [
        (POD, 300, ["run", "--date", DAYS[0]]),
        (AIRFLOW, 400, ["run", "--date", DAYS[0]]),
        (AIRFLOW, 400, ["exclude", "--date", DAYS[0]]),
        (POD, 400, ["exclude", "--date", DAYS[0], "--undo"]),
        (POD, 500, ["ingest", "--date", DAYS[0]]),
        (POD, 500, ["deploy", "2"]),
    ]
    for user, rows, arguments in turns:
        project.write_day(DAYS[0], rows=rows)
        done = run_as(user, project, *arguments)
        assert done.returncode == 0, done.stderr
        stored = {path: path.stat() for path in (project.folder / ".labelmill").rglob("*")}
        assert [path for path, found in stored.items() if found.st_mode & GROUP_ACCESS != GROUP_ACCESS] == []
    assert {found.st_uid for found in stored.values()} == {POD, AIRFLOW}


def test_a_project_with_no_pods_keeps_its_users_umask(project):
    project.write_day(DAYS[0])
    assert run_as(POD, project, "ingest", "--date", DAYS[0]).returncode == 0
    assert "Permission denied" in run_as(AIRFLOW, project, "validate", "--date", DAYS[0]).stderr
