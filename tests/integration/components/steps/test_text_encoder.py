"""Projects with a text encoder, from the day's files to the server."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import logit

from labelmill.pipeline.training import distill, export, train
from labelmill.steps.encode.step import encode
from labelmill.steps.export.exporting import REFERENCE_ROWS
from labelmill.store.encoded import ENCODER
from labelmill.store.encoder import Encoder
from labelmill.store.trained import DISTILL, MODEL, export_key
from labelmill_models import Student
from labelmill_models.nn.scaling import scaling
from labelmill_serving import InputError, Scorer
from labelmill_serving.repository.files import Document
from services import serving
from synthetic import CLASSES, DAYS, Project, make_class_rows, make_rows
from text_encoders import WIDTH, write_encoder

DOCS = Path(__file__).parents[4] / "docs" / "text-encoders.md"
NOTES = ["Refund now", "word1 word2 thanks", "", None, "NA", " \N{FULLWIDTH LATIN SMALL LETTER N}ow ", "word7 " * 900]
ROWS = [{"amount": 100.0, "age": 40.0, "plan": "pro", "note": note} for note in NOTES]
TABLE = pa.Table.from_pylist(ROWS)


@pytest.fixture(scope="session")
def one_day(shared):
    def build(folder):
        project = Project.create(folder / "project", columns={"text_encoder": "tiny"}, train={"baselines": []})
        write_encoder(project.folder / "tiny")
        features, votes, _ = make_rows(400)
        features.loc[:9, "note"] = None
        project.write(DAYS[0], features=features, votes=votes)
        assert project.run(DAYS[0])["status"] == "promoted"

    return Project(shared("text_encoder", build) / "project")


@pytest.fixture
def copied(one_day, tmp_path):
    """A copy in which the encoder's files are hard links to one another, as in the original."""
    subprocess.run(["cp", "-a", one_day.folder, tmp_path / "project"], check=True)
    return Project(tmp_path / "project")


def test_a_row_has_one_score_in_training_predict_and_a_server_with_only_the_repository(copied, tmp_path):
    encoder = Encoder.load(ENCODER.require(copied.config, DAYS[0]))
    student = Student.load(DISTILL.require(copied.config, DAYS[0]).folder / MODEL)
    expected = pytest.approx(student.predict_proba(encoder.transform([TABLE], len(TABLE)))[:, 1], abs=1e-5)

    pd.DataFrame(ROWS).to_csv(tmp_path / "rows.csv", index_label="id")
    assert copied.cli("predict", tmp_path / "rows.csv", "-o", tmp_path / "scores.csv").exit_code == 0
    assert pd.read_csv(tmp_path / "scores.csv").score.tolist() == expected

    models = shutil.copytree(copied.repository.path, tmp_path / "models")
    shutil.rmtree(copied.folder)
    absent = "import sys; sys.modules.update(tensorflow=None, onnx=None, huggingface_hub=None)"
    command = [sys.executable, "-c", f"{absent}; from labelmill.cli import main; main()", "serve"]
    with serving([*command, "--repository", models]) as server:

        def scores(rows):
            return httpx.post(f"{server.url}/predict", json={"rows": rows}).json()["scores"]

        assert scores(ROWS) == expected
        assert [scores([row])[0] for row in ROWS] == expected


def test_the_vector_is_one_block_beside_the_bag(one_day):
    encoder = Encoder.load(ENCODER.require(one_day.config, DAYS[0]))
    rows = encoder.encode([pa.Table.from_pandas(make_rows(200)[0])], 200)
    assert rows.bag.nnz > 200
    assert rows.dense[:, -WIDTH:].std(axis=0).min() > 0.05
    assert scaling(rows.dense)[1][-WIDTH:].tolist() == [1] * WIDTH


def test_the_docs_call_the_bare_files_rightly(one_day, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)
    monkeypatch.chdir(one_day.repository.folder("1"))
    names = {}
    exec(code, names)
    feeds = {"amount": np.float32([100] * 3), "age": np.float32([40] * 3), "plan": np.array(["pro"] * 3, object)}
    scores = names["score"](feeds | {"note": np.array(NOTES[:3], object)})
    assert scores == pytest.approx(Scorer("model.onnx").score(TABLE[:3]), abs=1e-5)


def test_a_second_day_embeds_only_its_new_texts_and_stores_no_second_copy(copied, embedded):
    earlier = set(pd.read_csv(copied.file(DAYS[0], "features.csv")).note.dropna())
    features, _, _ = copied.write_day(DAYS[1], rows=300)
    assert copied.run(DAYS[1])["auc"]["deployed"] > 0.6
    new = set(features.note) - earlier
    assert new <= set(embedded)
    assert len(embedded) <= len(new) + 2 + REFERENCE_ROWS  # export embeds two extreme texts, and those afresh

    embedded.clear()
    assert copied.cli("predict", copied.file(DAYS[1], "features.csv"), "--output", "-").exit_code == 0
    assert not embedded
    explained = json.loads(copied.cli("explain", features.id[0], "--json").stdout)
    assert len(embedded) < REFERENCE_ROWS + 20  # the ordinary rows once, and the row's text less each of its words
    total = sum(part["effect"] for part in explained["columns"])
    assert total == pytest.approx(logit(explained["score"]) - logit(explained["base_score"]), abs=0.01)
    scorer = Scorer(copied.repository.folder(explained["version"]) / "model.onnx")
    assert explained["score"] == pytest.approx(scorer.score(pa.Table.from_pandas(features[:1]))[0], abs=1e-5)

    copies = list(copied.config.store_path.rglob("text_encoder.onnx"))
    assert (len(copies), len({path.stat().st_ino for path in copies})) == (7, 1)


def test_a_release_that_reads_only_format_1_refuses_the_version(one_day, two_days):
    with pytest.raises(InputError, match="Upgrade labelmill"):
        Document.read(one_day.repository.folder("1") / "metadata.json")
    assert one_day.repository.metadata("1").text_encoder.name == "tiny"
    assert Document.read(two_days.repository.folder("2") / "metadata.json").format == 1


def test_damaged_weights_are_refused_and_the_next_encode_mends_every_version(copied):
    before = copied.repository.scorer("1").score(TABLE)
    with (copied.repository.folder("1") / "text_encoder.onnx").open("r+b") as stream:
        stream.write(b"rot")
    with pytest.raises(InputError, match=r"text_encoder\.onnx has changed"):
        copied.repository.scorer("1")
    encode(copied.config, DAYS[0])
    assert copied.repository.scorer("1").score(TABLE) == pytest.approx(before)


def test_the_onnx_file_alone_says_what_it_lacks(one_day, tmp_path):
    with pytest.raises(InputError, match="Copy the version's whole folder"):
        Scorer(shutil.copy(one_day.repository.folder("1") / "model.onnx", tmp_path))


def test_another_encoder_or_none_makes_another_model_and_leaves_the_old_one_whole(copied):
    def keys():
        encoded = encode(copied.config, DAYS[0])
        return {encoded.result.encoder, export_key(copied.config, verdict)}

    verdict = copied.check(DAYS[0])
    before = copied.repository.scorer("1").score(TABLE)
    first = keys()
    assert keys() == first
    write_encoder(copied.folder / "tiny", seed=1)
    second = keys()
    copied.configure(columns={"text_encoder": None})
    assert len(first | second | keys()) == 6
    assert copied.repository.scorer("1").score(TABLE) == pytest.approx(before)


def test_a_project_without_the_key_imports_and_stores_nothing_for_it(two_days):
    code = (
        "import sys, labelmill.cli, labelmill.store.encoder; "
        f"labelmill.load_config({str(two_days.path)!r}).repository.scorer('2'); "
        "sys.exit('tokenizers' in sys.modules or 'huggingface_hub' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not (two_days.config.store_path / "encoders").exists()


def test_a_real_encoder_routes_texts_that_share_no_word_with_the_training_rows(project):
    """Many classes, with all-MiniLM-L6-v2 from the hub. The bag alone has nothing to go on."""
    words = [
        ["invoice", "payment", "refund", "price", "charge"],
        ["crash", "error", "bug", "broken", "freeze"],
        ["password", "login", "account", "username", "locked"],
        ["sunny", "garden", "holiday", "picnic", "beach"],
    ]
    features, votes, truth = make_class_rows(400)
    random = np.random.default_rng(0)
    notes = [" ".join(random.choice(words[CLASSES.index(label)], 3)) for label in truth.label]
    columns = {"text_encoder": "Xenova/all-MiniLM-L6-v2", "text": ["note"]}
    project.configure(data={"classes": CLASSES}, columns=columns)
    project.write(DAYS[0], features=pd.DataFrame({"id": features.id, "note": notes}), votes=votes)
    project.check(DAYS[0])
    train(project.config, DAYS[0])
    distill(project.config, DAYS[0])
    scorer = Scorer(export(project.config, DAYS[0]).folder / "model.onnx")

    assert re.fullmatch("[0-9a-f]{40}", scorer.text_encoder.revision)
    unseen = pa.table({"note": ["money owed", "software glitch", "user credentials", "summer vacation"]})
    scores = scorer.score(unseen)
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert np.concatenate([scorer.score(unseen.slice(row, 1)) for row in range(4)]) == pytest.approx(scores, abs=1e-5)
