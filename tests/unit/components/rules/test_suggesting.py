import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelmill.config.rules import Rule
from labelmill.rules.applying import apply_rules
from labelmill.rules.sheet import Sheet
from labelmill.rules.suggesting import sample
from labelmill.rules.suggesting.candidates import Condition, sql_name
from labelmill.rules.suggesting.suggesting import suggest
from labelmill.rules.suggesting.writing import read_line, rule_line
from labelmill_serving.columns import infer_kind

ROWS = 600
TRUTH = np.arange(ROWS) % 2
ENGLISH = ["song melody voice chorus dance lyrics guitar drums", "cash prize winner click offer casino bonus loan"]
THIRD = "invoice refund charge receipt payment overdue billed tax"


def texts_of(topics, truth=TRUTH, space=" "):
    """Three words of the row's class, among words that say nothing."""
    random = np.random.default_rng(0)
    filler = [f"w{number}" for number in range(40)]
    rows = [[*random.choice(topics[label].split(), 3, replace=False), *random.choice(filler, 2)] for label in truth]
    return [space.join(random.permutation(words)) for words in rows]


def votes_of(sheet, rules):
    votes = apply_rules(
        rules, sheet.table, ids=sheet.ids, classes=sheet.classes, kinds=sheet.kinds, folder=Path(), where="the test"
    )
    return np.array(list(votes.values()), np.int8).reshape(len(rules), len(sheet.ids)).T


def sheet_of(columns, rules=(), classes=(), gold=None):
    table = pa.table(columns)
    sheet = Sheet(
        ids=pa.array([f"r{row}" for row in range(len(table))], pa.large_string()),
        table=table,
        kinds={name: "text" if name == "text" else infer_kind(table[name]) or "categorical" for name in columns},
        classes=list(classes),
        sources=[rule.name for rule in rules],
        votes=np.empty((len(table), 0), np.int8),
        gold=np.full(len(table), -1) if gold is None else gold,
        for_the_gate=np.zeros(len(table), bool),
    )
    return replace(sheet, votes=votes_of(sheet, rules))


def first_words(topics):
    return [Rule(name=f"s{at}", column="text", words=[topic.split()[0]], vote=at) for at, topic in enumerate(topics)]


def checked(sheet, result, truth=TRUTH):
    """Each suggestion's true accuracy, once its line has given the figures that it came with."""
    votes = votes_of(sheet, [read_line(found.line) for found in result.suggestions])
    uncovered = (sheet.votes < 0).all(axis=1)
    for found, fires in zip(result.suggestions, (votes >= 0).T, strict=True):
        assert (found.rows, found.coverage, found.new_rows) == (fires.sum(), fires.mean(), (fires & uncovered).sum())
        assert len(found.examples) == 3
        assert all(fires[int(row.id[1:])] for row in found.examples)
    return [(cast == truth)[cast >= 0].mean() for cast in votes.T]


@pytest.fixture(scope="module")
def comments():
    return sheet_of({"text": texts_of(ENGLISH)}, first_words(ENGLISH))


@pytest.mark.parametrize(
    ("topics", "space"),
    [
        (ENGLISH, " "),
        (["Песня ГОЛОС ΜΟΥΣΙΚΉΣ Straße İzmir l\u2019été", "पैसा इनाम جائزة כסף 상금 l'argent"], ", "),
        (["歌曲 旋律 声音 合唱 メロディー เพลง", "现金 奖品 免费 点击 プレゼント เงิน"], ""),
    ],
)
def test_it_finds_each_classes_other_words_in_any_script(topics, space):
    sheet = sheet_of({"text": texts_of(topics, space=space)}, first_words(topics))
    result = suggest(sheet, 6)
    assert checked(sheet, result) == [1.0] * 6
    assert {found.vote for found in result.suggestions} == {"negative", "positive"}
    assert all(found.new_rows > 20 for found in result.suggestions)
    assert [note for note in result.notes if "not truth" in note or "guesses" in note] == [result.notes[-1]]


def test_no_suggestion_repeats_a_rule_or_another():
    texts = [text.replace("song", "song tune").replace("prize", "big prize") for text in texts_of(ENGLISH)]
    sheet = sheet_of({"text": texts}, first_words(ENGLISH))
    rules = [found.rule for found in suggest(sheet, 40).suggestions]
    fires = np.column_stack([sheet.votes, votes_of(sheet, rules)]) >= 0
    assert len(rules) > 14
    for earlier, later in itertools.combinations(fires.T, 2):
        assert (earlier & later).sum() < min(0.5 * (earlier | later).sum(), 0.8 * later.sum())


@pytest.mark.parametrize("name", ["order", 'it\'s "odd": #1, [x]', "größe", "a.b", "line\nbreak"])
def test_thresholds_and_categories_are_quoted_for_any_column(name):
    random = np.random.default_rng(0)
    columns = {
        "hint": TRUTH * (random.random(ROWS) < 0.3) * 5.0 - (1 - TRUTH) * (random.random(ROWS) < 0.3) * 5.0,
        name: np.where(random.random(ROWS) < 0.1, np.nan, (TRUTH + random.random(ROWS)) * 1e-7),
        f"{name} 2": np.array([["O'Neil: #1", "007"], ['{"a", b}', "two\nlines"]])[
            TRUTH, random.integers(2, size=ROWS)
        ],
        "flag": (TRUTH == 1) & (random.random(ROWS) < 0.4),
    }
    rules = [Rule(name="low", where="hint < 0", vote=0), Rule(name="high", where="hint > 0", vote=1)]
    sheet = sheet_of(columns, rules, classes=["no", "1.0: yes"])
    for column in (name, f"{name} 2", "flag"):
        result = suggest(sheet, 4, ignored=set(columns) - {column})
        assert max(checked(sheet, result)) == 1
        assert {found.column for found in result.suggestions} == {column}


@given(st.text(min_size=1), st.text(min_size=1).filter(lambda text: text == text.strip()))
def test_any_text_comes_back_from_its_line(term, name):
    worded = rule_line(Condition(column=name, term=f"x{term}", label=term), 1, ["first", name], [])
    assert worded.isprintable()
    assert (read_line(worded).column, read_line(worded).words, read_line(worded).vote) == (name, [f"x{term}"], name)
    sql = f"{sql_name(name)} > 1"
    assert read_line(rule_line(Condition(column=name, sql=sql, label=name), 0, [], [])).where == sql


def test_names_are_new(comments):
    names = [found.rule.name for found in suggest(comments, 3).suggestions]
    renamed = replace(comments, sources=[names[0].upper(), "other"])
    again = [found.rule.name for found in suggest(renamed, 3, taken=[names[1]]).suggestions]
    assert again == [f"{names[0]}_2", f"{names[1]}_2", names[2]]


def test_the_gates_gold_changes_nothing_and_its_rows_are_not_shown(comments):
    held = np.arange(ROWS) >= 100
    results = [
        suggest(replace(comments, gold=np.where(held, gold, -1), for_the_gate=held)) for gold in (TRUTH, 1 - TRUTH)
    ]
    assert results[0] == results[1]
    assert results[0].gold_rows == 0
    assert max(int(row.id[1:]) for found in results[0].suggestions for row in found.examples) < 100


def test_gold_overrules_the_votes(comments):
    (best,) = suggest(comments, 1).suggestions
    (cast,) = votes_of(comments, [best.rule]).T
    gold = np.where((cast >= 0) & (np.arange(ROWS) < 200), 1 - cast, -1)
    result = suggest(replace(comments, gold=gold), 40)
    assert (best.rule.words, best.vote) not in [(found.rule.words, found.vote) for found in result.suggestions]


def test_gold_alone_is_enough_and_may_be_of_earlier_days():
    texts = texts_of(ENGLISH)
    sheet = sheet_of({"text": texts, "new": np.zeros(ROWS)})
    result = suggest(replace(sheet, earlier=sheet_of({"text": texts[:40]}, gold=TRUTH[:40])), 6)
    assert checked(sheet, result) == [1.0] * 6
    best = result.suggestions[0]
    expected = sum(best.rule.words[0] in text.split() for text in texts[:40])
    assert best.evidence == f"Right on {expected} of {expected} with gold."
    assert (result.gold_rows, result.notes) == (40, [])


def test_rules_of_one_class_lead_to_rules_for_the_other():
    sheet = sheet_of({"text": texts_of(ENGLISH)}, first_words(ENGLISH)[1:])
    result = suggest(sheet, 4, only=0)
    assert checked(sheet, result) == [1.0] * 4
    assert {found.vote for found in result.suggestions} == {"negative"}
    assert "only negative lacks rules" in result.suggestions[0].evidence


def test_a_thin_class_comes_first():
    truth = np.arange(ROWS) % 3
    topics = [*ENGLISH, THIRD]
    texts = [text + " rare" * (row < 60 and row % 3 == 2) for row, text in enumerate(texts_of(topics, truth))]
    rules = [*first_words(ENGLISH), Rule(name="rare", column="text", words=["rare"], vote=2)]
    sheet = sheet_of({"text": texts}, rules, classes=["x", "y", "z"])
    result = suggest(sheet, 6)
    assert checked(sheet, result, truth) == [1.0] * 6
    assert result.suggestions[0].vote == "z"


def test_with_nothing_to_learn_from_it_offers_the_classes_names_or_else_words():
    columns = {"text": texts_of(ENGLISH)}
    named = sheet_of(columns, classes=["Songs", "casino"])
    result = suggest(named, 2)
    assert {(found.rule.words[0], found.vote) for found in result.suggestions} == {("song", "Songs"), ("casino",) * 2}
    assert result.suggestions[0].evidence == "It is the class's name."
    result = suggest(sheet_of(columns))
    assert not result.suggestions
    assert len(result.leads) > 8
    assert {word for lead in result.leads[:8] for word in lead.term.split()} <= set(" ".join(ENGLISH).split())
    assert "Write a first rule" in result.notes[0]


def test_votes_that_the_columns_do_not_explain_are_called_so(comments):
    result = suggest(replace(comments, votes=np.random.default_rng(0).integers(-1, 2, (ROWS, 2))))
    assert any("guesses" in note for note in result.notes)


def test_ignored_columns_are_not_read_and_other_kinds_are_named():
    columns = {"text": texts_of(ENGLISH), "outcome": TRUTH * 1.0, "image": [[0.5, 0.25, 0.1]] * ROWS}
    sheet = sheet_of(columns, first_words(ENGLISH))
    assert "outcome" in {found.column for found in suggest(sheet).suggestions}
    result = suggest(sheet, ignored=["outcome"])
    assert {found.column for found in result.suggestions} == {"text"}
    assert "not 'image'" in result.notes[0]


def test_figures_are_of_all_rows_when_only_some_are_searched(comments, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 200)
    assert checked(comments, suggest(comments, 4)) == [1.0] * 4


@pytest.mark.parametrize("rows", [0, 1, 9])
@pytest.mark.parametrize("vote", [-1, 1])
def test_next_to_no_data_gets_a_note(rows, vote):
    columns = {"text": pa.array((["a b", "c"] * rows)[:rows], pa.string()), "empty": pa.nulls(rows)}
    result = suggest(replace(sheet_of(columns), sources=["all"], votes=np.full((rows, 1), vote)))
    assert not result.suggestions
    assert result.notes


def test_stop_words_are_not_suggested():
    topics = ["song melody this the", "cash prize is were"]
    result = suggest(sheet_of({"text": texts_of(topics)}, first_words(topics)))
    words = {word for found in result.suggestions for word in found.rule.words}
    assert "melody" in words
    assert not {"this", "the", "is", "were"} & words


def test_nothing_is_suggested_against_the_votes_on_its_rows():
    texts = texts_of(ENGLISH)
    for row, text in enumerate(texts):  # the word is on unvoted rows of one class, and on some voted ones of the other
        if ("cash" not in text and TRUTH[row]) or ("song" in text and row < 60):
            texts[row] += " weekend"
    result = suggest(sheet_of({"text": texts}, first_words(ENGLISH)))
    assert result.suggestions
    assert ["weekend"] not in [found.rule.words for found in result.suggestions]
