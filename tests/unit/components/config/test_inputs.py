import pytest
import yaml

from labelmill import InputError, load_config


def load(tmp_path, **data):
    path = tmp_path / "labelmill.yaml"
    path.write_text(yaml.safe_dump({"name": "m", "data": {"id": "id", "features": "f.csv", "votes": "v.csv", **data}}))
    return load_config(path)


def test_a_plain_path_stays_a_string(tmp_path):
    data = load(tmp_path, gold="g.csv").data
    assert (data.features, data.votes, data.gold) == ("f.csv", "v.csv", "g.csv")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"votes": {"path": "v.csv", "sorce": "w"}}, "data.votes.0: unknown key 'sorce'. Did you mean 'source'"),
        ({"votes": {"source": "w"}}, "set either path or sql"),
        ({"votes": []}, "the list is empty"),
        ({"votes": {"path": "v.csv", "optional": True}}, "must wait for at least one"),
        ({"votes": {"path": "v.csv", "hits": {"positive": "*"}}}, "needs source"),
        ({"votes": {"path": "v.csv", "scores": {"llm": 0.5}}}, "scores.llm: got 0.5. Write soft, or thresholds"),
        ({"votes": {"path": "v.csv", "scores": {"llm": {"above": 1}}}}, "unknown key 'above'"),
        ({"features": {"sql": "select * from t where day = '{date}'"}}, "Write :date"),
        ({"gold": ["a.csv", "b.csv"]}, "data.gold: expected keys and values"),
        ({"encoding": "cp9999"}, "data.encoding: there is no encoding 'cp9999'"),
        ({"encoding": "hex"}, "there is no encoding 'hex'"),
    ],
)
def test_a_mistake_in_a_table_is_named(tmp_path, data, words):
    with pytest.raises(InputError) as raised:
        load(tmp_path, **data)
    assert words in str(raised.value)


def test_a_url_in_place_of_a_variable_is_not_repeated(tmp_path):
    with pytest.raises(InputError, match="environment variable") as raised:
        load(tmp_path, features={"sql": "select 1", "connection": "postgresql://me:hunter2@127.0.0.1/db"})
    assert "hunter2" not in str(raised.value)
    assert raised.value.__suppress_context__
