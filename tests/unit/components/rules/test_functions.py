"""Python rules: plain functions, and Snorkel's."""

import io
import runpy
import sys

import pandas as pd
import pyarrow as pa
import pytest

from labelmill.config.rules import Rule
from labelmill.rules.applying import apply_rules
from labelmill_serving import InputError

CSV = "text,age,stars\nFree MONEY now,30,5\nhello there,,1\n?,17,3\nfree again,30,5\n"
SNORKEL = """
import math
from types import SimpleNamespace

import pandas as pd
from snorkel.labeling import LabelingFunction, labeling_function
from snorkel.preprocess import preprocessor

from words import SPAMMY

@preprocessor(memoize=True)
def lowered(x):
    x.words = x.text.lower().split()
    return x

@labeling_function(pre=[lowered], resources={"spammy": SPAMMY})
def spammy(x, spammy):
    return 1 if spammy & set(x.words) else -1

@labeling_function(name="no age")
def no_age(x):
    return 0 if math.isnan(x["age"]) and pd.isna(x.age) else -1

@labeling_function()
def as_a_series(x):
    return x[["age", "stars"]].sum() > 20 and not x.isna().any()

def has(x, word):
    return 0 if word in x.text and "*" * x.stars == "*" else -1

LFS = [spammy, no_age, as_a_series, LabelingFunction("hello", has, resources={"word": "hello"})]
"""


def votes(folder, source, name="RULES", classes=()):
    (folder / "lfs.py").write_text(source)
    frame = pd.read_csv(io.StringIO(CSV), dtype=str, keep_default_na=False)
    table = pa.Table.from_pandas(frame).append_column("tags", [[["a"]] * 4])
    rules = [Rule(python=f"lfs.py:{name}")]
    found = apply_rules(rules, table, ids=pa.array("abcd"), classes=classes, kinds={}, folder=folder, where="day.csv")
    return {name: column.tolist() for name, column in found.items()}


def test_snorkels_functions_vote_as_they_do_under_snorkel(tmp_path, snorkel, monkeypatch):
    from snorkel.labeling import PandasLFApplier

    (tmp_path / "words.py").write_text("SPAMMY = {'free'}")
    ours = votes(tmp_path, SNORKEL, "LFS")
    assert "words" not in sys.modules

    monkeypatch.syspath_prepend(tmp_path)
    functions = runpy.run_path(str(tmp_path / "lfs.py"))["LFS"]
    del sys.modules["words"]
    theirs = PandasLFApplier(functions).apply(pd.read_csv(io.StringIO(CSV)), progress_bar=False)
    assert ours == {function.name: column.tolist() for function, column in zip(functions, theirs.T, strict=True)}
    assert ours["spammy"] == [1, -1, -1, 1]


def test_a_plain_function_returns_a_name_a_position_or_nothing(tmp_path):
    source = "def f(row):\n    return {5: 'Bug', 1: 2, 3: None}[row.stars] if 'again' not in row['text'] else -1"
    assert votes(tmp_path, source, "f", ["billing", "bug", "other"]) == {"f": [1, 2, -1, -1]}


def test_what_one_rule_does_to_a_row_reaches_no_other(tmp_path):
    source = (
        "def vandal(row):\n    row.text = ''\n    row.tags.clear()\n"
        "def witness(row):\n    return 1 if row.text and row.tags else 0\n"
        "RULES = [vandal, witness]"
    )
    assert votes(tmp_path, source)["witness"] == [1] * 4


def test_an_edit_to_a_sibling_or_a_word_list_is_seen_at_once(tmp_path):
    source = "from lib.limits import MOST\nLEAST = int(open('least.txt').read())\nf = lambda row: int(LEAST < row.stars < MOST)"
    (tmp_path / "lib").mkdir()
    for least, most, expected in [(0, 4, [0, 1, 1, 0]), (1, 6, [1, 0, 1, 1])]:
        (tmp_path / "least.txt").write_text(str(least))
        (tmp_path / "lib" / "limits.py").write_text(f"MOST = {most}")
        assert votes(tmp_path, source, "f") == {"f": expected}


def test_what_a_rule_prints_goes_to_stderr(tmp_path, capfd):
    votes(tmp_path, "import os\nprint('loading')\ndef f(row):\n    os.write(1, b'row')", "f")
    assert capfd.readouterr() == ("", "loading\n" + "row" * 4)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "def f(row):\n    return int(1 / (row.stars - 1))",
            r"'f' failed on the row with id 'b' of day.csv: ZeroDivisionError: division by zero \(.*lfs.py, line 2\)",
        ),
        ("import sys\ndef f(row):\n    sys.exit(3)", r"id 'a' of day.csv: SystemExit: 3 \(.*lfs.py, line 3\)"),
        ("def f(row):\n    return row.txet", r"'txet' \(.*lfs.py, line 2\), and day.csv .* Did you mean 'text'"),
        ("def f(row):\n    return row['txet']", "Did you mean 'text'"),
        ("\ndef f(row):\n    return row.stars", r"'f' \(.*lfs.py, line 2\) returned 5 on the row with id 'a'"),
        ("def f(row):\n    return 'spam'", "returned 'spam'"),
        ("def f(row):\n    return 0.5", "returned 0.5"),
        ("def f(row):\n    return [1]", r"returned \[1\]"),
        ("def f(row):\n    return row.age > 18", "returned True"),
        ("def f(row:\n", r"could not be imported: SyntaxError: .*lfs.py, line 1"),
        ("\nimport absent_package", r"No module named 'absent_package' \(.*lfs.py, line 2\)"),
        ("raise SystemExit", "could not be imported: SystemExit"),
        ("F = 1", "has no 'f'. Did you mean 'F'"),
        ("f = [print, 3]", r"f\[1\] is 3, and not a function"),
        ("f = [lambda row: 1]", "has no name"),
        ("def g(row): pass\nf = [g, g]", "two rules are named 'g'"),
    ],
)
def test_a_fault_is_named(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        votes(tmp_path, source, "f")
