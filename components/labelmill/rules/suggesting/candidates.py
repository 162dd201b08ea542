"""The conditions that a suggested rule can be made of, and the rows that each holds on."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

from labelmill.rules.columns import Columns
from labelmill.rules.forms import fold
from labelmill.rules.patterns import SPACED_LETTER, UNSPACED
from labelmill_serving.columns import Kind, as_numbers, as_strings

MOST_TERMS = 20_000  # of each text column
MOST_CATEGORIES = 200
LONGEST_VALUE = 60
TEXT_BUDGET = 3_000_000  # characters read of each text column
QUANTILES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)

_WORD = regex.compile(rf"({SPACED_LETTER}+(?:'{SPACED_LETTER}+)*)(\s*)")
_UNSPACED_RUN = regex.compile(rf"(?:(?=\w)[{UNSPACED}])+")
_LETTER = regex.compile(r"\P{M}\p{M}*")


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A word or a phrase in a text column, or SQL about another column."""

    column: str
    term: str | None = None
    sql: str | None = None
    label: str  # a few words to name a rule by


Found: TypeAlias = Iterator[tuple[Condition, np.ndarray]]  # each with the numbers of its rows


@dataclass(frozen=True)
class Candidates:
    conditions: list[Condition]
    holds: sp.csc_array  # (rows, conditions): 1 where the condition holds

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.holds.indptr)

    def rows(self, place: int) -> np.ndarray:
        return self.holds.indices[self.holds.indptr[place] : self.holds.indptr[place + 1]]

    def total(self, by_row: np.ndarray) -> np.ndarray:
        """The sum of `by_row` over each condition's rows."""
        return self.holds.T @ by_row.astype(np.float32)


def find_candidates(columns: Columns, kinds: Mapping[str, Kind], fewest_rows: int) -> Candidates:
    """The conditions on the columns in `kinds` that hold on at least `fewest_rows` rows, and fail on as many."""
    conditions = []
    held = []
    for name, kind in kinds.items():
        for condition, rows in FINDERS[kind](name, columns.typed(name)):
            if fewest_rows <= len(rows) <= len(columns) - fewest_rows:
                conditions.append(condition)
                held.append(rows)
    indices = np.concatenate([np.empty(0, np.int32), *held], dtype=np.int32)
    starts = np.cumsum([0, *map(len, held)], dtype=np.int32)
    holds = sp.csc_array((np.ones(len(indices), np.float32), indices, starts), shape=(len(columns), len(held)))
    return Candidates(conditions, holds)


def terms_of(text: str) -> list[str]:
    """The words, and the pairs of words with only space between. A script without spaces gives runs of 2 to 4 letters.

    >>> terms_of("Check out, it's free")
    ['check', 'out', 'check out', "it's", 'free', "it's free"]
    >>> terms_of("免费领取")
    ['免费', '费领', '领取', '免费领', '费领取', '免费领取']
    """
    text = fold(text)
    terms = []
    previous = ""
    end = -1
    for match in _WORD.finditer(text):
        word = match[1]
        terms.append(word)
        if match.start() == end:
            terms.append(f"{previous} {word}")
        previous = word
        end = match.end()
    if not text.isascii():
        for letters in map(_LETTER.findall, _UNSPACED_RUN.findall(text)):
            for size in (2, 3, 4):
                terms += ["".join(letters[start : start + size]) for start in range(len(letters) - size + 1)]
    return terms


def _terms(name: str, values: pa.Array) -> Found:
    texts = as_strings(values)
    if (pc.sum(pc.utf8_length(texts)).as_py() or 0) > TEXT_BUDGET:
        texts = pc.utf8_slice_codeunits(texts, 0, TEXT_BUDGET // len(texts))
    counter = CountVectorizer(analyzer=terms_of, binary=True, min_df=2, max_features=MOST_TERMS)
    try:
        holds = counter.fit_transform(texts.to_pylist()).tocsc()
    except ValueError:  # no two texts share a term
        return
    for term, rows in zip(counter.get_feature_names_out(), np.split(holds.indices, holds.indptr[1:-1]), strict=True):
        if len(term) <= LONGEST_VALUE and any(map(str.isalnum, term)):
            yield Condition(column=name, term=term, label=term), rows


def _thresholds(name: str, values: pa.Array) -> Found:
    numbers = as_numbers(values)[0]
    finite = numbers[np.isfinite(numbers)]
    if len(np.unique(finite)) < 2:
        return
    cuts = np.quantile(finite, QUANTILES, method="nearest")
    for cut in dict.fromkeys(_short(cut, cuts) for cut in np.unique(cuts)):
        written = repr(cut).removesuffix(".0")
        upper = (">", "over", numbers > cut) if cut <= finite.min() else (">=", "from", numbers >= cut)
        lower = ("<", "under", numbers < cut) if cut >= finite.max() else ("<=", "to", numbers <= cut)
        for sign, word, holds in (upper, lower):
            label = f"{name} {word} {written.replace('-', 'minus ')}"
            yield Condition(column=name, sql=f"{sql_name(name)} {sign} {written}", label=label), np.flatnonzero(holds)


def _short(cut: float, cuts: np.ndarray) -> float:
    """The threshold without the digits that are small beside its distance from the next.

    >>> _short(2013.0, np.array([2012, 2013])), _short(0.41837, np.array([0.2, 0.41837, 900]))
    (2013.0, 0.42)
    """
    distances = np.abs(cuts[cuts != cut] - cut)
    digits = 1 - int(np.floor(np.log10(distances.min()))) if len(distances) else 15
    return round(float(cut), digits)


def _categories(name: str, values: pa.Array) -> Found:
    if pa.types.is_null(values.type):
        return
    encoded = values.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MOST_CATEGORIES]:
        value = encoded.dictionary[code].as_py()
        literal = str(value).lower() if isinstance(value, bool) else "'" + value.replace("'", "''") + "'"
        if len(literal) <= LONGEST_VALUE and "\0" not in literal:
            sql = f"{sql_name(name)} = {literal}"
            yield Condition(column=name, sql=sql, label=f"{name} {value}"), np.flatnonzero(codes == code)


FINDERS = {"text": _terms, "numeric": _thresholds, "categorical": _categories}


def sql_name(name: str) -> str:
    """A column's name, in quotes if SQL needs them.

    >>> print(*map(sql_name, ["age", "order", '12" tall']))
    age "order" "12"" tall"
    """
    if name.isascii() and name.isidentifier() and name.lower() not in _keywords():
        return name
    return '"' + name.replace('"', '""') + '"'


@functools.cache
def _keywords() -> set[str]:
    with duckdb.connect() as database:
        query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
        return {word for (word,) in database.execute(query).fetchall()}
