"""A command that a message suggests runs as it is printed."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from synthetic import DAYS, make_rows

PROGRAM = Path(sys.executable).with_name("labelmill")


def shell(line, folder):
    """With no labelmill on the PATH."""
    command = ["/bin/sh", "-c", f"PATH=/nowhere; {line}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("program", [[PROGRAM], [sys.executable, "-m", "labelmill"]], ids=["script", "module"])
def test_a_hint_names_the_program_and_the_config(tmp_path, program):
    (tmp_path / "my data").mkdir()
    make_rows(50)[0].to_csv(tmp_path / "my data" / "rows.csv", index=False)
    printed = shell(shlex.join([*map(str, program), "init", "-c", "my data/it's.yaml"]), tmp_path).stdout
    assert "50 rows, from rows.csv" in shell(re.search("Next: (.*)", printed)[1], tmp_path).stdout


def test_an_errors_hint_names_a_day_that_has_files(project):
    project.write_day(DAYS[3], rows=50)
    assert f"`labelmill run --date {DAYS[3]} -c {project.path}`" in project.cli("report").stderr


def test_every_example_rule_of_init_runs_once_it_is_uncommented(project):
    project.path.unlink()
    features = make_rows(200)[0][["id", "note", "amount", "plan"]].replace({"plan": {"pro": "it's", "free": "it's"}})
    features.rename(columns={"amount": 'size "x"', "note": "a: b"}).to_csv(project.folder / "rows.csv", index=False)
    (project.folder / "lfs.py").write_text("def always(row):\n    return 0\n\n\nLFS = [always]\n")
    assert project.cli("init").exit_code == 0
    project.path.write_text(project.path.read_text().replace("# - {", "- {"))
    rules = json.loads(project.cli("rules", "--json").stdout)["rules"]
    fired = {name for name, figures in rules.items() if figures["coverage"]}
    assert fired == {"keywords", "high", "low", "category", "always"}
