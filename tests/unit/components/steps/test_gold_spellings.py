import pyarrow as pa
import pytest

from labelmill import Config, InputError
from labelmill.steps.ingest.labels import read_gold
from synthetic import DAYS

SIGNS = {"positive": [1], "negative": [-1], "abstain": [0]}
ONE_AND_TWO = {"positive": [2], "negative": [1], "abstain": [0]}
WORDS = {"positive": ["spam"], "negative": ["none"], "abstain": ["unsure"]}


def labels(cells, votes=None, own=None):
    gold = {"path": "gold.csv", "values": own}
    data = {"id": "id", "features": "f.csv", "votes": "v.csv", "gold": gold, "vote_values": votes}
    table = pa.table({"id": range(len(cells)), "label": cells})
    return read_gold(table, "gold.csv", Config(name="m", data=data).data, DAYS[0]).labels["label"].to_pylist()


@pytest.mark.parametrize(
    ("cells", "votes", "own", "expected"),
    [
        (["1", "0", "-1", ""], None, None, [1, 0]),
        (["1", "", "NA"], None, None, [1]),
        (["1", "-1"], SIGNS, None, [1, 0]),
        (["1", "0"], SIGNS, None, [1, 0]),
        (["2", "1", "0"], ONE_AND_TWO, None, [1, 0]),
        (["spam", "None", "unsure"], WORDS, None, [1, 0]),
        (["spam", "0", "yes"], WORDS, None, [1, 0, 1]),
        (["1", "0", "none"], WORDS, None, [1, 0]),
        (["1", "-1"], None, {"positive": 1, "negative": -1}, [1, 0]),
        (["1", "0"], ONE_AND_TWO, {"positive": 1, "negative": 0}, [1, 0]),
    ],
)
def test_gold_that_can_be_read_only_one_way(cells, votes, own, expected):
    assert labels(cells, votes, own) == expected


@pytest.mark.parametrize(
    ("cells", "votes"),
    [
        (["1", "-1"], None),
        (["1.0", "-1.0", ""], None),
        (["1", "0", "-1"], SIGNS),
        (["1", "0"], ONE_AND_TWO),
        (["2", "0"], ONE_AND_TWO),
        (["1", "0"], {"positive": [0], "negative": [1]}),
    ],
)
def test_gold_that_can_be_read_two_ways_is_refused(cells, votes):
    with pytest.raises(InputError, match=r"gold.csv, column 'label'.*ambiguous.*values:"):
        labels(cells, votes)


def test_gold_that_declares_its_spellings_takes_no_others():
    with pytest.raises(InputError, match="row 2: unknown gold value 'spam'"):
        labels(["bad", "spam"], WORDS, {"positive": "bad", "negative": "good"})
