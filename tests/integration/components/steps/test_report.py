import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from candidates import offer
from labelmill.store.reported import REPORT
from labelmill.store.verdict import VALIDATE
from labelmill.store.window import open_window
from synthetic import DAYS, Project, make_rows

HOSTILE = '=HYPERLINK("x")<img src=x onerror="document.title=1">[/b]'


def visit(page, path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(path).as_uri())
    assert requests == [Path(path).as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return page


def table_beside(report, name):
    return pd.read_csv(Path(report).with_name(f"{name}.csv"))


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Two days of 200 rules, with a fault of each kind planted, and drift on the second."""
    project = Project.create(tmp_path_factory.mktemp("faulty") / "project", train={"baselines": []})
    project.configure(validation={"tfdv": "require"}, columns={"ignore": ["region"]}, report={"slices": ["region"]})
    for number, day in enumerate(DAYS[:2]):
        features, votes, truth = make_rows(2500, seed=number, prefix=f"=row{number}-")
        random, label = np.random.default_rng(number + 50), truth.label.to_numpy()

        def sound(coverage, random=random, label=label):
            return np.where(random.random(2500) < coverage, np.where(random.random(2500) < 0.85, label, 1 - label), -1)

        extra = {f"worker{index}": sound(0.01) for index in range(191)}
        extra |= {"twin": votes.big_spender, "reversed": np.where(random.random(2500) < 0.2, 1 - label, -1)}
        extra |= {"quiet": sound(0.2 * (1 - number)), "loud": sound(0.05 + 0.4 * number), HOSTILE: sound(0.1)}
        votes = pd.concat([votes, pd.DataFrame(extra)], axis=1)
        votes.iloc[:20, 1:] = -1
        features.loc[:20, "note"] = HOSTILE
        features = features.assign(
            amount=features.amount + 40 * number, region=np.where(features.age > 40, HOSTILE, "south")
        )
        project.write(day, features=features, votes=votes)
        project.check(day)
    project.outcome = project.run(DAYS[1])
    return project


def test_the_first_screen_has_the_decision_its_interval_and_the_metric(trained, page):
    outcome = trained.run(DAYS[1])
    assert trained.cli("report", "--no-open").stdout.strip() == outcome["report"]
    summary = visit(page, outcome["report"]).locator("#summary")
    difference = outcome["auc"]["student"] - outcome["auc"]["deployed"]
    for words in ("Promoted: version 2", f"{difference:+.3f}", "90% interval", "true labels", "What to do next"):
        assert words in summary.inner_text()
    assert summary.bounding_box()["y"] + summary.bounding_box()["height"] < 800
    for words in (
        "ROC",
        "Precision and recall",
        "Calibration",
        "Thresholds",
        "AUC by plan",
        "AUC by age",
        "Over the days",
    ):
        assert words in page.locator("#models").inner_text()
    assert dict(table_beside(outcome["report"], "models")[["model", "auc"]].values) == pytest.approx(outcome["auc"])
    first_day = visit(page, trained.run(DAYS[0])["report"]).inner_text("body")
    assert "a proxy" in first_day
    assert "Thresholds" not in first_day


def test_slices_and_gold_accuracy_match_a_count_from_the_files(trained, tmp_path):
    report = trained.run(DAYS[1])["report"]
    features, votes, gold = (
        pd.read_csv(trained.file(DAYS[1], f"{name}.csv")) for name in ("features", "votes", "gold")
    )
    cast = votes.merge(gold).query("good >= 0")
    rule = table_beside(report, "rules").set_index("name").loc["good"]
    assert rule.gold_low < rule.gold_accuracy == pytest.approx((cast.good == cast.label).mean())
    assert rule.estimated_accuracy == pytest.approx(0.9, abs=0.12)

    trained.cli("predict", trained.file(DAYS[1], "features.csv"), "-o", tmp_path / "scores.csv")
    aside = open_window(trained.config, VALIDATE.require(trained.config, DAYS[1]).result).for_the_gate["gold_auc"]
    rows = features.merge(gold).merge(pd.read_csv(tmp_path / "scores.csv"))
    rows = rows[rows.id.isin(aside.ids().to_pylist()) & (rows.plan == "pro")]
    assert table_beside(report, "slices").set_index("value").student["pro"] == pytest.approx(
        roc_auc_score(rows.label, rows.score)
    )


def test_a_blocked_day_has_a_report(trained, page):
    trained.write(DAYS[2], features=trained.write_day(DAYS[2])[0].assign(age="old"))
    visit(page, trained.run(DAYS[2], status=3)["report"])
    assert page.inner_text("h1") == "Blocked: version 2 stays deployed"
    assert f"labelmill accept --date {DAYS[2]}" in page.inner_text("#summary ol")
    assert page.locator("#rule-table tbody tr").count() == 4


def test_a_blocked_days_table_flags_the_inverted_rule(trained):
    _, votes, _ = trained.write_day(DAYS[2])
    trained.write(DAYS[2], votes=votes.replace({"big_spender": {1: 0}}))
    rules = table_beside(trained.run(DAYS[2], status=3)["report"], "rules").set_index("name")
    assert rules["flags"].dropna().to_dict() == {"big_spender": "inverted"}


def test_a_headline_names_the_version_that_is_deployed_now(trained):
    def headline(*options):
        page = Path(trained.cli("report", "--no-open", *options).stdout.strip()).read_text()
        return re.search("<h1.*?>(.*)</h1>", page)[1]

    assert headline("--date", DAYS[0]) == "Promoted: version 1 was deployed; version 2 is now"
    stored = Path(trained.run(DAYS[1])["report"])
    trained.cli("rollback")
    assert "Promoted: version 2 was deployed; version 1 is now" in stored.read_text()
    assert headline("--date", DAYS[0]) == "Promoted: version 1 is deployed"
    report = trained.run(DAYS[1])["report"]
    assert headline() == "Kept: version 1 stays deployed"
    assert set(table_beside(report, "thresholds").version) == {1, 2}
    assert all(f"Thresholds of version {version}" in Path(report).read_text() for version in "12")

    trained.cli("deploy", "2")  # the candidate is now the deployed version too
    thresholds = table_beside(trained.run(DAYS[1])["report"], "thresholds")
    assert set(thresholds.version) == {2}
    assert thresholds.threshold.is_unique


def test_coverage_is_the_windows_in_the_report_as_in_the_json(faulty):
    rules = table_beside(faulty.outcome["report"], "rules").set_index("name")
    assert rules.coverage["loud"] == faulty.outcome["sources"]["loud"]["coverage"] == pytest.approx(0.25, abs=0.02)
    assert rules.day_coverage["loud"] == pytest.approx(0.45, abs=0.02)


def test_planted_faults_are_flagged_and_no_sound_rule_is(faulty):
    rules = REPORT.require(faulty.config, DAYS[1]).result.rules
    assert {rule.name: [flag.kind for flag in rule.flags] for rule in rules if rule.flags} == {
        "coin": ["useless"],
        "reversed": ["backwards"],
        "twin": ["duplicate"],
        "quiet": ["gone silent"],
        "loud": ["suddenly firing"],
    }


def test_200_rules_drift_and_hostile_names_read_as_text(faulty, page):
    report = Path(faulty.outcome["report"])
    visit(page, report)
    assert page.locator("#rule-table tbody tr").count() == 200
    assert page.locator("#rule-table tbody tr:nth-child(-n+5) .flag").count() == 5
    assert "'amount' has drifted" in page.inner_text("#data")
    assert page.locator(".shift h3").first.inner_text().startswith("amount")
    assert page.locator("img, script").count() == 0
    assert all(HOSTILE in page.inner_text(part) for part in ("#rule-table", "#uncovered", ".slice"))
    assert faulty.cli("labels", "-o", faulty.folder / "labels.csv").exit_code == 0
    for path in [*report.parent.glob("*.csv"), faulty.folder / "labels.csv"]:
        assert not any(cell.startswith("=") for row in csv.reader(path.read_text().splitlines()) for cell in row), path


def test_a_filled_in_queue_comes_back_as_gold_with_each_row_on_its_own_side(faulty):
    form = faulty.folder / "queue.csv"
    assert faulty.cli("queue", "--output", form, "--tuning", 40, "--gate", 60).exit_code == 0
    assert faulty.cli("queue", "--output", form).exit_code == 2
    queue = pd.read_csv(form)
    assert queue.label.isna().all()
    assert queue.id.str.startswith("'=").all()
    faulty.write_day(DAYS[2])
    faulty.write(DAYS[2], gold=queue.assign(label=np.arange(100) % 2))
    window = open_window(faulty.config, faulty.check(DAYS[2]))
    sides = {"tuning": window.training.where(window.training.gold >= 0), "gate": window.for_the_gate["gold_auc"]}
    for purpose, rows in sides.items():
        assert set(rows.ids().to_pylist()) == set(queue.id[queue.purpose == purpose].str[1:])
    assert list(map(len, sides.values())) == [40, 60]
    assert not np.isin(sides["gate"].keys, faulty.repository.trained_keys("1")).any()


@pytest.mark.slow
def test_three_rules_on_day_100(project, two_days, page, tmp_path):
    project.configure(train={"baselines": []})
    for number, day in enumerate(DAYS[:100]):
        features, votes, truth = make_rows(120, seed=number, prefix=f"{number}-")
        project.write(day, features=features, votes=votes.drop(columns="coin"), gold=truth[:30])
        project.check(day)
        if number < 99:  # a stand-in for the day's training
            offer(project, two_days.repository.folder("1"), day, number % 7 == 0, project.repository.history().deployed)
    visit(page, project.run(DAYS[99])["report"]).screenshot(path=tmp_path / "report.png", full_page=True)
    assert page.locator("#rule-table tbody tr").count() == 3
    assert all(str(day) in page.inner_text("#models") for day in (DAYS[0], DAYS[99]))
