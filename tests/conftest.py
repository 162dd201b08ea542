import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from many_classes import build_project
from services import tool
from synthetic import DAYS, Project

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
for variable in ("LABELMILL_WEBHOOK", "MLFLOW_TRACKING_URI", "LABELMILL_CONFIG", "LABELMILL_TOKEN", "TF_CONFIG"):
    os.environ.pop(variable, None)  # tests must never reach a developer's real services
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    """A project with no data yet. TFDV is off, for speed, in tests that are not about it."""
    return Project.create(tmp_path / "project")


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """`shared(name, build)` gives a folder that `build` filled once, for all of pytest's worker processes."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def folder_of(name, build):
        folder = root / name
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                (root / f"{name}.done").touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def two_days(shared):
    """The project that `trained` copies. A test that takes this one must not change it."""

    def build(folder):
        project = Project.create(folder / "project", validation={"tfdv": "require"}, report={"slices": ["plan", "age"]})
        project.write_day(DAYS[0], rows=150, gold=0)
        project.write_day(DAYS[1], rows=3000, gold=1500)
        (folder / "outcomes.json").write_text(json.dumps([project.run(day) for day in DAYS[:2]]))

    folder = shared("two_days", build)
    project = Project(folder / "project")
    project.outcomes = json.loads((folder / "outcomes.json").read_text())
    return project


@pytest.fixture
def trained(two_days, tmp_path):
    """A copy of a project that has promoted a weak model on a proxy, and then a good one on gold."""
    project = Project(shutil.copytree(two_days.folder, tmp_path / "project"))
    project.outcomes = two_days.outcomes
    return project


@pytest.fixture(scope="session")
def four_classes(shared):
    """Two days of `many_classes`. A test that takes this one must not change it."""
    folder = shared("four_classes", build_project)
    project = Project(folder / "project")
    project.outcomes = json.loads((folder / "outcomes.json").read_text())
    return project


@pytest.fixture
def snorkel(monkeypatch):
    """Makes the real Snorkel importable, from the folder that `make test` installs it in."""
    folder = Path(sys.prefix) / "snorkel"
    if not folder.exists():
        (pytest.fail if os.environ.get("LABELMILL_NEED_TOOLS") else pytest.skip)("run `make test` to install Snorkel")
    monkeypatch.syspath_prepend(folder)


@pytest.fixture
def page():
    """A tab of headless Chromium."""
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as driver, driver.chromium.launch(executable_path=tool("chromium"), args=quiet) as browser:
        yield browser.new_page(viewport={"width": 1280, "height": 800})
