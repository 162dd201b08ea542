"""What `fit` makes of its arguments, before any training."""

import functools
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from labelmill import InputError, fit
from labelmill.notebook.task import Task

ROWS = pd.DataFrame({"text": ["buy now", "hello", None, "see http://x"], "age": [30, None, 50, 20]})
WITH_IDS = ROWS.assign(id=[11, 12, 13, 14])
LETTERED = ROWS.set_axis(list("abcd"))
CAST = [1, 0, -1, 1]
VOTES = pd.DataFrame({"r": CAST})
LINK = {"name": "link", "column": "text", "regex": "http", "vote": "spam"}


def votes_of(task):
    return {name: votes.tolist() for name, votes in task.votes.items()}


@pytest.mark.parametrize(
    ("features", "votes"),
    [
        (ROWS, VOTES),
        (ROWS, VOTES.r),
        (ROWS, pd.DataFrame({"r": [True, False, None, True]})),
        (ROWS, pd.DataFrame({"r": [1.0, 0.0, np.nan, 1.0]})),
        (pl.from_pandas(ROWS), pa.table({"r": CAST})),
        (LETTERED, pl.DataFrame({"r": CAST})),
        (LETTERED, VOTES.set_axis(list("abcd"))[::-1]),
        (ROWS.set_axis([7, 7, 8, 8]), VOTES.set_axis([7, 7, 8, 8])),
        (WITH_IDS, pd.DataFrame({"ID": ["14", "13", "12", "11"], "r": CAST[::-1]})),
        (WITH_IDS.set_index("id"), pl.DataFrame({"id": [14.0, 13.0, 12.0, 11.0], "r": CAST[::-1]})),
        (pa.table(WITH_IDS), VOTES.set_axis(WITH_IDS.id)[::-1]),
    ],
)
def test_votes_find_their_rows(features, votes):
    task = Task.of(features, votes)
    assert (votes_of(task), task.classes.names, task.notes) == ({"r": CAST}, [], [])
    assert task.inputs.column_names == ["text", "age"]


@pytest.mark.parametrize("matrix", [np.array, list, functools.partial(np.array, dtype=np.float32, order="F")])
def test_a_label_matrix_is_taken_by_position(matrix):
    task = Task.of(LETTERED, matrix([[0, -1], [1, 2], [-1, -1], [2, 2]]))
    assert votes_of(task) == {"rule_0": [0, 1, -1, 2], "rule_1": [-1, 2, -1, 2]}
    assert task.classes.values.to_pylist() == [0, 1, 2]


@pytest.mark.parametrize(
    "gold",
    [
        ["spam", None, np.nan, "ham"],
        [1, pd.NA, -1, "ham"],
        np.array([1, -1, -1, 0]),
        np.ma.array([1, 1, 1, 0], mask=[False, True, True, False]),
        pd.Categorical(["spam", None, None, "ham"]),
        pd.Series([0, 1], index=[3, 0]),
        pd.Series(["ham", "spam"], index=pd.Index([14, 11], name="id")),
        pl.Series([1, None, None, 0]),
        pa.chunked_array([[True, None], [None, False]]),
        pl.DataFrame({"id": [14, 11], "by": ["a", "b"], "label": ["Ham", "SPAM"]}),
    ],
)
def test_gold_finds_its_rows(gold):
    task = Task.of(WITH_IDS, VOTES, gold, classes=["ham", "spam"])
    assert (task.gold.tolist(), task.notes) == ([1, -1, -1, 0], [])


@pytest.mark.parametrize(
    ("votes", "options", "classes", "positions"),
    [
        (["spam", "ham", None, "Spam"], {}, ["ham", "spam"], CAST),
        (["a", None, None, "a"], {"unvoted": "z"}, ["z", "a"], [1, -1, -1, 1]),
        ([1, -1, -1, 1], {"unvoted": 0}, [0, 1], [1, -1, -1, 1]),
        (["c", "a", "-1", "a"], {"gold": ["b", None, None, None]}, ["a", "b", "c"], [2, 0, -1, 0]),
        ([1, 3, -1, 2], {"classes": np.array([1, 2, 3])}, [1, 2, 3], [0, 2, -1, 1]),
        (["none", "some", None, 0], {"classes": ("none", "some")}, ["none", "some"], [0, 1, -1, 0]),
    ],
)
def test_the_classes(votes, options, classes, positions):
    task = Task.of(ROWS, pd.DataFrame({"r": votes}), **options)
    assert (task.classes.values.to_pylist(), votes_of(task)) == (classes, {"r": positions})


def test_rules_of_every_sort_mix(tmp_path, monkeypatch):
    def older_than(limit):
        def older(row):
            return "ham" if row.age > limit else None

        return older

    monkeypatch.chdir(tmp_path)
    (tmp_path / "lfs.py").write_text("def buys(row):\n    return 'spam' if 'buy' in (row.text or '') else -1\n")
    rules = [
        LINK,
        {"name": "never", "where": "age > 99", "vote": "other"},
        lambda row: "spam" if row["zip"] == "7" and row.meta["n"] else None,
        older_than(25),
        older_than(40),
        {"name": "named", "python": lambda row: "ham" if row.text is None else None},
        {"python": "lfs.py:buys"},
    ]
    features = ROWS.assign(zip=["7", "8", "7", "9"], meta=[{"n": 1}, {"n": 1}, {"n": 0}, {"n": 1}])
    task = Task.of(features, rules, columns={"ignore": ["zip"]})
    assert task.classes.names == ["ham", "other", "spam"]
    assert votes_of(task) == {
        "link": [-1, -1, -1, 2],
        "never": [-1, -1, -1, -1],
        "rule_2": [2, -1, -1, -1],
        "older": [0, -1, 0, -1],
        "older_4": [-1, -1, 0, -1],
        "named": [-1, -1, 0, -1],
        "buys": [2, -1, -1, -1],
    }
    assert (task.inputs.column_names, task.notes) == (["text", "age", "meta.n"], ["No rule votes for 'other'."])


def test_snorkels_functions_vote_as_they_do_under_snorkel(snorkel):
    from snorkel.labeling import LabelingFunction, PandasLFApplier, labeling_function
    from snorkel.preprocess import preprocessor

    @preprocessor(memoize=True)
    def count_words(row):
        row.words = len(row.text.split())
        return row

    @labeling_function(pre=[count_words])
    def short(row):
        return 0 if row.words < 2 else -1

    def has_word(row, word):
        return 2 if word in row.text or pd.isna(row["age"]) else -1

    functions = [short, LabelingFunction("buys", has_word, resources={"word": "buy"})]
    features = LETTERED.fillna({"text": "hi"})
    expected = PandasLFApplier(functions).apply(features, progress_bar=False).T.tolist()
    assert expected == [[-1, 0, 0, -1], [2, 2, -1, -1]]
    task = Task.of(features, [*functions, LINK | {"vote": 1}])
    assert votes_of(task) == {"short": expected[0], "buys": expected[1], "link": [-1, -1, -1, 1]}


def test_a_function_gets_pandas_times_and_cannot_change_the_table():
    def weekend(row):
        row.tags.append("seen")
        return int(row.sent.day_of_week > 4)

    features = ROWS.assign(sent=pd.date_range("2026-01-01", periods=4), tags=[["a"], ["b"], [], ["a"]])
    assert votes_of(Task.of(features, [weekend])) == {"weekend": [0, 0, 1, 1]}
    assert features.tags.tolist() == [["a"], ["b"], [], ["a"]]


def test_a_categorical_declares_its_column():
    features = ROWS.assign(grade=pd.Categorical([1, 2, 1, 2]), size=pd.Categorical([1, 2, 1, 2]))
    task = Task.of(features, VOTES, columns={"numeric": ["size"]})
    assert task.features.columns.kinds() == {"size": "numeric", "grade": "categorical"}


@pytest.mark.parametrize(
    ("features", "votes", "gold", "words"),
    [
        (WITH_IDS, VOTES.assign(id=[11, 12, 13, 99]), None, ["lacks 1 of the 4", "1 of the 4 rows of votes_or_rules"]),
        (WITH_IDS, VOTES, pd.DataFrame({"id": [11, 99], "label": [0, 1]}), ["1 of the 2 rows of gold match no row"]),
        (ROWS, VOTES[::-1], None, ["matched by the index's labels"]),
        (ROWS.assign(id=[1, 2, 3, 4]), VOTES, pd.Series({1: 0, 2: 1}), ["matched by the index's labels"]),
        (ROWS.assign(y=[1, 0, 0, 1]), VOTES, pd.Series([1, 0], name="y"), ["'y' holds votes or gold"]),
        (ROWS.assign(r=CAST), VOTES, None, ["'r' holds votes or gold"]),
        (ROWS.reset_index(), VOTES, None, ["'index' is taken for saved row numbers"]),
    ],
)
def test_what_is_left_out_or_in_doubt_is_noted(features, votes, gold, words):
    task = Task.of(features, votes, gold)
    assert len(task.notes) == len(words)
    assert all(part in note for part, note in zip(words, task.notes, strict=True))
    assert task.inputs.column_names == ["text", "age"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"features": "rows.csv"}, "features must be a pandas, Polars or Arrow table, got str"),
        ({"features": ROWS[:0]}, "features is empty"),
        ({"features": WITH_IDS[["id"]]}, "no column with values"),
        ({"features": pd.DataFrame({"a": ["NA"] * 4})}, "no column with values"),
        ({"features": ROWS.assign(text="x" * 2**21)}, "features, column 'text', row 1"),
        ({"features": ROWS[::-1]}, "that of votes_or_rules only counts its rows"),
        ({"features": ROWS.set_axis([1, 1, 2, 3]), "votes_or_rules": VOTES.set_axis([3, 2, 1, 1])}, "repeated labels"),
        ({"features": LETTERED, "votes_or_rules": VOTES.set_axis(list("wxyz"))}, "no label in common"),
        ({"features": WITH_IDS, "votes_or_rules": VOTES.assign(id=[11, 11, 12, 13])}, "the id '11' twice"),
        ({"features": WITH_IDS, "votes_or_rules": VOTES.assign(id=list("abcd"))}, "none of the ids"),
        ({"features": ROWS.assign(key=range(4)), "votes_or_rules": VOTES.assign(key=range(4))}, "pass id='key'"),
        ({"votes_or_rules": VOTES.assign(id=range(4))}, "features has no ids"),
        ({"votes_or_rules": np.zeros((3, 4))}, "has 3 rows, and features has 4"),
        ({"votes_or_rules": np.array(CAST)}, "the shape (rows, rules)"),
        ({"votes_or_rules": CAST}, "votes_or_rules[0] is 1"),
        ({"votes_or_rules": LINK}, "Put a single rule in a list"),
        ({"votes_or_rules": []}, "empty list"),
        ({"votes_or_rules": VOTES * 0 - 1}, "holds no votes"),
        ({"votes_or_rules": VOTES.replace(0, -1)}, "pass unvoted='negative'"),
        ({"votes_or_rules": VOTES.replace(0, 2)}, "but not 0"),
        ({"votes_or_rules": VOTES / 2}, "0.5, which is no class's position"),
        ({"votes_or_rules": pd.DataFrame({"r": ["a", "b", "none", "a"]})}, "may be a class or no vote"),
        ({"votes_or_rules": pd.DataFrame({"r": [0, 1, 2, 0]}), "classes": ["a", "b"]}, "row '2': unknown vote"),
        ({"votes_or_rules": [LINK]}, "every vote is for 'spam'"),
        ({"votes_or_rules": [LINK], "classes": ["ham", "span"]}, "Did you mean 'span'?"),
        ({"votes_or_rules": [LINK, LINK]}, "two rules are named 'link'"),
        ({"votes_or_rules": [LINK | {"regex": "("}]}, "votes_or_rules[0]: the rule 'link' has a bad regex"),
        ({"votes_or_rules": [LINK | {"column": "txt"}]}, "features has no such column. Did you mean 'text'?"),
        ({"votes_or_rules": [lambda row: len(row.text) % 2]}, "'rule_0' failed on the row with id '2' of features"),
        ({"votes_or_rules": [lambda row: row.age > 25]}, "returned True"),
        ({"gold": "age"}, "pass features['age']"),
        ({"gold": [1, 0]}, "gold has 2 rows"),
        ({"gold": [1, -1, -1, 1]}, "-1 could mean negative"),
        ({"gold": ["spam", None, None, None]}, "gold has the name 'spam'"),
        ({"gold": pd.DataFrame({"a": CAST, "b": CAST})}, "gold has no column 'label'"),
        ({"id": "key"}, "id names the column 'key'"),
        ({"classes": "ab"}, "classes must be a list"),
        ({"classes": ["a", "A"]}, "classes: 'a' and 'A' are one class"),
        ({"columns": {"txt": ["text"]}}, "columns: unknown key 'txt'"),
        ({"columns": {"text": ["txet"]}}, "columns names the column 'txet'"),
        ({"columns": {"numeric": ["text"]}}, "Column 'text' is numeric, but 3 of 4 values are not numbers"),
        ({"unvoted": 1}, "can only be the first class"),
        ({"unvoted": "skip"}, "unvoted must be 'ignore' or"),
        ({"seed": -1}, "seed: Input should be greater"),
    ],
)
def test_a_mistake_is_told_in_terms_of_the_arguments(arguments, words):
    with pytest.raises(InputError) as refusal:
        fit(**{"features": ROWS, "votes_or_rules": VOTES} | arguments)
    message = str(refusal.value)
    assert words in message
    assert not [word for word in ("labelmill-", "labelmill row", "data.", "config", "--date", "202") if word in message]


def test_importing_labelmill_needs_no_pandas_and_imports_nothing_heavy(tmp_path):
    for name in ("pandas", "polars"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    heavy = {"tensorflow", "keras", "scipy", "jinja2", "duckdb"}
    code = f"import sys; from labelmill import fit; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path) == "set()\n"
