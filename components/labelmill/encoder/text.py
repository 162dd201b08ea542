"""Text columns: lower-cased words and runs of characters, weighted by IDF and scaled to unit length.

Runs of characters carry spelling, punctuation and scripts that put no spaces between words.
"""

import math
from collections import Counter

import numpy as np
from onnx import TensorProto

from labelmill.encoder.bag import Bag
from labelmill.encoder.graph import Graph, floats, ints
from labelmill_serving.columns import Column
from labelmill_serving.scorer import batches, open_session

WORD = r"[\p{L}\p{M}\p{N}_]+|\S"
PAD = "\x03"
MAX_WORDS = 2000  # of a text, from its start
MAX_CHARACTERS = 600  # likewise, for runs of characters
MAX_TOKENS = 768  # distinct ones; the most frequent are kept
SAMPLE = 30_000
WEIGHTS = {0: 1.0, 1: 0.5, 2: 0.5, 4: 1.0}  # by the length of a run; 0 stands for words


def encode_text(graph: Graph, name: str, texts: np.ndarray, bag: Bag, room: int) -> None:
    documents = _documents(texts[:: math.ceil(len(texts) / SAMPLE)])
    counts = Counter(token for document in documents for token in document)
    usable = [token for token, count in counts.items() if (count > 1 or not token[0]) and PAD not in token[1]]
    vocabulary = sorted(usable, key=lambda token: (counts[token], token))[-room:]
    lengths = [len(document) for document in documents]
    longest = int(np.clip(np.quantile(lengths, 0.98), 32, MAX_TOKENS))
    rarity = [WEIGHTS[token[0]] * (math.log((1 + len(documents)) / (1 + counts[token])) + 1) for token in vocabulary]

    lowered, words = _split(graph, name)
    characters = graph.columns(_tokenize(graph, lowered, separators=[""]), 0, MAX_CHARACTERS)
    pairs = graph.op("StringConcat", graph.columns(characters, 0, -1), graph.columns(characters, 1, None))
    fours = graph.op("StringConcat", graph.columns(pairs, 0, -2), graph.columns(pairs, 2, None))
    found = [
        graph.lookup(strings, {text: code for code, (kind, text) in enumerate(vocabulary, 1) if kind == length})
        for length, strings in {0: words, 1: characters, 2: pairs, 4: fours}.items()
    ]
    codes = _distinct(graph, graph.op("Concat", *found, axis=1), longest)
    weights = graph.op("Gather", floats(0, *rarity), codes)
    length = graph.op("Max", graph.op("ReduceL2", weights, ints(1)), floats(1e-6))
    bag.tokens.append(graph.op("Add", codes, ints(bag.size - 1)))  # unknown ones have weight 0
    bag.weights.append(graph.op("Div", weights, length))
    bag.size += len(vocabulary)


def _split(graph: Graph, name: str) -> tuple[str, str]:
    """The lower-cased text, and its words. The frame keeps every tensor from being empty."""
    framed = graph.op("StringConcat", np.array(["\x02 "], object), graph.input(name, TensorProto.STRING))
    framed = graph.op("StringConcat", framed, np.array(["  "], object))
    lowered = graph.op("StringNormalizer", framed, case_change_action="LOWER", locale="C.UTF-8")
    return lowered, graph.columns(_tokenize(graph, lowered, tokenexp=WORD), 0, MAX_WORDS)


def _tokenize(graph: Graph, strings: str, **how: str | list[str]) -> str:
    return graph.op("Tokenizer", strings, mark=0, mincharnum=1, pad_value=PAD, **how)  # type: ignore[arg-type]


def _documents(texts: np.ndarray) -> list[set[tuple[int, str]]]:
    """Each text's tokens, split and lower-cased by the same operators that the encoder uses."""
    graph = Graph()
    lowered, words = _split(graph, "text")
    model = graph.model(
        {"lowered": (lowered, TensorProto.STRING, ["rows"]), "words": (words, TensorProto.STRING, ["rows", "words"])}
    )
    session, documents = open_session(model.SerializeToString()), []
    for batch in batches(
        {"text": np.array(sorted(texts, key=len), object)}, [Column(name="", kind="text", input="text")]
    ):
        for text, row in zip(*session.run(None, batch), strict=True):
            start = text[:MAX_CHARACTERS]
            runs = {(n, start[i : i + n]) for n in WEIGHTS if n for i in range(len(start) - n + 1)}
            documents.append(runs | {(0, word) for word in set(row)})
    return documents


def _distinct(graph: Graph, codes: str, most: int) -> str:
    """Each row's largest `most` distinct codes, padded with 0."""
    width = graph.op("Shape", codes, start=1)
    ordered = graph.op("TopK", codes, width, results=2)
    before = graph.op("Pad", graph.columns(ordered, 0, -1), ints(0, 1, 0, 0))
    once = graph.op("Where", graph.op("Equal", ordered, before), ints(0), ordered)
    return graph.op("TopK", once, graph.op("Min", width, ints(most)), results=2)
