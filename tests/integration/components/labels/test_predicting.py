import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import labelmill
from synthetic import DAYS, make_rows

NOTEBOOK_PAGE = Path(__file__).parents[4] / "docs" / "notebook.md"


def test_predict_scores_raw_rows(trained, tmp_path):
    features, _, truth = make_rows(1000, seed=7)
    features.loc[0, ["id", "amount", "plan", "note"]] = ["=1+1", None, "unheard of", None]
    features.iloc[:, ::-1].assign(extra=1).to_csv(tmp_path / "rows.csv", index=False)
    assert trained.cli("predict", tmp_path / "rows.csv", "--output", tmp_path / "scores.csv").exit_code == 0
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert list(scores) == ["id", "score", "version"]
    assert scores.id.tolist() == ["'=1+1", *features.id[1:]]
    assert set(scores.version) == {2}
    assert roc_auc_score(truth.label, scores.score) > 0.86
    assert trained.repository.metadata("2").calibrated
    assert scores.score.mean() == pytest.approx(truth.label.mean(), abs=0.05)


def test_predict_names_what_is_wrong_and_keeps_the_old_output(trained, tmp_path):
    features, output = make_rows(10)[0], tmp_path / "scores.csv"
    output.write_text("earlier")
    for table, words in [(features.drop(columns="plan"), "'plan'"), (features.assign(age="old"), "row 1")]:
        table.to_csv(tmp_path / "rows.csv", index=False)
        result = trained.cli("predict", tmp_path / "rows.csv", "--output", output)
        assert (result.exit_code, words in result.stderr, output.read_text()) == (2, True, "earlier")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_predict_keeps_input_columns_as_they_came(two_days, tmp_path, suffix):
    extra = {"zip": ["007", "010"], "score": ["high", "=1+1"], "a,b": [["x", "y"], []]}
    rows = make_rows(2)[0].assign(**extra)
    rows.to_parquet(tmp_path / "rows.parquet")
    output = tmp_path / f"scores.{suffix}"
    command = ["predict", tmp_path / "rows.parquet", "-o", output, "--keep", "zip,id,plan", "--keep", "score"]
    assert two_days.cli(*command, "--keep", "a,b").exit_code == 0
    readers = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}
    found = readers[suffix](output, **({"infer_schema": False} if suffix == "csv" else {})).to_dict(as_series=False)
    assert list(found) == ["id", "score", "version", "zip", "plan", "input score", "a,b"]
    assert (found["zip"], found["plan"]) == (extra["zip"], rows.plan.tolist())
    assert found["input score"] == (["high", "'=1+1"] if suffix == "csv" else extra["score"])
    assert found["a,b"][0] == ('["x", "y"]' if suffix == "csv" else ["x", "y"])
    assert labelmill.predict(two_days.config, rows, keep=["zip"]).zip.tolist() == extra["zip"]
    refused = two_days.cli(*command, "--keep", "zap")
    assert (refused.exit_code, "has no column 'zap' to keep" in refused.stderr) == (2, True)


def test_scoring_needs_no_tensorflow_and_training_names_its_extra(trained):
    hide = "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'keras', 'scipy', 'sklearn', 'onnx']))"
    command = [sys.executable, "-c", f"{hide}; from labelmill.cli import main; main()"]
    options = {"cwd": trained.folder, "capture_output": True, "text": True}
    scored = subprocess.run([*command, "predict", trained.file(DAYS[0], "features.csv"), "-o", "-"], **options)
    assert len(scored.stdout.splitlines()) == 151
    refused = subprocess.run([*command, "run", "--date", str(DAYS[0])], **options)
    assert (refused.returncode, "labelmill[train]" in refused.stderr) == (2, True)


def test_a_table_gets_the_scores_of_a_file(two_days, tmp_path, monkeypatch):
    upcoming = make_rows(300, seed=7)[0].sample(frac=1, random_state=0).astype({"plan": "category"})
    upcoming["amount"] = [*upcoming.amount[:-2], "1.5", pd.NA]
    upcoming.to_csv(tmp_path / "upcoming.csv", index=False)
    (tmp_path / "labelmill.yaml").write_text(f"{two_days.path.read_text()}store: {two_days.config.store_path}\n")
    monkeypatch.chdir(tmp_path)
    names = {"labelmill": labelmill, "upcoming": upcoming}
    exec(re.findall(r"```python\n(.*?)```", NOTEBOOK_PAGE.read_text(), re.DOTALL)[1], names)
    scores = names["scores"]
    expected = pd.read_csv("scores.csv", dtype={"score": "float32", "version": str})
    pd.testing.assert_frame_equal(scores, expected.set_axis(upcoming.index), check_exact=True)

    config = two_days.config
    without_ids = labelmill.predict(config, pl.read_csv("upcoming.csv").drop("id").rename({"age": "AGE"}))
    assert without_ids.to_dict(as_series=False) == expected[["score", "version"]].to_dict("list")
    assert labelmill.predict(config, "upcoming.csv", version="1")["version"].unique().to_pylist() == ["1"]
    assert labelmill.predict(config, upcoming, "again.csv") == 300
    assert Path("again.csv").read_text() == Path("scores.csv").read_text()
    with pytest.raises(labelmill.InputError, match="the table: column 'age', row 1: expected a number"):
        labelmill.predict(config, upcoming.assign(age="old"))
