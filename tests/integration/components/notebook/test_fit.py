"""The example in docs/notebook.md is the fit that these tests share."""

import contextlib
import copy
import json
import logging
import re
import tempfile
import urllib.request
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import labelmill
from labelmill_serving import Scorer
from services import serving
from synthetic import LABELMILL, make_rows
from text_encoders import write_encoder

DOCS = Path(__file__).parents[4] / "docs"
MARKUP = "<img src=x onerror=alert(1)>"
WORDS = {
    "billing": ["invoice", "refund", "charged", "card"],
    "bug": ["crash", "error 500", "frozen", "blank"],
    "login": ["password", "locked", "code", "account"],
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def make_tickets(rows, seed):
    """Made-up tickets with a shuffled index, and their true teams."""
    random = np.random.default_rng(seed)
    teams = random.choice(list(WORDS), rows)
    filler = random.choice([f"word{number}" for number in range(40)], (rows, 4))
    columns = {
        "text": [" ".join([*random.choice(WORDS[team], 2), *more]) for team, more in zip(teams, filler, strict=True)],
        "amount": np.where(random.random(rows) < 0.1, np.nan, random.normal(100 + 20 * (teams == "billing"), 15)),
        "failed_logins": pd.array(random.poisson(0.5 + 2 * (teams == "login")), "Int64"),
        "tier": pd.Categorical(random.choice(["1", "2", "3", None], rows)),
        "member": pd.array(random.choice([True, False, None], rows), "boolean"),
        "opened": pd.Timestamp("2026-01-01", tz="Europe/Oslo") + pd.to_timedelta(random.integers(9999, size=rows), "m"),
        "picture": [vector if vector[0] < 1.5 else None for vector in random.normal(size=(rows, 8))],
        MARKUP: None,
    }
    index = pd.Index([f"t{number}" for number in random.permutation(rows)], name="ticket")
    return pd.DataFrame(columns).set_axis(index), pd.Series(teams, index)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    scratch = tmp_path_factory.mktemp("scratch")
    tickets, truth = make_tickets(300, seed=0)
    tickets.assign(team=truth[:45]).to_parquet(folder / "tickets.parquet")
    names = {}
    records = []
    handler = logging.Handler()
    handler.emit = records.append
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        patch.setattr(tempfile, "tempdir", str(scratch))
        patch.setattr(logging.getLogger("labelmill"), "handlers", [handler])
        with pytest.warns(UserWarning, match="no values"):
            exec(blocks("notebook.md", "python")[0], names)
    return SimpleNamespace(folder=folder, scratch=scratch, truth=truth, records=records, **names)


def test_every_row_is_labelled_in_its_place(example):
    labels = example.model.labels
    assert labels.index.equals(example.tickets.index)
    assert list(labels) == ["label", "confidence", "score", "votes", "gold"]
    assert labels.gold.tolist() == [True] * 45 + [False] * 255
    assert labels.label[:45].tolist() == example.truth[:45].tolist()
    assert (labels.label == example.truth)[labels.votes == 0].mean() > 0.7
    assert (labels.label == example.truth).mean() > 0.85
    assert 0 < len(example.doubtful) < 150


def test_the_rules_figures_are_those_of_the_rows(example):
    rules = example.model.rules
    tickets = example.tickets
    fires = tickets.amount > 130
    assert rules.votes_for.to_dict() == {
        "money": "billing",
        "crash": "bug",
        "locked_out": "login",
        "large_amount": "billing",
    }
    assert rules.loc["large_amount", "coverage"] == fires.mean()
    against = tickets.text.str.contains("crash|error") | (tickets.failed_logins >= 3)
    assert rules.loc["large_amount", "conflicts"] == (fires & against).mean()
    checked = tickets.team[tickets.failed_logins >= 3].dropna()
    assert rules.loc["locked_out", ["gold_votes", "gold_accuracy"]].tolist() == [
        len(checked),
        (checked == "login").mean(),
    ]
    assert rules.weight.sum() == pytest.approx(1)


def test_it_trains_on_every_row_and_reads_each_column_by_its_type(example):
    metadata = json.loads((example.folder / "tickets-model/1/metadata.json").read_text())
    assert metadata["trained_rows"] == 300
    assert example.model.columns == {
        "amount": "numeric",
        "failed_logins": "numeric",
        "member": "categorical",
        "opened": "time",
        "picture": "vector",
        "text": "text",
        "tier": "categorical",
    }


def test_it_leaves_no_trace(example):
    assert sorted(path.name for path in example.folder.iterdir()) == [
        "tickets-model",
        "tickets.onnx",
        "tickets.parquet",
    ]
    assert not list(example.scratch.glob("labelmill*"))
    assert example.records == []
    pd.testing.assert_frame_equal(example.tickets, pd.read_parquet(example.folder / "tickets.parquet"))


def test_predict_answers_in_kind(example):
    tickets, truth = make_tickets(200, seed=1)
    scores = example.model.predict(tickets)
    assert list(scores) == ["score", "version", "label", "score_billing", "score_bug", "score_login"]
    assert scores.index.equals(tickets.index)
    assert (scores.label == truth).mean() > 0.8
    arrow = pa.Table.from_pandas(tickets, preserve_index=False)
    assert example.model.predict(arrow)["score"].to_pylist() == scores.score.tolist()
    assert example.model.predict(pl.from_arrow(arrow)).get_column("score").to_list() == scores.score.tolist()
    assert copy.deepcopy(example.model).predict(tickets).equals(scores)
    assert example.model.predict(tickets[:0]).shape == (0, 6)
    with pytest.raises(labelmill.InputError, match="the table: the model needs the column 'amount'"):
        example.model.predict(tickets.drop(columns="amount"))


def test_the_bare_file_and_the_server_give_the_same_scores(example):
    tickets = make_tickets(50, seed=2)[0]
    expected = example.model.predict(tickets).filter(like="score_").to_numpy()
    rows = json.loads(tickets.to_json(orient="records", date_format="iso"))
    bare = {}
    exec(blocks("columns.md", "python")[0], bare)
    assert np.abs(bare["score"](example.folder / "tickets.onnx", rows) - expected).max() < 1e-5

    with serving([LABELMILL, *blocks("notebook.md", "sh")[0].split()[1:]], cwd=example.folder) as server:
        body = json.dumps({"rows": rows}).encode()
        reply = json.load(urllib.request.urlopen(f"{server.url}/predict", body))
    assert np.abs(reply["score_bug"] - expected[:, 1]).max() < 1e-5


def test_export_names_a_path_that_it_cannot_write(example):
    for path in ("tickets.parquet", "tickets.parquet/model.onnx"):
        with pytest.raises(labelmill.InputError, match="cannot write"):
            example.model.export(example.folder / path)


def test_the_views_keep_users_text_as_text(example, page):
    assert re.fullmatch(
        r"<labelmill.Model of billing, bug, login: 300 rows, 4 rules covering \d\d%, 45 gold labels, 1 note>",
        repr(example.model),
    )
    page.set_content(example.model._repr_html_())
    assert page.locator("img").count() == 0
    assert MARKUP in page.locator("li").inner_text()
    cells = page.locator("tr", has_text="crash").locator("td").all_inner_texts()
    assert cells[:3] == ["crash", "bug", f"{example.model.rules.coverage['crash']:.1%}"]


@pytest.mark.slow
def test_two_classes_from_a_matrix_in_polars(capfd):
    features, votes, truth = make_rows(600)
    features = pl.from_pandas(features)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        model, again = (labelmill.fit(features, votes.drop(columns="id").to_numpy()) for _ in range(2))
    assert capfd.readouterr() == ("", "")
    assert model.labels["id"].equals(features["id"])
    assert (model.labels["label"].to_numpy() == truth.label).mean() > 0.8
    assert model.rules.sort("weight")["name"][0] == "rule_3"  # the coin
    scores = model.predict(features)
    assert scores.columns == ["id", "score", "version"]
    assert np.abs(scores["score"].to_numpy() - model.labels["score"].to_numpy()).max() < 1e-5
    assert again.labels.equals(model.labels)


@pytest.mark.slow
def test_numbered_classes_and_a_text_encoder_in_arrow(tmp_path):
    tickets, truth = make_tickets(200, seed=0)
    positions = truth.map(list(WORDS).index).to_numpy()
    features = pa.table({"text": tickets.text, "empty": [{}] * 200})
    matrix = np.where(np.random.default_rng(0).random((200, 2)) < 0.5, positions[:, None], -1)
    write_encoder(tmp_path / "encoder")
    model = labelmill.fit(features, matrix, columns={"text_encoder": str(tmp_path / "encoder")})
    scores = model.predict(features)
    assert (model.labels["label"].to_numpy() == positions)[matrix.max(axis=1) >= 0].all()
    assert (scores["label"].to_numpy() == positions).mean() > 0.85
    exported = Scorer(model.export(tmp_path / "out" / "tickets.onnx"))
    assert exported.text_encoder
    assert exported.score(features)[:, 0].tolist() == scores["score_0"].to_pylist()
    (tmp_path / "tokenizer.json").write_text("another model's")
    with pytest.raises(labelmill.InputError, match="would replace"):
        model.export(tmp_path / "tickets.onnx")
