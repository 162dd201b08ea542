"""The `rules` section: rules that labelmill applies itself."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, field_validator, model_validator

from labelmill.config.classes import UNNAMED, ClassName, class_key, listed, place_of
from labelmill.config.section import Section
from labelmill.config.spellings import VoteValues
from labelmill_serving import InputError

KINDS = ("regex", "words", "where", "python")
EXAMPLE = "{name: link, column: text, regex: 'https?://', vote: 1}"

Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Rule(Section):
    """Has one of `regex`, `words`, `where` and `python`.

    Example:
        >>> Rule(name="link", column="text", regex="https?://", vote=1).kind
        'regex'
    """

    name: str | None = None
    column: str | None = None
    regex: str | None = None
    words: Words = []
    where: str | None = None
    python: str | None = None  # file.py:NAME
    vote: ClassName | None = None  # a class's name or position

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind))

    @field_validator("name", "column", "where", "python")
    @classmethod
    def _trimmed(cls, text: str | None) -> str | None:
        return text and text.strip()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        subject = f"the rule {self.name!r}" if self.name else "the rule"
        kinds = [kind for kind in KINDS if getattr(self, kind)]
        if len(kinds) > 1:
            raise ValueError(f"{subject} has both {kinds[0]} and {kinds[1]}. Keep one, or write two rules.")
        if not kinds:
            raise ValueError(f"{subject} tests nothing. Give it regex, words, where or python, as in {EXAMPLE}.")
        if fault := self._python_fault() if self.python else self._test_fault():
            raise ValueError(f"{subject} {fault}")
        return self

    def _python_fault(self) -> str | None:
        if not re.fullmatch(r".+\.py:[^\W\d]\w*", str(self.python)):
            return f"has python: {self.python!r}. Name a file and a function or a list in it, as in 'lfs.py:LFS'."
        if self.column or self.vote is not None:
            return "is a Python function, which reads the whole row and returns its vote. Remove column and vote."
        return None

    def _test_fault(self) -> str | None:
        if not self.name:
            return f"has no name. Give it one, as in {EXAMPLE}."
        if not self.vote:
            return "has no vote. Give the name or the position of the class that it votes for, as in vote: 1."
        if self.where:
            return "is a condition, which names its own columns. Remove column." if self.column else None
        if not self.column:
            return "has no column. Name the one to search, as in column: text."
        if not all(word.strip() for word in self.words):
            return "has an empty word. Remove it."
        return _regex_fault(self.regex) if self.regex else None


def _regex_fault(pattern: str) -> str | None:
    import regex  # only a project with such a rule waits for it

    if "\b" in pattern:
        return "has a backspace in its regex: YAML reads \\b so between double quotes. Use single quotes."
    try:
        regex.compile(pattern)
    except regex.error as error:
        place = "" if error.pos is None else f" at position {error.pos}"
        return f"has a bad regex: {error.msg}{place} of {pattern!r}. Put a backslash before a character meant as it is."
    except (ValueError, KeyError, OverflowError, RecursionError) as error:
        return f"has a bad regex: {error}, in {pattern!r}."
    return None


def place_of_vote(vote: str, classes: Sequence[str]) -> int | None:
    """A class's position, from its name or from a position as a file of votes may spell it.

    >>> [place_of_vote(vote, ["ham", "spam"]) for vote in ("Spam", "0", "positive", "2", "-1")]
    [1, 0, 1, None, None]
    """
    place = place_of(vote, classes)
    if place is None:
        place = VoteValues().vocabulary(classes).meanings.get(class_key(vote), -1)
    return place if place >= 0 else None


def advice_on_classes(vote: str, classes: Sequence[str]) -> str:
    close = difflib.get_close_matches(vote, classes or UNNAMED, n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    if not classes:
        return f"{hint}The classes are 0 (negative) and 1 (positive). To name them or have more, set data.classes."
    return f"{hint}The classes are {listed(classes)}, at positions 0 to {len(classes) - 1}."


def class_of(rule: Rule, classes: Sequence[str]) -> int:
    """The position of the class that a rule votes for."""
    vote = str(rule.vote)
    place = place_of_vote(vote, classes)
    if place is None:
        raise InputError(
            f"the rule {rule.name!r} votes for {vote!r}, which is no class. {advice_on_classes(vote, classes)}"
        )
    return place


def check_names(names: Iterable[str]) -> None:
    """Sources' names are matched in any case, so two rules' must differ by more."""
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise InputError(f"two rules are named {name!r}. Give each a name of its own; case does not count.")
        seen.add(name.casefold())


def check_rules(rules: Sequence[Rule], classes: Sequence[str]) -> None:
    check_names(rule.name for rule in rules if rule.name)
    for rule in rules:
        if not rule.python:
            class_of(rule, classes)


def as_rule_list(value: Any) -> Any:
    """A heading with nothing under it is an empty list."""
    if isinstance(value, dict):
        raise ValueError(f"expected a list. Start each rule with a dash, as in - {EXAMPLE}")
    return [] if value is None else value


RuleList = Annotated[list[Rule], BeforeValidator(as_rule_list)]
