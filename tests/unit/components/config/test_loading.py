import pytest

from labelmill import InputError, load_config

DATA = "name: churn\ndata: {id: id, features: rows.csv, votes: votes.csv}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("train: {baselines: [sdm]}", "there is no baseline 'sdm'. The baselines are cvl, vote"),
        ("columns: {numerik: [a]}", "Did you mean 'numeric'"),
        ("columns: {text: [a], ignore: [a]}", "'a' is listed twice"),
        ("columns: [a]", "expected keys and values"),
        ("name: again", "'name' is set twice"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    (tmp_path / "labelmill.yaml").write_text(DATA + text)
    with pytest.raises(InputError, match=words):
        load_config(tmp_path / "labelmill.yaml")
