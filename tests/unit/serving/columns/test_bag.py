"""Which of a text's tokens reach the model."""

import string

import numpy as np
import pyarrow as pa

from labelmill.steps.encode.fitting import fit_encoder
from labelmill_serving.columns.bag import MAX_TOKENS

RANDOM = np.random.default_rng(0)
WORDS = ["".join(RANDOM.choice(list(string.ascii_lowercase), 6)) for _ in range(400)]
SHORT = [" ".join(RANDOM.choice(WORDS, 7)) + (" refund" if row % 3 == 0 else " thanks") for row in range(600)]
ENCODER = fit_encoder(pa.table({"text": SHORT}), {"text": "text"})


def tokens(text):
    return set(ENCODER.encode([pa.table({"text": [text]})], 1).bag.indices)


def test_a_text_longer_than_any_in_training_keeps_every_token():
    start = " ".join(WORDS[:7])
    longer = tokens(f"{start} {' '.join(WORDS[7:30])}")
    assert tokens(start) - tokens(WORDS[6]) <= longer
    assert len(longer) > 2 * max(len(tokens(text)) for text in SHORT[:20])


def test_past_the_limit_every_word_is_kept_whether_it_is_common_or_rare():
    every_word = tokens(" ".join([*WORDS, "refund"]))
    assert len(every_word) == MAX_TOKENS
    filler = "~ " * 400  # runs of characters are only taken from a text's start
    for word in ["refund", *WORDS[::40]]:
        [own] = tokens(f"{filler}unknown {word} unknown") - tokens(f"{filler}unknown")
        assert own in every_word


def test_the_order_of_neighbouring_words_counts_past_the_runs_of_characters():
    filler = "~ " * 400
    encoder = fit_encoder(pa.table({"text": [f"{filler}not good ~", f"{filler}good , not ~"] * 2}), {"text": "text"})
    texts = [f"{filler}, ~ not good ~", f"{filler}, ~ good not ~"]
    first, second = encoder.encode([pa.table({"text": texts})], 2).bag.toarray() > 0
    assert (first != second).any()
