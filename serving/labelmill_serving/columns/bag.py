"""Texts as bags of words, pairs of words and runs of characters, weighted by IDF."""

import itertools
import math
from collections import Counter
from typing import Any

import numpy as np

from labelmill_serving.columns.graph import Encoding, GraphBuilder, floats, ints

WORD_PATTERN = r"[\p{L}\p{M}\p{N}_]+|\S"
PAIRED_PATTERN = r"[\p{L}\p{M}\p{N}_]+|[\x02\x04]"  # words and the frame: a pair reaches across punctuation
PAD = "\x03"
MAX_WORDS = 2000  # of a text, from its start
MAX_CHARACTERS = 600  # likewise, for runs of characters
MAX_TOKENS = 768  # distinct known ones, of a text; `_importance` says which are kept
VOCABULARY_ROWS = 30_000
WORD = 0  # in place of a run's length, it marks a token as a word
PAIR = -1  # and this, as two neighbouring words
WEIGHTS = {WORD: 1.0, PAIR: 0.7, 1: 0.2, 2: 0.2, 4: 0.3}  # by the length of a run. A text has far more runs than words.

Token = tuple[int, str]  # the run's length, and its text


def encode_texts(name: str, texts: np.ndarray, encoding: Encoding) -> None:
    graph = encoding.graph
    stride = math.ceil(len(texts) / VOCABULARY_ROWS)
    sample = texts[::stride]
    vocabulary = _fit_vocabulary(_count_tokens(sample, graph.blank()), len(sample), encoding.tokens_per_column)

    codes = _distinct(graph, _look_up(graph, name, list(vocabulary)), MAX_TOKENS)
    weights = graph.op("Gather", floats(0, *vocabulary.values()), codes)  # an unknown token has weight 0
    norm = graph.op("Max", graph.op("ReduceL2", weights, ints(1)), floats(1e-6))
    tokens = graph.op("Add", codes, ints(encoding.vocabulary - 1))
    encoding.add_to_bag(tokens, graph.op("Div", weights, norm), len(vocabulary))


def _fit_vocabulary(counts: dict[int, Counter[str]], documents: int, size: int) -> dict[Token, float]:
    """The commonest tokens with their IDF weights, from the least important up. All but words must occur twice."""
    usable = [
        (count, length, text)
        for length, counter in counts.items()
        for text, count in counter.items()
        if (count > 1 or length == WORD) and PAD not in text
    ]
    weights = {}
    for count, length, text in sorted(usable)[-size:]:
        idf = math.log((1 + documents) / (1 + count)) + 1
        weights[length, text] = WEIGHTS[length] * idf
    return dict(sorted(weights.items(), key=_importance))


def _importance(weighted: tuple[Token, float]) -> tuple[bool, bool, float]:
    """Words come first, then pairs, then runs, which mostly repeat them. A common run says the least."""
    (length, _), weight = weighted
    return length == WORD, length == PAIR, weight


def _count_tokens(texts: np.ndarray, graph: GraphBuilder) -> dict[int, Counter[str]]:
    """How many of the texts hold each token, by its length. The encoder's own operators split and lower-case them."""
    outputs = list(_split(graph, "text"))
    by_length = np.array(sorted(texts, key=len), object)  # a batch is padded to its longest text
    run_lengths = [length for length in WEIGHTS if length > 0]
    counts: dict[int, Counter[str]] = {length: Counter() for length in WEIGHTS}
    for batch in graph.run_on_texts(by_length, outputs):
        for text, words, paired in zip(*(strings.tolist() for strings in batch), strict=True):
            counts[WORD].update(set(words))
            counts[PAIR].update({f"{first} {second}" for first, second in itertools.pairwise(paired)})
            start = text[:MAX_CHARACTERS]
            for n in run_lengths:
                counts[n].update({start[i : i + n] for i in range(len(start) - n + 1)})
    return counts


def _split(graph: GraphBuilder, name: str) -> tuple[str, str, str]:
    """The lower-cased text, its words, and those that form pairs. The frame keeps every tensor from being empty."""
    framed = graph.op("StringConcat", np.array(["\x02 "], object), graph.input(name, object))
    framed = graph.op("StringConcat", framed, np.array([" \x04"], object))
    lowered = graph.op("StringNormalizer", framed, case_change_action="LOWER", locale="C.UTF-8")
    words = _tokenize(graph, lowered, tokenexp=WORD_PATTERN)
    paired = _tokenize(graph, lowered, tokenexp=PAIRED_PATTERN)
    return lowered, graph.columns(words, 0, MAX_WORDS), graph.columns(paired, 0, MAX_WORDS)


def _tokenize(graph: GraphBuilder, strings: str, **how: Any) -> str:
    return graph.op("Tokenizer", strings, mark=0, mincharnum=1, pad_value=PAD, **how)


def _look_up(graph: GraphBuilder, name: str, vocabulary: list[Token]) -> str:
    """For each word, pair and run of each text, its place in the vocabulary from 1, or 0."""
    lowered, words, paired = _split(graph, name)
    characters = graph.columns(_tokenize(graph, lowered, separators=[""]), 0, MAX_CHARACTERS)
    twos = graph.op("StringConcat", graph.columns(characters, 0, -1), graph.columns(characters, 1, None))
    fours = graph.op("StringConcat", graph.columns(twos, 0, -2), graph.columns(twos, 2, None))
    spaced = graph.op("StringConcat", graph.columns(paired, 0, -1), np.array([" "], object))
    pairs = graph.op("StringConcat", spaced, graph.columns(paired, 1, None))
    found = []
    for length, strings in {WORD: words, PAIR: pairs, 1: characters, 2: twos, 4: fours}.items():
        codes = {text: code for code, (own_length, text) in enumerate(vocabulary, 1) if own_length == length}
        found.append(graph.lookup(strings, codes))
    return graph.op("Concat", *found, axis=1)


def _distinct(graph: GraphBuilder, codes: str, most: int) -> str:
    """Each row's largest `most` distinct codes, padded with 0."""
    width = graph.op("Shape", codes, start=1)
    ordered = graph.op("TopK", codes, width, results=2)
    before = graph.op("Pad", graph.columns(ordered, 0, -1), ints(0, 1, 0, 0))
    once = graph.op("Where", graph.op("Equal", ordered, before), ints(0), ordered)
    return graph.op("TopK", once, graph.op("Min", width, ints(most)), results=2)
