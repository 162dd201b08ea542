"""benchmarks/rebuild.py, on tiny made-up files in WRENCH's and UCI's formats."""

import io
import json
import runpy
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from labelmill import load_config
from labelmill.steps.ingest.step import ingest

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
BANK_HEADING = (
    "age;job;marital;education;default;housing;loan;contact;month;day_of_week;duration;campaign;pdays;previous;"
    "poutcome;emp.var.rate;cons.price.idx;cons.conf.idx;euribor3m;nr.employed;y"
)


@pytest.fixture
def downloads(tmp_path):
    (tmp_path / "downloads").mkdir()
    return tmp_path / "downloads"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def rebuild(downloads, out, monkeypatch):
    """Runs the script with these further arguments, and gives its exit status."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    main = runpy.run_path(str(BENCHMARKS / "rebuild.py"))["main"]
    return lambda *arguments: main([str(downloads), str(out), *arguments])


def row(text, label, votes, **data):
    return {"data": {"text": text, **data}, "label": label, "weak_labels": votes}


def write_wrench(folder, names, **parts):
    folder.mkdir(parents=True)
    for name, entries in {"label": names, **parts}.items():
        (folder / f"{name}.json").write_text(json.dumps(dict(enumerate(entries))))


def write_sms(downloads):
    train = [row("win a prize", 1, [1, -1]), row("see you soon", 0, [-1, 0])]
    valid = [row("free prize", 1, [-1, 0])]
    test = [row("see you soon", 0, [-1, 0]), row("on my way", 0, [-1, -1])]
    write_wrench(downloads / "sms", ["NOT SPAM", "IS SPAM"], train=train, valid=valid, test=test)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def write_bank(downloads):
    """200 rows and one repeat. Every fifth is a long call that sold. The age tells the rows apart."""
    lines = []
    for age in range(200):
        duration, sold = (700, "yes") if age % 5 == 0 else (200, "no")
        person = f'{age};"admin.";"single";"unknown";"no";"no";"no";"cellular";"may";"mon"'
        lines.append(f'{person};{duration};1;999;0;"nonexistent";1.1;93.9;-36.4;4.8;5191;"{sold}"')
    inner = zipped({"bank-additional/bank-additional-full.csv": "\n".join([BANK_HEADING, *lines, lines[1]])})
    outer = zipped({"bank.zip": zipped({"bank-full.csv": "another table"}), "bank-additional.zip": inner})
    (downloads / "bank+marketing.zip").write_bytes(outer)


def training_rows(project):
    """Features, votes and true labels, joined by id."""
    day = project / "data" / "2026-01-01"
    votes = pd.read_csv(day / "votes.csv", keep_default_na=False)
    return pd.read_parquet(day / "features.parquet").merge(votes, on="id").merge(pd.read_csv(project / "truth.csv"))


def held_out_rows(project):
    return pd.read_parquet(project / "test.parquet").merge(pd.read_csv(project / "answers.csv"))


def test_sms_is_tested_on_the_validation_and_test_rows_that_training_lacks(rebuild, downloads, out, capsys):
    write_sms(downloads)
    assert rebuild("sms") == 0
    expected = [["r0", "win a prize", 1, -1, 1], ["r1", "see you soon", -1, 0, 0]]
    assert training_rows(out / "sms").to_numpy().tolist() == expected
    assert held_out_rows(out / "sms").to_numpy().tolist() == [["t0", "free prize", 1], ["t1", "on my way", 0]]
    assert "left out 1 test rows" in capsys.readouterr().out


def test_a_relation_set_has_marked_entities_and_named_classes(rebuild, downloads, out):
    train = [row("smoke from fire", 2, [2, -1], span1=[11, 15], span2=[0, 5])]
    valid = [row("tea in pots", 1, [0, 1], span1=[0, 3], span2=[7, 11])]
    test = [row("a car door", 0, [-1, -1], span1=[6, 10], span2=[2, 5])]
    write_wrench(downloads / "classification" / "pairs", ["part", "no", "cause"], train=train, valid=valid, test=test)
    assert rebuild("pairs", "--seed", "3") == 0
    assert training_rows(out / "pairs").to_numpy().tolist() == [
        ["r0", "[E2] smoke [/E2] from [E1] fire [/E1]", "cause", "", "cause"],
        ["r1", "[E1] tea [/E1] in [E2] pots [/E2]", "part", "no", "no"],
    ]
    assert held_out_rows(out / "pairs").to_numpy().tolist() == [["t0", "a [E2] car [/E2] [E1] door [/E1]", "part"]]
    config = load_config(out / "pairs" / "labelmill.yaml")
    assert (config.data.classes, config.columns.text, config.seed) == (["cause", "no", "part"], ["text"], 3)
    ingest(config, "2026-01-01")


def test_bank_comes_out_of_its_nested_archive_and_only_rules_see_the_duration(rebuild, downloads, out):
    write_bank(downloads)
    assert rebuild("bank-rules") == 0
    train = training_rows(out / "bank-rules")
    test = held_out_rows(out / "bank-rules")
    assert (len(train), len(test), len({*train.age, *test.age})) == (140, 50, 190)
    assert "duration" not in {*train, *test}
    assert (train.long_call == train.label.map({1: 1, 0: -1})).all()
    assert (test.label == (test.age % 5 == 0)).all()


def test_class_noise_swaps_the_papers_shares_and_follows_the_seed(rebuild, downloads, out):
    write_bank(downloads)
    drawn = []
    for seed in ("0", "1", "0"):
        assert rebuild("bank-class", "--seed", seed) == 0
        drawn.append(training_rows(out / "bank-class"))
    votes = drawn[0].filter(like="source")
    assert votes.sum().tolist() == [28] * 4
    assert votes[drawn[0].label == 0].sum().tolist() == [18, 21, 23, 26]
    assert drawn[0].equals(drawn[2])
    assert not drawn[0].equals(drawn[1])


def test_adult_is_read_unpacked(rebuild, downloads, out):
    line = "{}, Private, 1000, Masters, 14, Divorced, ?, Unmarried, Other, Female, 0, 0, 40, Peru, {}\n"
    lines = [line.format(age, ">50K" if age >= 26 else "<=50K") for age in range(60)]
    (downloads / "adult.data").write_text("".join(lines) + "\n")
    assert rebuild("adult-rules") == 0
    train = training_rows(out / "adult-rules")
    assert (train.young == train.label.map({0: 0, 1: -1})).all()
    assert set(train.postgraduate) == {1}
    assert not {"weight", "income"} & set(train)


def test_it_builds_what_it_finds_and_says_where_the_rest_is(rebuild, downloads, out, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    write_sms(downloads)
    write_bank(downloads)
    (downloads / "sms").rename(downloads / "texts")
    numbers = [{"data": {"feature": [0.5]}, "label": 0, "weak_labels": [0]}]
    write_wrench(downloads / "census", ["low", "high"], train=numbers, valid=numbers, test=numbers)
    assert rebuild() == 1
    assert {project.name for project in out.iterdir()} == {"texts", "bank-rules", "bank-class"}
    printed = capsys.readouterr()
    assert "census: skipped" in printed.out
    errors = dict(line.split(": not built: ") for line in printed.err.splitlines())
    assert set(errors) == {"youtube", "sms", "trec", "semeval", "bank-instance", "adult-rules"}
    assert errors["trec"].startswith("trec/train.json is not under")
    assert errors["trec"].endswith("/WRENCH")
    assert errors["adult-rules"].startswith("adult.data is not under")
    assert errors["adult-rules"].endswith("/adult.zip")
    assert "LightGBM" in errors["bank-instance"]


@pytest.mark.parametrize(
    ("task", "file", "content", "message"),
    [
        ("sms", "sms/label.json", None, "label.json is missing"),
        ("sms", "sms/label.json", '{"0": "ham"}', "label or vote of 1"),
        ("sms", "sms/test.json", '{"0": {"da', "test.json is not JSON"),
        ("sms", "sms/valid.json", '{"0": {"data": {"text": "hi"}}}', "must have data, label and weak_labels"),
        ("adult-rules", "adult.zip", "<html>", "adult.zip cannot be opened"),
        ("adult-rules", "adult.data", "39, Private", "is not UCI's adult.data"),
        ("bank-class", "bank-additional-full.csv", "", "cannot be read"),
    ],
)
def test_a_bad_file_is_named(rebuild, downloads, out, capsys, task, file, content, message):
    write_sms(downloads)
    if content is None:
        (downloads / file).unlink()
    else:
        (downloads / file).write_text(content)
    assert rebuild(task) == 1
    assert message in capsys.readouterr().err
    assert not out.exists()
