import pytest

from labelmill import InputError, load_config
from labelmill.steps.ingest.spellings import meaning_of

THREE = "classes: [billing, bug, other]"


def load(tmp_path, *lines):
    if not any(line.startswith("votes") for line in lines):
        lines += ("votes: v.csv",)
    path = tmp_path / "labelmill.yaml"
    path.write_text("name: m\ndata:\n  " + "\n  ".join(["id: id", "features: f.csv", *lines]))
    return load_config(path).data


def test_a_name_stays_as_it_is_written(tmp_path):
    assert load(tmp_path, "classes: [SE, NO, 007, 1.10, null]").classes == ["SE", "NO", "007", "1.10", "null"]
    assert load(tmp_path, "classes: [404, 1.5, 2026-01-01, ' a ']").classes == ["404", "1.5", "2026-01-01", "a"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["classes: [only]"], "data.classes: expected 2 to 100 classes, got 1"),
        ([f"classes: {list(range(101))}"], "got 101"),
        (["classes: [Bug report, 'bug  report']"], "'Bug report' and 'bug  report' are one class"),
        (["classes: [1, '1.0', 2]"], "are one class"),
        (["classes: [a, '']"], "a name is empty"),
        ([THREE, "vote_values: {biling: [b]}"], "in vote_values, unknown key 'biling'. Did you mean 'billing'"),
        ([THREE, "vote_values: {positive: [b]}"], "unknown key 'positive'"),
        ([THREE, "vote_values: {billing: [bug]}"], "'bug' has two meanings"),
        ([THREE, "vote_values: {abstain: [Other]}"], "'other' has two meanings"),
        (["classes: [spam, ham]", "vote_values: {positive: [spam]}"], "the second is positive"),
        (["vote_values: {postive: [b]}"], "Did you mean 'positive'"),
        (["votes: {path: v.csv, source: rule, hits: {bug: ['*']}}"], "list all the classes in data.classes"),
        ([THREE, "votes: {path: v.csv, scores: {llm: soft}}"], "soft, which suits two classes"),
        ([THREE, "votes: {path: v.csv, scores: {llm: {billing: 1, bug: 2, other: 3}}}"], "two ends"),
        ([THREE, "unvoted: negative"], "data.unvoted: got 'negative'"),
        ([THREE, "unvoted: other"], "List 'other' first"),
        ([THREE, "renamed: {bug: other}"], "'bug' is still a class"),
        ([THREE, "renamed: {fees: invoices}"], "'invoices' is not in data.classes"),
        (["gold: {path: g.csv, values: {positive: [1]}}"], "needs both"),
    ],
)
def test_a_mistake_about_classes_is_named(tmp_path, lines, words):
    with pytest.raises(InputError) as raised:
        load(tmp_path, *lines)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("lines", "cells"),
    [
        ([THREE], {" BUG ": 1, "2": 2, "2.0": 2, "-1.0": -1, "\N{MINUS SIGN}1": -1, "N/A": -1, "3": None, "yes": None}),
        (["classes: [ham, spam]"], {"spam": 1, "1": 1, "true": 1, "No": 0}),
        (["classes: ['yes', 'no']"], {"yes": 0, "no": 1, "1": 1, "true": None}),
        (["classes: [1, 2, 3]"], {"1": 0, "3.0": 2, "0": None, "-1": -1}),
        (["classes: [-1, 0, 1]"], {"-1": 0, "0": 1, "1": 2, "2": None, "": -1}),
        (["classes: [-1, 1]"], {"-1": 0, "1": 1, "0": None}),
        (["classes: [200, 404, 500]"], {"404": 1, "1": 1}),
        (["classes: [none, mild, NA]"], {"None": 0, "na": 2, "null": -1, "": -1}),
        ([THREE, "vote_values: {billing: 1, bug: 2, abstain: [0]}"], {"1": 0, "2": 1, "0": -1, "other": 2}),
        ([THREE, "vote_values: {bug: [defect], abstain: [skip]}"], {"Defect": 1, "2": 2, "skip": -1}),
        (["classes: [negative, neutral, positive]", "vote_values: {positive: ['+']}"], {"+": 2, "1": 1}),
        ([THREE, "renamed: {fees: billing}"], {"fees": 0}),
    ],
)
def test_what_a_cell_means(tmp_path, lines, cells):
    data = load(tmp_path, *lines)
    meanings = data.vote_values.vocabulary(data.classes, data.renamed).meanings
    assert {cell: meaning_of(cell, meanings) for cell in cells} == cells
