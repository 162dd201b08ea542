import itertools

import numpy as np
import pytest

from labelmill_serving.columns import Column
from labelmill_serving.explaining import shapley
from labelmill_serving.explaining.words import word_effects


def model(rows):
    return 3 * rows["a"] * rows["b"] - np.abs(rows["c"]) + 0 * rows["d"]


@pytest.mark.parametrize("cells", [shapley.BATCH_CELLS, 30])
def test_effects_are_the_shapley_values_of_the_definition(monkeypatch, cells):
    monkeypatch.setattr(shapley, "BATCH_CELLS", cells)
    random = np.random.default_rng(0)
    ordinary = dict(zip("abcd", random.normal(size=(4, 20)), strict=True))
    row = dict(zip("abcd", 2 + random.normal(size=(4, 1)), strict=True))

    def worth(names):
        return model(ordinary | {name: row[name] for name in names}).mean()

    orders = list(itertools.permutations("abcd"))
    exact = [
        np.mean([worth(order[: order.index(name) + 1]) - worth(order[: order.index(name)]) for order in orders])
        for name in "abcd"
    ]
    base, effects = shapley.column_effects(model, row, ordinary, [[name] for name in "abcd"])
    assert (base, list(effects)) == (pytest.approx(worth("")), pytest.approx(exact))


@pytest.mark.parametrize("filler", [3, 1500])
def test_the_deciding_word_is_found_in_a_text_of_any_length(filler):
    words = [f"w{number}" for number in range(filler)]
    text = " ".join([*words[: filler // 2], "Refund,", *words[filler // 2 :], "refund\0fine"])

    def log_odds(rows):
        return np.array([2.0 * ("refund" in note.lower()) - ("fine" in note) for note in rows["note"]])

    column = Column(name="note", kind="text", input="note", cleaning=2)
    effects = word_effects(log_odds, {"note": np.array([text], object)}, column)
    assert {word: effect for word, effect in effects.items() if effect} == {"refund": 2, "fine": -1}
