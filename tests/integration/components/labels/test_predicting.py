import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from synthetic import DAYS, make_rows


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


def test_scoring_needs_no_tensorflow_and_training_names_its_extra(trained):
    hide = "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'keras', 'scipy', 'sklearn', 'onnx']))"
    command = [sys.executable, "-c", f"{hide}; from labelmill.cli import main; main()"]
    options = {"cwd": trained.folder, "capture_output": True, "text": True}
    scored = subprocess.run([*command, "predict", trained.file(DAYS[0], "features.csv"), "-o", "-"], **options)
    assert len(scored.stdout.splitlines()) == 151
    refused = subprocess.run([*command, "run", "--date", str(DAYS[0])], **options)
    assert (refused.returncode, "labelmill[train]" in refused.stderr) == (2, True)
