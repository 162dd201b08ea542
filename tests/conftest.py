import os
import shutil

import pytest
from hypothesis import settings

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
def two_days(tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("trained") / "project",
        validation={"tfdv": "require"},
        report={"slices": ["plan", "age"]},
    )
    project.write_day(DAYS[0], rows=150, gold=0)
    project.write_day(DAYS[1], rows=3000, gold=1500)
    project.outcomes = [project.run(day) for day in DAYS[:2]]
    return project


@pytest.fixture
def trained(two_days, tmp_path):
    """A copy of a project that has promoted a weak model on a proxy, and then a good one on gold."""
    project = Project(shutil.copytree(two_days.folder, tmp_path / "project"))
    project.outcomes = two_days.outcomes
    return project


@pytest.fixture
def page():
    """A tab of headless Chromium."""
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as driver, driver.chromium.launch(executable_path=tool("chromium"), args=quiet) as browser:
        yield browser.new_page(viewport={"width": 1280, "height": 800})
