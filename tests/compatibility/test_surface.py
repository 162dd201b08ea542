"""Whatever a release offered, this one does too."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from compatibility.surface import PARTS
from synthetic import DAYS

RELEASES = sorted(Path(__file__).with_name("surfaces").glob("*.json"))
NOW_OPTIONAL = {"data.votes: required", "explain row_id: required"}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_released_is_gone(release, part):
    released = set(json.loads(release.read_text())[part])
    assert released
    assert sorted(released - set(PARTS[part]()) - NOW_OPTIONAL) == []


def test_the_first_releases_step_functions_run_a_day(project):
    import labelmill.gate
    import labelmill.ingest
    import labelmill.report
    import labelmill.training
    import labelmill.validate

    project.configure(train={"baselines": []})
    project.write_day(DAYS[0])
    date = str(DAYS[0])
    labelmill.ingest.ingest(project.config, date)
    labelmill.validate.validate(project.config, date)
    for step in ("train", "distill", "export"):
        getattr(labelmill.training, step)(project.config, date)
    assert labelmill.gate.evaluate(project.config, date).result.auc["student"] > 0.7
    assert labelmill.gate.promote(project.config, date).action == "promoted"
    assert Path(labelmill.report.report(project.config, date).report) == labelmill.report.latest_report(project.config)


def test_the_module_that_builds_tfdvs_environment_runs():
    command = [sys.executable, "-m", "labelmill.validate"]
    printed = subprocess.check_output(command, env=os.environ | {"LABELMILL_TFDV_PYTHON": "/my/python"}, text=True)
    assert printed == "/my/python\n"
