"""Patterns, words and conditions, on small tables."""

import datetime as dt
import unicodedata
from pathlib import Path

import pyarrow as pa
import pytest

from labelmill.config.rules import Rule
from labelmill.rules import conditions, patterns
from labelmill.rules.applying import apply_rules
from labelmill_serving import InputError


def fires(columns, kinds=None, declared=(), **keys):
    table = pa.table(columns)
    ids = pa.array([f"r{row}" for row in range(len(table))])
    rule = Rule(name="it", vote=1, **keys)
    votes = apply_rules(
        [rule], table, ids=ids, classes=[], kinds=kinds or {}, folder=Path(), where="day.csv", declared=declared
    )
    return [vote == 1 for vote in votes["it"].tolist()]


@pytest.mark.parametrize(
    ("word", "found", "not_found"),
    [
        (
            "subscribe",
            ["SUBSCRIBE!", "do subscribe\ufeff", "请subscribe吧", "❤️subscribe"],
            ["unsubscribe", "subscribed"],
        ),
        ("my  channel", ["My\nchannel", "(my\xa0channel)"], ["my channels", "mychannel"]),
        ("a b", ["A  b"], ["ab", "a bc"]),
        ("c++", ["I like C++.", "c++"], ["abc++", "c+"]),
        ("$5", ["only $5!", "US$5"], ["$50", "5"]),
        ("straße", ["STRASSE 1"], ["Straßenbahn"]),
        ("café", [unicodedata.normalize("NFD", "CAFÉ noir")], ["cafe", "cafés"]),
        ("cafe", ["cafe"], [unicodedata.normalize("NFD", "café")]),
        ("люди", ["ЛЮДИ спят"], ["нелюди"]),
        ("कम", ["बहुत कम है"], ["कमी", "कमल"]),
        ("订阅", ["请订阅我的频道"], ["订单"]),
        ("ฟรี", ["รับฟรีวันนี้"], ["ฟร"]),
        ("don't", ["I DON\N{RIGHT SINGLE QUOTATION MARK}T"], ["dont"]),
        ("❤", ["love❤️it"], ["love"]),
    ],
)
def test_words_are_whole_in_any_case_and_script(word, found, not_found):
    expected = [True] * len(found) + [False] * len(not_found)
    assert fires({"text": found + not_found}, column="text", words=["zzz", word]) == expected


def test_a_list_too_long_for_the_first_pass_finds_the_same():
    words = [f"w{number}" for number in range(patterns.MAX_PREFILTERED + 1)]
    assert fires({"text": ["a w17", "w17x", None]}, column="text", words=words) == [True, False, False]


def test_missing_values_abstain_unless_the_category_is_declared():
    table = {"Country": ["NA", "", None, "NO"]}
    assert fires(table, column="country", regex=".*") == [False, False, False, True]
    declared = {"kinds": {"Country": "categorical"}, "declared": ["Country"]}
    assert fires(table, column="Country", regex=".*", **declared) == [True, False, False, True]
    assert fires(table, where="country = 'NA'", **declared) == [True, False, False, False]


def test_a_regex_is_stopped_on_its_row(monkeypatch):
    monkeypatch.setattr(patterns, "ROW_SECONDS", 0.05)
    with pytest.raises(InputError, match=r"'it' took over 0.05 s on the row with id 'r1' of day.csv"):
        fires({"text": ["b", "a" * 60 + "!"]}, column="text", regex="^(a|aa)+$")


def test_a_regex_has_a_budget_for_all_rows(monkeypatch):
    monkeypatch.setattr(patterns, "RULE_SECONDS", -1)
    with pytest.raises(InputError, match="for all rows"):
        fires({"text": ["a", "b"]}, column="text", regex="a")


@pytest.mark.parametrize("keys", [{"column": "txet", "regex": "a"}, {"where": "length(txet) > 0"}])
def test_a_misspelt_column_is_named(keys):
    with pytest.raises(InputError, match=r"'it' reads the column 'txet', and day.csv .* Did you mean 'text'"):
        fires({"text": ["a"]}, **keys)


AS_TEXT = {
    "precip": ["10", "0.1", "NA", "9"],
    "at": ["2026-01-01T23:30:00-02:00", "2026-01-01 08:00", "", "2026-01-03"],
    "paid": ["True", "false", "", "TRUE"],
    "account": ["1234567890123456789", "1234567890123456788", "", "1"],
    "price": ["1,5", "0,25", "", "12,0"],
    "empty": ["", "", "", ""],
}
TYPED = {
    "precip": pa.array([10, 0.1, float("nan"), 9], pa.float32()),
    "at": [dt.datetime(2026, 1, 2, 1, 30), dt.datetime(2026, 1, 1, 8), None, dt.datetime(2026, 1, 3)],
    "paid": [True, False, None, True],
    "account": [1234567890123456789, 1234567890123456788, None, 1],
    "price": [1.5, 0.25, None, 12],
    "empty": pa.nulls(4, pa.float64()),
}


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("precip > 9", [0]),
        ("precip > 0.1 -- some rain", [0, 3]),
        ("not precip > 0.1;", [1]),
        ("precip is null", [2]),
        ('"at" >= \'2026-01-02\' and hour("at") < 2', [0, 3]),
        ("paid", [0, 3]),
        ("account = 1234567890123456789", [0]),
        ("price > 1", [0, 3]),
        ("empty > 0 or empty = 'a' or lower(empty) like 'a%'", []),
        ("len(list_filter([precip, price], lambda x: x > 5)) = 2", [3]),
    ],
)
def test_a_condition_votes_alike_on_text_and_on_typed_columns(condition, rows):
    expected = [row in rows for row in range(4)]
    assert fires(AS_TEXT, where=condition) == expected
    assert fires(TYPED, where=condition) == expected


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("n >", "not valid SQL"),
        ("n + 1", "gives DOUBLE"),
        ("n > 0, n < 3", "more than one expression"),
        ("n > 0 from 'FILE'", "more than one expression"),
        ("true union select true", "more than one expression"),
        ("true) or (true", "not valid SQL"),
        ("true; copy (select 1) to 'FILE'", "further statement"),
        ("true; set threads = 3", "further statement"),
        ("n in (select * from read_csv('FILE'))", "a subquery"),
        ("n > avg(n) over ()", "a window function"),
        ("n > avg(n)", "does not fit"),
        ("getenv('HOME') = ''", "uses getenv"),
        ("current_setting('home_directory') = ''", "uses current_setting"),
        ("year(current_date) > n", "uses current_date"),
        ("word > 5", "'word' is VARCHAR"),
        ('word = "x"', "single quotes"),
        ("word::int > 0", "failed on the row with id 'r2' of day.csv: Could not convert"),
    ],
)
def test_a_faulty_condition_is_refused(condition, message, tmp_path):
    file = tmp_path / "secret.csv"
    file.write_text("n\n1\n")
    table = {"n": [1, 2, 3, 4], "word": ["1", "2", "x", "4"]}
    with pytest.raises(InputError, match=message):
        fires(table, where=condition.replace("FILE", str(file)))
    assert file.read_text() == "n\n1\n"


def test_the_database_itself_cannot_read_files(tmp_path, monkeypatch):
    monkeypatch.setattr(conditions, "NOT_ALLOWED", {})
    (tmp_path / "secret.csv").write_text("n\n1\n")
    with pytest.raises(InputError, match="disabled"):
        fires({"n": [1]}, where=f"n in (select n from read_csv('{tmp_path}/secret.csv'))")
