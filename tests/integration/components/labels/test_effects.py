"""The planted truth rises with amount, the pro plan and "Refund now", and falls with age."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest
from scipy.special import logit

import labelmill
from many_classes import NAMES
from services import serving
from synthetic import DAYS, LABELMILL, Project

ORDINARY = {"amount": 100, "age": 40, "plan": "free", "note": ""}  # a calm note would be a cause too
CAUSES = [
    ("amount", 160, 1),
    ("amount", 40, -1),
    ("age", 64, -1),
    ("age", 18, 1),
    ("plan", "pro", 1),
    ("note", "word1 word2 word3 Refund now", 1),
]
ROWS = pd.DataFrame([ORDINARY | {column: value} for column, value, _ in CAUSES])


@pytest.fixture
def file(tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def explained(project, *arguments):
    result = project.cli("explain", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_the_true_cause_comes_first_with_its_sign(two_days, file):
    reply = explained(two_days, "--input", file)
    model = two_days.repository.folder("2") / "model.onnx"
    assert (reply["version"], reply["sha256"]) == ("2", hashlib.sha256(model.read_bytes()).hexdigest())
    rows = reply["explanations"]
    assert [row["score"] for row in rows] == pytest.approx(
        labelmill.predict(two_days.config, ROWS).score.tolist(), abs=1e-5
    )
    for row, (column, _, sign) in zip(rows, CAUSES, strict=True):
        assert (row["columns"][0]["column"], sign * row["columns"][0]["effect"] > 0) == (column, True)
        total = sum(part["effect"] for part in row["columns"])
        assert total == pytest.approx(logit(row["score"]) - logit(row["base_score"]), abs=0.01)
    assert {part["word"] for part in rows[-1]["words"][:2] if part["effect"] > 0} == {"refund", "now"}
    assert explained(two_days, "6", "--input", file)["explanations"] == rows[-1:]


def test_the_server_explains_any_version_as_the_command_does(two_days, file):
    body = {"rows": ROWS.to_dict("records")}
    with serving([LABELMILL, "serve", "-c", two_days.path]) as server, httpx.Client(base_url=server.url) as http:
        for query, version in (({}, "2"), ({"version": "1"}, "1")):
            expected = explained(two_days, "--input", file, "--version", version)
            for row in expected["explanations"]:
                del row["id"]
                row["score"] = pytest.approx(row["score"], abs=1e-5)
            assert http.post("/explain", params=query, json=body, timeout=60).json() == expected
            assert http.post("/predict", params=query, json=body).json()["version"] == version
        assert http.post("/explain", json={"rows": []}).json()["explanations"] == []
        assert http.post("/explain?version=7", json=body).status_code == 404
        assert "lacks the column 'age'" in http.post("/explain", json={"rows": [{"amount": 1}]}).json()["error"]
        assert "limit for explanations is 100" in http.post("/explain", json={"rows": [ORDINARY] * 101}).json()["error"]


def test_a_stored_row_is_explained_as_in_a_file_by_any_version(two_days):
    for version in "12":
        stored = explained(two_days, "0102-7", "--version", version)
        reply = explained(two_days, "0102-7", "--version", version, "--input", two_days.file(DAYS[1], "features.csv"))
        (row,) = reply["explanations"]
        assert (stored["version"], stored["sha256"]) == (version, reply["sha256"])
        assert (stored["columns"], stored["words"]) == (row["columns"], row["words"])


def test_with_many_classes_the_labels_keyword_comes_first(four_classes, tmp_path):
    pd.DataFrame({"amount": 100, "note": ["please crashb", "signc please"]}).to_csv(tmp_path / "rows.csv", index=False)
    rows = explained(four_classes, "--input", tmp_path / "rows.csv")["explanations"]
    found = [(row["explained_class"], row["words"][0]["word"], row["words"][0]["effect"] > 0) for row in rows]
    assert found == [(NAMES[1], "crashb", True), (NAMES[2], "signc", True)]


def test_a_table_of_effects_keeps_words_as_text(two_days, tmp_path):
    ROWS[:1].assign(id="=x", note="= thanks").to_csv(tmp_path / "rows.csv", index=False)
    two_days.cli("explain", "--input", tmp_path / "rows.csv", "--output", tmp_path / "effects.csv")
    table = pd.read_csv(tmp_path / "effects.csv")
    assert list(table) == ["id", "version", "sha256", "score", "base_score", "column", "word", "effect"]
    assert (set(table.id), table.column[0], set(table.word.dropna())) == ({"'=x"}, "amount", {"'=", "thanks"})


def test_it_runs_on_the_base_install_with_the_repository_alone(two_days, tmp_path, file):
    shutil.copytree(two_days.repository.path, tmp_path / ".labelmill" / "models" / "churn")
    shutil.copy(two_days.path, tmp_path)
    hide = "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'keras', 'scipy', 'sklearn', 'onnx']))"
    command = [sys.executable, "-c", f"{hide}; from labelmill.cli import main; main()", "explain", "-i", file]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[0].endswith(two_days.repository.metadata("2").sha256)
    name, effect, value = lines[5].split()
    assert (name, effect[0], value) == ("amount", "+", "160")


def test_a_version_of_the_first_release_is_explained(tmp_path):
    released = Path(__file__).parents[3] / "compatibility" / "typed-models"
    project = Project(shutil.copytree(released / "0.1.0", tmp_path / "project"))
    rows = explained(project, "--input", released / "rows.csv")["explanations"]
    expected = pd.read_csv(project.folder / "expected" / "csv.csv").score
    assert [logit(row["base_score"]) + sum(part["effect"] for part in row["columns"]) for row in rows] == pytest.approx(
        logit(expected).tolist(), abs=0.01
    )


def test_mistakes_are_named(two_days, file):
    ROWS.drop(columns="plan").to_csv(file.with_name("short.csv"), index=False)
    mistakes = {
        "name it with --input": [file],
        "or a file of rows with --input": [],
        "needs the column 'plan'": ["--input", file.with_name("short.csv")],
        "has the id '99'": ["99", "--input", file],
        "there is no version '7'": ["--input", file, "--version", "7"],
        "is the input": ["--input", file, "--output", file],
    }
    for words, arguments in mistakes.items():
        result = two_days.cli("explain", *arguments)
        assert (result.exit_code, words in result.stderr) == (2, True), result.output
