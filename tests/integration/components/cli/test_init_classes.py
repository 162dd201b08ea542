import datetime as dt

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from synthetic import CLASSES, DAYS, Project, by_id, make_class_rows, make_rows

TODAY = dt.date.today()
FEATURES, VOTES, TRUTH = make_class_rows(400)
LONG = VOTES.melt("id", var_name="source", value_name="label").dropna()


def positions(table):
    return table.set_index("id").map(lambda name: CLASSES.index(name) if name in CLASSES else -1).reset_index()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def init(project, **tables):
    for name, table in tables.items():
        table.to_csv(project.folder / f"{name}.csv", index=False)
    said = project.cli("init").stdout
    project.configure(validation={"tfdv": "skip"})
    return said


@pytest.mark.parametrize("by_position", [False, True], ids=["names", "positions"])
@pytest.mark.parametrize("shape", ["wide", "long", "export", "one table"])
def test_many_classes_are_found(project, shape, by_position):
    votes, gold = (positions(table) if by_position else table for table in (VOTES, TRUTH))
    long = votes.melt("id", var_name="source", value_name="label").dropna().query("label != -1")
    tables = {
        "wide": {"a": FEATURES, "b": votes},
        "long": {"a": FEATURES, "b": long},
        "export": {"a": FEATURES, "b": long.set_axis(["id", "annotator", "topic"], axis=1)},
        "one table": {"a": FEATURES.merge(votes)},
    }
    said = init(project, **tables[shape], gold=gold)
    assert project.config.data.classes == (list("0123") if by_position else CLASSES)
    assert "Next:" in said
    features, cast = project.stored(TODAY)
    assert list(features) == ["amount", "note"]
    assert_frame_equal(cast, by_id(positions(VOTES)))
    assert len(project.window(TODAY).gold) == len(TRUTH)


@pytest.mark.parametrize("third", [[2, -1, -1], [0, 1, 2, -1]], ids=["alone", "among others"])
def test_a_rule_is_no_feature_for_voting_a_third_class(project, third):
    features, votes, _ = make_rows(300)
    init(project, rows=features.merge(votes).assign(lf_new=np.resize(third, 300)))
    assert project.config.data.classes == ["0", "1", "2"]
    assert project.config.data.sources == [*votes.columns[1:], "lf_new"]


def test_features_that_resemble_votes_make_no_classes(project):
    features, votes, _ = make_rows(300)
    random = np.random.default_rng(0)
    country = random.choice(["de", "fr", "it", "es"], 300)
    features = features.assign(
        children=random.integers(-1, 5, 300),
        vote_count=random.integers(0, 9, 300),
        source_site=random.choice(["web", "app", "mail"], 300),
        **{name: np.where(random.random(300) < 0.9, country, None) for name in ("billed_in", "sent_to", "ip_in")},
        **{name: np.where(random.random(300) < 0.2, name.upper(), None) for name in ("x1", "x2", "x3")},
    )
    init(project, rows=features.merge(votes))
    assert (project.config.data.classes, project.config.data.sources) == ([], list(votes.columns[1:]))


def test_a_class_of_an_earlier_day_or_of_the_gold_alone_is_listed_as_it_is_written(project):
    project.write(DAYS[0], features=FEATURES, votes=VOTES.replace({"login": "Sign in"}))
    project.write(DAYS[1], features=FEATURES, votes=VOTES.replace({"login": "unsure"}))
    project.write(DAYS[1], gold=TRUTH.replace({"login": "Abuse"}))
    assert "Read as no vote: unsure" in init(project)
    assert project.config.data.classes == ["Abuse", "billing", "bug", "other", "Sign in"]
    assert not project.check(DAYS[0]).blocking
    assert project.stored(DAYS[1])[1].says_login.eq(-1).all()


def test_a_column_of_the_true_classes_is_no_feature(project):
    said = init(project, rows=FEATURES.assign(team=TRUTH.label, desk=TRUTH.label.str[::-1]), votes=VOTES, gold=TRUTH)
    assert project.config.columns.ignore == ["team", "desk"]
    assert "'team' holds the classes' names" in said


def test_votes_that_cannot_be_read_are_not_joined_as_features(project):
    said = init(project, rows=FEATURES, votes=VOTES[["id"]].assign(one=np.arange(400) % 150, two=np.arange(400) % 7))
    assert "Not used: votes.csv" in said
    assert project.config.data.features == "rows.csv"


def test_names_beside_positions_need_the_users_order(project):
    said = init(project, rows=FEATURES, votes=positions(VOTES), gold=TRUTH)
    assert "in the order of the positions" in said
    assert "Next:" not in said


def test_a_hit_logs_rules_take_the_golds_classes_by_their_names(project):
    rules = VOTES.drop(columns=["good", "fair"])
    log = LONG[LONG.source.isin(rules)][["id", "source"]].set_axis(["id", "rule"], axis=1)
    init(project, rows=FEATURES, hits=log, gold=TRUTH)
    assert_frame_equal(project.stored(TODAY)[1], by_id(positions(rules)))


@pytest.mark.parametrize("has_text", [True, False])
def test_the_text_encoder_is_offered_for_a_text(project, has_text):
    features, votes, _ = make_rows(100)
    features.drop(columns=[] if has_text else ["note"]).merge(votes).to_csv(project.folder / "rows.csv", index=False)
    assert ("columns.text_encoder" in project.cli("init").stdout) == has_text
    columns = project.path.read_text().partition("\ncolumns:")[2]
    assert ("\n  # text_encoder: Xenova/all-MiniLM-L6-v2  # " in columns) == has_text
