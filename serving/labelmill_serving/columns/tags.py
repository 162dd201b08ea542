"""Tag columns: a set of strings in each row. Each known tag is a token in the bag."""

import contextlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.graph import Encoding, floats, ints
from labelmill_serving.columns.kind import StringKind, within_limit
from labelmill_serving.columns.printing import Values, is_list, json_text
from labelmill_serving.columns.sample import Sample
from labelmill_serving.columns.values import as_texts, map_distinct, share_matching

SEPARATOR = "\x1f"  # between the tags of the model's input
FRAME = "\x02"  # a first token that is no tag, which keeps every tensor from being empty
PAD = "\x03"
MAX_TAGS = 2000  # of a row
MIN_TAG_ROWS = 2
NULLS = ("None", "NULL", "nan")  # unquoted, in a printed list
LIST_TYPE = pa.large_list(pa.large_string())
BRACKETED = r"""(?s)^\[\s*(['"\d{\[-].*)?\]$"""  # as JSON, Python and NumPy print a list
BRACED = r"^\{[^:{}]*\}$"  # as PostgreSQL does

_MEMBER = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,\s][^,]*)""", re.DOTALL)
_SPACED_NUMBERS = re.compile(r"[-\d.\s]*")
_WHOLE = re.compile(r"^(-?\d+)\.0*$")
_CONTROLS = dict.fromkeys(map(ord, SEPARATOR + FRAME + PAD), " ")


class Tags(StringKind):
    name = "tags"
    plural = "lists of tags"
    json_types = frozenset({list})
    json_expected = "a list of strings or null"
    extreme_values = (["\N{SNOWMAN} 未知", "%"], [f"tag {number}" for number in range(100)])
    holds_lists = True
    has_long_values = True

    @property
    def json_schema(self) -> dict[str, Any]:
        return {"type": ["array", "null"], "items": {"type": "string"}}

    def recognises(self, sample: Sample) -> bool:
        """Lists, typed or printed. Vectors are asked first."""
        if is_list(sample.values):
            return True
        if not sample.starts_with("[", "{"):
            return False
        texts = sample.distinct
        is_array = share_matching(texts, BRACED) == 1 and share_matching(texts, ",") > 0
        return is_array or share_matching(texts, BRACKETED) == 1

    def clean(self, values: Values) -> pa.Array:
        return map_distinct(lambda text: read_tags(text) or None, as_texts(values), LIST_TYPE)

    def spell(self, values: Values) -> pa.Array:
        return map_distinct(_joined_tags, as_texts(values), pa.large_string())

    def clean_json(self, values: list[Any]) -> list[Any]:
        return [_joined_tags(within_limit(json_text(value))) for value in values]

    def for_groups(self, cleaned: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.binary_join(cleaned, pa.scalar(", ", pa.large_string()))

    def for_drift(self, before: pa.ChunkedArray, after: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
        """One tag of each row, since tags that come together are not separate evidence."""
        return _one_of_each(before), _one_of_each(after)

    def words(self, fed: Any) -> list[str]:
        return [tag for tag in dict.fromkeys(fed.split(SEPARATOR)) if tag]

    def without(self, fed: Any, removals: Sequence[Collection[str]]) -> list[str]:
        return [SEPARATOR.join(tag for tag in self.words(fed) if tag not in removed) for removed in removals]

    def takes_share_of_bag(self, fed: np.ndarray) -> bool:
        return True

    def encode(self, columns: dict[str, np.ndarray], encoding: Encoding) -> None:
        """A row's known tags have equal weights, of unit length together."""
        graph = encoding.graph
        for name, rows in columns.items():
            counts = Counter(tag for row in rows if row for tag in row.split(SEPARATOR))
            commonest = sorted(counts, key=lambda tag: (-counts[tag], tag))[: encoding.tokens_per_column]
            known = [tag for tag in commonest if counts[tag] >= MIN_TAG_ROWS]

            framed = graph.op("StringConcat", np.array([FRAME + SEPARATOR], object), graph.input(name, self.dtype))
            tags = graph.op("Tokenizer", framed, mark=0, mincharnum=1, pad_value=PAD, separators=[SEPARATOR])
            tokens = graph.lookup(tags, {tag: token for token, tag in enumerate(known, encoding.vocabulary)})
            present = graph.cast(graph.op("Greater", tokens, ints(0)), np.float32)
            norm = graph.op("Max", graph.op("ReduceL2", present, ints(1)), floats(1))
            encoding.add_to_bag(tokens, graph.op("Div", present, norm), len(known))


def read_tags(text: str) -> list[str]:
    """The distinct members of a printed list, in order. Outside brackets, commas part them.

    >>> {tuple(read_tags(text)) for text in ('["b", "a c"]', "['b' 'a c']", '{b,"a c"}', "b, a c, b")}
    {('a c', 'b')}
    """
    tags = (unicodedata.normalize("NFC", member).translate(_CONTROLS).strip() for member in _members(text))
    return sorted({_WHOLE.sub(r"\1", tag) for tag in tags if tag})[:MAX_TAGS]


def _joined_tags(text: str) -> str:
    return SEPARATOR.join(read_tags(text))


def _members(text: str) -> list[str]:
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return text.split(",")
    with contextlib.suppress(ValueError, RecursionError):
        parsed = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        if isinstance(parsed, list):
            members = [member if type(member) is str else json_text(member) for member in parsed if member is not None]
            return [member.encode(errors="replace").decode() for member in members]  # JSON may hold half a character
    inside = text[1:-1]
    if _SPACED_NUMBERS.fullmatch(inside):
        return inside.split()
    found = _MEMBER.findall(inside)
    return [bare or re.sub(r"\\(.)", r"\1", single + double) for single, double, bare in found if bare not in NULLS]


def _one_of_each(cleaned: pa.ChunkedArray) -> pa.ChunkedArray:
    tags = [row[number % len(row)] if row else None for number, row in enumerate(cleaned.to_pylist())]
    return pa.chunked_array([tags], pa.large_string())
