"""Example rules for a project that has no votes, written as comments on the columns that it has."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import regex

from labelmill.cli.init.draft import Draft
from labelmill_serving.columns import as_categories, as_numbers, as_strings

WORD = regex.compile(r"\p{L}[\p{L}\p{M}]{3,11}")
SKIPPED_WORDS = 10  # the commonest are such as "this" and "that"


def add_examples(draft: Draft, columns: dict[str, dict[str, pa.ChunkedArray]]) -> None:
    """`columns` has each kind's samples by name. The section is last, so that rules can be appended."""
    examples = []
    for kind, write in (("text", _on_text), ("numeric", _on_number), ("categorical", _on_category)):
        for name, values in list(columns[kind].items())[:1]:
            examples += write(name, values)
    draft.lines.append("rules:  # examples: remove the # before a dash, and say what you know. vote is a class: 1 or 0")
    draft.lines += [f"  # - {{{example}}}" for example in examples]
    draft.lines.append("  # - {python: 'lfs.py:LFS'}  # functions of a row, or Snorkel's labelling functions")


def _on_text(name: str, values: pa.ChunkedArray) -> list[str]:
    counts = Counter(word for text in as_strings(values).to_pylist() for word in WORD.findall(text.casefold()))
    common = [word for word, _ in counts.most_common(SKIPPED_WORDS + 2)][-2:] or ["thanks"]
    return [
        f"name: link, column: {_quoted(name)}, regex: 'https?://', vote: 1",
        f"name: keywords, column: {_quoted(name)}, words: {_quoted(common)}, vote: 0",
    ]


def _on_number(name: str, values: pa.ChunkedArray) -> list[str]:
    numbers = as_numbers(values)[0]
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return []
    column = _sql(name, quote='"')
    return [
        _condition("high", f"{column} >= {np.quantile(numbers, 0.9, method='lower'):g}", vote=1),
        _condition("low", f"{column} <= {np.quantile(numbers, 0.1, method='lower'):g}", vote=0),
    ]


def _on_category(name: str, values: pa.ChunkedArray) -> list[str]:
    counts = Counter(filter(None, as_categories(values).to_pylist()))
    column = _sql(name, quote='"')
    literals = [_sql(value, quote="'") for value, _ in counts.most_common(1)]
    return [_condition("category", f"{column} = {literal}", vote=1) for literal in literals]


def _condition(name: str, sql: str, vote: int) -> str:
    # In YAML's single quotes, as in SQL's, a quote is written twice. They cannot hold a line break.
    text = _sql(sql, quote="'") if sql.isprintable() else json.dumps(sql)
    return f"name: {name}, where: {text}, vote: {vote}"


def _sql(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
