"""A day on which two classes have changed places is blocked. Billing and bug are about equally common."""

import shutil

import numpy as np
import pytest

from labelmill.pipeline.graph import plan
from synthetic import CLASSES, DAYS, Project, make_class_rows

FIRST = make_class_rows(1500, seed=0, prefix="a")
FEATURES, VOTES, _ = make_class_rows(1000, seed=1, prefix="b")
SWAP = {"billing": "bug", "bug": "billing"}
CROWD = ["id", "good", "fair"]


def blocked(project, votes):
    project.write(DAYS[1], features=FEATURES, votes=votes)
    return {finding.subject: finding for finding in project.check(DAYS[1]).blocking}


def start(project, votes=FIRST[1]):
    project.configure(data={"classes": CLASSES}, train={"baselines": []})
    project.write(DAYS[0], features=FIRST[0], votes=votes)
    project.check(DAYS[0])
    return project


@pytest.fixture
def deployed(shared, tmp_path):
    """A model is deployed, and no source is a rule of one class."""

    def build(folder):
        project = start(Project.create(folder / "project"), FIRST[1][CROWD])
        for step in plan(project.config):
            if step.name != "report":
                step.run(project.config, DAYS[0])

    return Project(shutil.copytree(shared("crowd_of_four_classes", build) / "project", tmp_path / "project"))


def test_rules_of_one_class_show_a_swap_with_no_model(project):
    start(project)
    assert blocked(project, VOTES) == {}
    found = blocked(project, VOTES.replace(SWAP))
    assert set(found) == {"says_billing", "says_bug"}
    assert "vote 'bug' in place of 'billing'" in found["says_billing"].message


@pytest.mark.parametrize(("each", "expected"), [(1, set()), (3, {"says_billing", "says_bug"})])
def test_rare_rules_are_judged_together(project, each, expected):
    def rare(votes, most):
        rules = votes[["says_billing", "says_bug"]]
        return votes.assign(**rules.where(rules.notna().cumsum() <= most))

    start(project, rare(FIRST[1], 19))
    assert set(blocked(project, rare(VOTES, each).replace(SWAP))) == expected


def test_the_other_sources_show_which_one_swapped(project):
    found = blocked(start(project), VOTES.replace({"good": SWAP}))
    assert list(found) == ["good"]
    assert "'billing' and 'bug' swapped" in found["good"].message


def test_a_change_in_how_common_the_classes_are_is_no_swap(project):
    truth = make_class_rows(1000, seed=1, prefix="b")[2].label
    assert blocked(start(project), VOTES[(truth != "billing") | (np.arange(1000) % 10 == 0)]) == {}


@pytest.mark.parametrize("classes", [CLASSES, ["abuse", *reversed(CLASSES)]], ids=["as trained", "changed since"])
def test_the_deployed_model_shows_a_swap_in_every_source(deployed, classes):
    deployed.configure(data={"classes": classes})
    assert blocked(deployed, VOTES[CROWD]) == {}
    message = blocked(deployed, VOTES[CROWD].replace(SWAP))[None].message
    assert all(words in message for words in ("'billing'", "'bug'", "swapped", "deployed model"))


def test_votes_on_the_wrong_rows_block(deployed):
    shuffled = VOTES[CROWD].assign(id=np.random.default_rng(0).permutation(VOTES.id))
    assert blocked(deployed, shuffled)[None].code == "votes_collapsed"
