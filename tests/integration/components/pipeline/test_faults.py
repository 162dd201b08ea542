"""Whatever goes wrong, the deployed model stays whole, the history stays true, and a rerun makes it good."""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from labelmill.steps.ingest.step import ingest
from labelmill.steps.train import checkpoints, job
from labelmill.store.day import INGEST
from synthetic import DAYS, LABELMILL, Project, make_rows

STEPS = ["ingest", "validate", "encode", "train", "distill", "export", "evaluate", "promote"]
ROWS = pa.table(make_rows(20, seed=5)[0])


def state(project):
    """What users can tell apart: the history, and the deployed model's scores."""
    history = project.repository.history()
    events = [event.model_dump(exclude={"at"}) for event in history.events]
    return events, history.deployments, project.repository.scorer(history.deployed).score(ROWS).tolist()


@pytest.fixture(scope="module")
def before(two_days, tmp_path_factory):
    """Copies of a project as it stood before each step of a day that ends in a promotion, and after them all."""
    folder = tmp_path_factory.mktemp("steps")
    project, copies = Project(shutil.copytree(two_days.folder, folder / "live")), {}
    project.repository.deploy("1")
    project.configure(train={"baselines": []}, validation={"tfdv": "skip"})
    project.write_day(DAYS[2], rows=300, gold=100)
    for step in STEPS:
        copies[step] = shutil.copytree(project.folder, folder / step)
        assert project.cli(step, "--date", DAYS[2]).exit_code == 0
    assert project.status()["deployed_version"] == "3"
    return copies | {"done": project.folder}


def copy(folder, tmp_path):
    return Project(shutil.copytree(folder, tmp_path / "project"))


def stored(project, step):
    """A step's result, without what differs from run to run."""
    record = project.cli(step, "--date", DAYS[2], "--json")
    assert record.exit_code == 0, record.output
    return {
        key: value
        for key, value in json.loads(record.stdout).items()
        if key not in ("seconds", "model", "report", "size")
    }


def each_step_and_fault():
    quick = {"kill": {"ingest", "validate", "encode", "evaluate", "promote"}, "full": {"validate"}}
    for step in STEPS:
        for fault, quick_steps in quick.items():
            yield pytest.param(step, fault, marks=[] if step in quick_steps else [pytest.mark.slow])


@pytest.mark.parametrize(("step", "fault"), list(each_step_and_fault()))
def test_a_step_broken_at_each_write(before, tmp_path, step, fault):
    stride = {"encode": 3, "train": 5, "distill": 5, "export": 5, "promote": 2}.get(step, 1)
    command = [sys.executable, Path(__file__).with_name("interrupt.py"), fault, before[step], tmp_path, str(stride)]
    errors = subprocess.run([*command, step, "--date", str(DAYS[2])], capture_output=True, text=True, check=True).stderr
    assert "Traceback" not in errors
    assert fault == "kill" or "No space left" in errors
    possible = [state(Project(before[name])) for name in (step, "done")]
    expected, broken = stored(Project(before["done"]), step), [Project(folder) for folder in tmp_path.iterdir()]
    assert len(broken) >= 2
    for project in broken:
        assert state(project) in possible
        assert stored(project, step) == expected
        assert state(project) == possible[step == "promote"]


def test_a_write_that_the_system_cuts_short(before, tmp_path):
    project = copy(before["promote"], tmp_path)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))}
    command = [LABELMILL, "run", "--date", str(DAYS[2])]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, **limit)
    assert (done.returncode, "free space" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert state(project) == state(Project(before["promote"]))
    project.run(DAYS[2])
    assert state(project) == state(Project(before["done"]))


def test_a_full_temporary_folder_is_not_blamed_on_the_input(before, tmp_path):
    project = copy(before["ingest"], tmp_path)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))}
    command = [LABELMILL, "ingest", "--date", str(DAYS[2])]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, **limit)
    assert (done.returncode, "set TMPDIR" in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr


def test_two_runs_at_once_decide_once(before, tmp_path):
    project = copy(before["ingest"], tmp_path)
    runs = [subprocess.Popen([LABELMILL, "run", "--date", str(DAYS[2])], cwd=project.folder) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert state(project) == state(Project(before["done"]))


def test_a_half_written_input_is_refused_and_the_whole_one_taken(before, tmp_path, monkeypatch):
    project = copy(before["ingest"], tmp_path)
    votes, untouched = project.file(DAYS[2], "votes.csv"), project.snapshot()
    whole = votes.read_text()
    votes.write_text(whole[: whole.index(",", len(whole) // 2)].rpartition("\n")[0] + "\n0103-7,1")
    assert "whole" in project.run(DAYS[2], status=2)["reason"]

    step = sys.modules[ingest.__module__]
    read_votes = step.read_votes
    votes.write_text("".join(whole.splitlines(keepends=True)[:100]))
    with monkeypatch.context() as patch:
        patch.setattr(step, "read_votes", lambda *given: (votes.write_text(whole), read_votes(*given))[1])
        assert "changed while they were read" in project.run(DAYS[2], status=1)["reason"]
    assert project.snapshot() == untouched
    assert (
        ingest(project.config, DAYS[2]).fingerprint
        == INGEST.require(Project(before["done"]).config, DAYS[2]).fingerprint
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "models/churn/history.json",
        "models/churn/3/model.onnx",
        "models/churn/3/metadata.json",
        "models/churn/3/trained_keys.npy",
        "days/churn/2026-01-02/ingest.json",
        "days/churn/2026-01-02/ingest.*/votes.parquet",
        "days/churn/2026-01-03/ingest.*/features.parquet",
        "days/churn/2026-01-03/validate.json",
        "days/churn/2026-01-03/encoder.*/encoder.onnx",
        "days/churn/2026-01-03/encode.*/training.arrow",
        "days/churn/2026-01-03/distill.*/model.keras",
        "days/churn/2026-01-03/export.*/model.onnx",
        "days/churn/2026-01-03/evaluate.*/scores.npz",
        "days/churn/2026-01-03/report.*/report.html",
    ],
)
def test_a_rerun_mends_a_corrupt_file(before, tmp_path, pattern):
    project = copy(before["done"], tmp_path)
    (path,) = project.config.store_path.glob(pattern)
    damaged = path.read_bytes()[: path.stat().st_size // 2]
    path.write_bytes(damaged)
    assert project.run(DAYS[2])["deployed_version"] == "3"
    assert state(project) == state(Project(before["done"]))
    assert [path.read_bytes() != damaged for path in project.config.store_path.glob(pattern)] == [True]


def test_training_resumes_from_its_checkpoint_to_the_same_model(before, tmp_path, monkeypatch):
    def stop(self, done, total, loss):
        if done == 4:
            raise KeyboardInterrupt

    project = copy(before["train"], tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "EVERY_SECONDS", 0)
        patch.setattr(job.ProgressLog, "__call__", stop)
        assert project.cli("train", "--date", DAYS[2]).exit_code != 0
    assert "Resuming after round 4" in project.cli("run", "--date", DAYS[2]).stderr
    assert state(project) == state(Project(before["done"]))
    assert not list(project.config.store_path.rglob("*.checkpoint"))
