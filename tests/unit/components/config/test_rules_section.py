import pytest

from labelmill import InputError, load_config
from labelmill.config.rules import class_of

HEAD = "name: p\ndata: {id: id, features: rows.csv, %s}\n"


def load(folder, text, data=""):
    (folder / "labelmill.yaml").write_text(HEAD % data + text)
    return load_config(folder / "labelmill.yaml")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("{name: a, column: t, regex: x, words: [x], vote: 1}", "'a' has both regex and words"),
        ("{name: a, column: t, words: [], vote: 1}", "'a' tests nothing"),
        ("{column: t, regex: x, vote: 1}", "rules.0: the rule has no name"),
        ("{name: a, regex: x, vote: 1}", "has no column"),
        ("{name: a, where: x}", "has no vote"),
        ("{name: a, where: x, vote: 1}, {name: A, where: y, vote: 0}", "two rules are named 'A'"),
        ("{name: a, column: t, regex: 'ab[c', vote: 1}", r"bad regex: unterminated character set at position 4"),
        ('{name: a, column: t, regex: "\\bfree", vote: 1}', "Use single quotes"),
        ('{name: a, column: t, regex: "\\d", vote: 1}', "single quotes around a regex"),
        ("{name: a, where: x, vote: 2}", "votes for '2', which is no class"),
        ("{name: a, where: x, vote: -1}", "which is no class"),
        ("{name: a, where: x, vote: postive}", "Did you mean 'positive'"),
        ("{name: a, column: t, regexp: x, vote: 1}", "Did you mean 'regex'"),
        ("{python: lfs.py}", "as in 'lfs.py:LFS'"),
        ("{python: 'lfs.py:f', vote: 1}", "Remove column and vote"),
    ],
)
@pytest.mark.parametrize("file", ["labelmill.yaml", "rules.yaml"])
def test_a_mistake_is_named_with_its_file(tmp_path, file, rules, message):
    (tmp_path / "rules.yaml").write_text(f"[{rules}]")
    with pytest.raises(InputError, match=rf"(?s){file}.*{message}"):
        load(tmp_path, "rules: rules.yaml" if file == "rules.yaml" else f"rules: [{rules}]")


@pytest.mark.parametrize("section", ["rules: more.yaml", "rules: RULES"])
def test_words_and_votes_stay_as_written(tmp_path, section):
    rules = "[{name: on, column: 2024, words: [no, on, 007, 1.10, null, 12:30], vote: no}]"
    (tmp_path / "more.yaml").write_text(rules)
    config = load(tmp_path, section.replace("RULES", rules), "classes: [yes, no]")
    (rule,) = config.rules_in_use()
    assert (rule.name, rule.column, rule.words) == ("on", "2024", ["no", "on", "007", "1.10", "null", "12:30"])
    assert class_of(rule, config.data.classes) == 1


def test_a_name_outranks_a_position(tmp_path):
    config = load(tmp_path, "rules: [{name: a, where: x, vote: 1}]", "classes: [1, 2, 3]")
    assert class_of(config.rules[0], config.data.classes) == 0


def test_votes_or_the_rules_key_is_needed(tmp_path):
    assert load(tmp_path, "rules:").rules_in_use() == load(tmp_path, "rules: []").rules_in_use() == []
    with pytest.raises(InputError, match=r"data\.votes is required, unless there are rules"):
        load(tmp_path, "")
    with pytest.raises(InputError, match=r"cannot read the rules in .*absent\.yaml"):
        load(tmp_path, "rules: absent.yaml")
