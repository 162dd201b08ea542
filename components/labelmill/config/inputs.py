"""The tables that a day reads: where each one is, and what shape it has."""

import codecs
import datetime as dt
import fnmatch
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from labelmill.config.classes import ByClass, ClassName
from labelmill.config.dates import fill_date
from labelmill.config.section import Section
from labelmill.config.spellings import GoldValues, VoteValues
from labelmill_serving import InputError

DEFAULT_CONNECTION = "LABELMILL_DATABASE_URL"
DATE_PARAMETER = re.compile(r"(?<![:\w]):(next_)?date\b")


def known_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="ignore")
    except LookupError:
        raise InputError(f"there is no encoding {name!r}. Name one such as utf-8, cp1251, gbk or shift_jis.") from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(known_encoding)]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def matches(name: str, pattern: str) -> bool:
    """
    >>> matches("Fraud_12", "fraud_*")
    True
    """
    return name.casefold() == pattern.casefold() or fnmatch.fnmatchcase(name.casefold(), pattern.casefold())


class Table(Section):
    """Files, or a query. `id`, `date` and `encoding` stand in for the keys of `data` that have those names."""

    path: str | None = None
    sql: str | None = None
    connection: str = DEFAULT_CONNECTION  # the environment variable that holds the database's URL
    id: str | None = None
    date: str | None = None
    encoding: Encoding | None = None

    @field_validator("connection")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):  # it may be a URL with a password, so it is not quoted
            raise ValueError("expected the name of an environment variable. Put the database's URL in that variable.")
        return name

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.path) == bool(self.sql):
            raise ValueError("set either path or sql.")
        if self.sql and "{date" in self.sql:
            raise ValueError("the query holds {date}. Write :date, with no quotes: the day is a bound parameter.")
        return self

    @property
    def origin(self) -> str:
        """The path or the query. Tables with one origin are one table."""
        return self.path or self.sql or ""

    @property
    def is_dated(self) -> bool:
        """Whether the path or the query depends on the day."""
        if self.sql:
            return bool(DATE_PARAMETER.search(self.sql))
        return fill_date(self.origin, dt.date.min) != self.origin

    def name_on(self, date: dt.date) -> str:
        """What messages and the ledger call it."""
        if not self.sql:
            return fill_date(self.origin, date)
        query = " ".join(self.sql.split())
        shown = query if len(query) <= 60 else f"{query[:57]}..."
        return f'the query "{shown}"' + (f" for {date}" if self.is_dated else "")


class FeatureTable(Table):
    columns: Names = []  # the only ones to take


class Hits(ByClass):
    """The class that each rule of a hit log votes for, by name or by a pattern with `*` and `?`."""

    other_keys: ClassVar[tuple[str, ...]] = ("ignore",)

    positive: Names = []
    negative: Names = []
    ignore: Names = []
    classes: dict[ClassName, Names] = {}


class Thresholds(ByClass):
    """A score at or past one of these is a vote. Any other is none."""

    positive: float | None = Field(default=None, allow_inf_nan=False)
    negative: float | None = Field(default=None, allow_inf_nan=False)
    classes: dict[ClassName, FiniteFloat] = {}

    @model_validator(mode="after")
    def _has_one_or_two(self) -> Self:
        if not self.declared():
            raise ValueError("set positive, negative or both, or a threshold for a class of data.classes.")
        if len(self.declared()) > 2:
            raise ValueError("a score has two ends. Set a threshold for one class, or for two.")
        return self


def _soft_or_thresholds(value: Any) -> Any:
    if value != "soft" and not isinstance(value, dict | Thresholds):
        raise ValueError(f"got {value!r}. Write soft, or thresholds such as {{negative: 0.2, positive: 0.8}}.")
    return value if value == "soft" else Thresholds.model_validate(value)


Scoring = Annotated[Literal["soft"] | Thresholds, BeforeValidator(_soft_or_thresholds)]


class VoteTable(Table):
    columns: Names = []  # the only ones to take, in a table with a column for each source
    source: str | None = None  # the column that names who voted, in a table with a row for each vote
    label: str | None = None
    time: str | None = None  # the column that orders a source's answers
    values: VoteValues | None = None
    hits: Hits | None = None
    scores: dict[str, Scoring] = {}  # by a source's name, or a pattern
    optional: bool = False

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.hits and not self.source:
            raise ValueError("a hit log needs source, the column that names the rule.")
        if self.hits and (self.label or self.scores or self.values):
            raise ValueError("a hit log has no label, values or scores: hits gives each rule's class. Remove them.")
        if self.columns and self.is_long:
            raise ValueError("columns suits a column for each source. To choose among these, set data.sources.")
        return self

    @property
    def is_long(self) -> bool:
        """Whether the config says that each row is one vote."""
        return bool(self.source or self.label)

    def scoring(self, source: str) -> Scoring | None:
        """How a source's scores become votes, or None if it casts plain votes."""
        if source in self.scores:
            return self.scores[source]
        return next((scoring for pattern, scoring in self.scores.items() if matches(source, pattern)), None)


class GoldTable(Table):
    label: str | None = None
    values: GoldValues | None = None
