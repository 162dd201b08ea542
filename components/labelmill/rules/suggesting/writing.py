"""Writes a condition as a line of the config."""

import itertools
import math
from collections.abc import Collection, Sequence

import regex
import yaml

from labelmill.config.rules import Rule
from labelmill.rules.suggesting.candidates import Condition

LONGEST_NAME = 40


def rule_line(condition: Condition, vote: int, classes: Sequence[str], taken: Collection[str]) -> str:
    """The rule gets a name that is not among the `taken`, in any case.

    >>> rule_line(Condition(column="text", term="no", label="no"), 0, ["ham", "spam"], ["Ham_No"])
    "- {name: ham_no_2, column: text, words: ['no'], vote: ham}"
    """
    name = _name(f"{classes[vote] if classes else ''} {condition.label}", taken)
    if condition.term is None:
        test = f"where: {_scalar(str(condition.sql))}"
    else:
        test = f"column: {_scalar(condition.column)}, words: [{_scalar(condition.term)}]"
    return f"- {{name: {_scalar(name)}, {test}, vote: {_scalar(classes[vote]) if classes else vote}}}"


def read_line(line: str) -> Rule:
    return Rule.model_validate(yaml.safe_load(line)[0])


def _name(words: str, taken: Collection[str]) -> str:
    stem = "_".join(regex.findall(r"[\p{L}\p{M}\p{N}]+", words.lower()))[:LONGEST_NAME].rstrip("_") or "rule"
    folded = {name.casefold() for name in taken}
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(name for name in names if name.casefold() not in folded)


def _scalar(text: str) -> str:
    """A string as YAML on one line. What a terminal would not print is escaped."""
    plain = text.isprintable()
    style = None if plain else '"'
    listed = yaml.safe_dump([text], default_flow_style=True, default_style=style, allow_unicode=plain, width=math.inf)
    return listed.strip()[1:-1]
