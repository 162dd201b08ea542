from typer.testing import CliRunner

from labelmill.cli import app
from labelmill.cli.demo.project import HISTORY, REPLAYED, SPOILED
from synthetic import Project


def test_the_demo_learns_from_real_flights_and_blocks_its_spoiled_day(tmp_path):
    assert CliRunner().invoke(app, ["demo", str(tmp_path / "demo"), "--no-replay"]).exit_code == 0
    project = Project(tmp_path / "demo")
    project.configure(validation={"tfdv": "skip"}, train={"baselines": []})
    assert not any(project.check(day).blocking for day in HISTORY)
    outcome = project.run(REPLAYED[0])
    assert (outcome["status"], outcome["metric"]) == ("promoted", "gold_auc")
    assert outcome["auc"]["student"] > 0.7
    weights = {name: source["weight"] for name, source in outcome["sources"].items()}
    assert weights["lucky_number"] < weights["left_late"] / 5
    assert all(words in project.run(SPOILED, status=3)["reason"] for words in ("'distance'", " mi'"))


def test_the_demo_overwrites_nothing(tmp_path):
    (tmp_path / "labelmill.yaml").write_text("mine")
    assert CliRunner().invoke(app, ["demo", str(tmp_path)]).exit_code == 2
    assert (tmp_path / "labelmill.yaml").read_text() == "mine"
