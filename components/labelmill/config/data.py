"""The `data` section: a day's tables, and which of their sources count."""

import datetime as dt
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Discriminator, Field, Tag, ValidationInfo, field_validator, model_validator

from labelmill.config.classes import UNNAMED, ByClass, Classes, ClassName, class_key, listed, place_of
from labelmill.config.inputs import Encoding, FeatureTable, GoldTable, Table, VoteTable
from labelmill.config.section import Section
from labelmill.config.spellings import VoteValues
from labelmill_serving import InputError

ROW_NUMBER = "#row"  # as data.id, it numbers the rows of a table that has no id
# Pydantic names the branch of a union in an error's location. These are left out of messages.
PATH = "<path>"
TABLES = "<tables>"

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    listed = value if isinstance(value, list) else [value]
    if not listed:
        raise ValueError("the list is empty. Name at least one table.")
    return [{"path": entry} if isinstance(entry, str) else entry for entry in listed]


_BY_FORM = Discriminator(lambda value: TABLES if isinstance(value, list | dict | Table) else PATH)
_Path = Annotated[str, Field(min_length=1), Tag(PATH)]
PathOrTables = Annotated[_Path | Annotated[list[T], BeforeValidator(_as_list), Tag(TABLES)], _BY_FORM]
PathOrGold = Annotated[Annotated[str, Tag(PATH)] | Annotated[GoldTable, Tag(TABLES)], _BY_FORM]


class Data(Section):
    id: str
    features: PathOrTables[FeatureTable]
    votes: PathOrTables[VoteTable] | None = None
    classes: Classes = []
    renamed: dict[ClassName, ClassName] = {}  # a class's former name, and its name now
    sources: list[str] = []
    retired: list[str] = []
    since: dict[str, dt.date] = {}
    intermittent: list[str] = []
    gold: PathOrGold | None = None
    date: str | None = None
    encoding: Encoding | None = None
    window_days: int = Field(default=30, ge=1, le=3660)
    unvoted: Literal["ignore", "negative"] = "ignore"  # "negative" is the first class, which the config may name
    vote_values: VoteValues = VoteValues()

    @field_validator("renamed")
    @classmethod
    def _from_former_names_to_classes(cls, renamed: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if "classes" not in info.data:  # they were refused
            return renamed
        classes = info.data["classes"] or UNNAMED
        for old, new in renamed.items():
            if class_key(old) in map(class_key, classes):
                raise ValueError(f"{old!r} is still a class. Write each former name first, as in {{old: new}}.")
            if class_key(new) not in map(class_key, classes):
                raise ValueError(f"{new!r} is not in data.classes, which has {listed(classes)}.")
        return renamed

    @field_validator("unvoted", mode="before")
    @classmethod
    def _the_first_class(cls, name: Any, info: ValidationInfo) -> Any:
        classes = info.data.get("classes")
        if name == "ignore" or not classes:
            return name
        place = place_of(str(name), classes)
        if place is None:
            raise ValueError(
                f"got {name!r}. Write ignore, or the class of a row with no votes, and list that class first in "
                f"data.classes, which has {listed(classes)}."
            )
        if place:
            raise ValueError(f"a row with no votes can only take the first class. List {name!r} first in data.classes.")
        return "negative"

    @model_validator(mode="after")
    def _sections_fit_the_classes(self) -> Self:
        for where, section in self._sections_by_class():
            try:
                for key in section.declared():
                    section.place(key, self.classes)
                if isinstance(section, VoteValues):
                    section.vocabulary(self.classes, self.renamed)
            except InputError as error:
                raise ValueError(f"in {where}, {error}") from None
        values = self.gold_table and self.gold_table.values
        if values and not self.classes and not (values.positive and values.negative):
            raise ValueError("gold.values needs both positive and negative. Add the one that it lacks.")
        soft = [name for table in self.vote_tables for name, scoring in table.scores.items() if scoring == "soft"]
        if soft and self.class_count > 2:
            raise ValueError(
                f"the scores of {soft[0]!r} are soft, which suits two classes, and data.classes has "
                f"{self.class_count}. Give the score from which it votes for a class, as in "
                f"{{{self.classes[-1]}: 0.8}}."
            )
        return self

    def _sections_by_class(self) -> Iterator[tuple[str, ByClass]]:
        sections: list[tuple[str, object]] = [("vote_values", self.vote_values)]
        for table in self.vote_tables:
            sections += [("votes.values", table.values), ("votes.hits", table.hits)]
            sections += [(f"votes.scores.{name}", scoring) for name, scoring in table.scores.items()]
        sections.append(("gold.values", self.gold_table and self.gold_table.values))
        return ((where, section) for where, section in sections if isinstance(section, ByClass))

    @model_validator(mode="after")
    def _one_table_names_its_sources(self) -> Self:
        shared = [table for table in self.vote_tables if self.holds_features(table) and not table.is_long]
        if not self.sources and not all(table.columns for table in shared):
            raise ValueError("features and votes are one file. List its rule columns in data.sources.")
        origins = {table.origin for table in [*self.feature_tables, *self.vote_tables]}
        if self.id == ROW_NUMBER and len(origins) > 1:
            raise ValueError(f"the id {ROW_NUMBER!r} only suits one table of features and votes. Name an id column.")
        return self

    @property
    def class_count(self) -> int:
        """Votes and gold are stored as a class's place in `classes`. With no names, 0 is negative and 1 positive."""
        return len(self.classes) or 2

    def with_classes(self, classes: list[str]) -> "Data":
        """These settings, as they would be under an earlier list of classes."""
        keys = set(map(class_key, classes))
        renamed = {
            old: new for old, new in self.renamed.items() if class_key(new) in keys and class_key(old) not in keys
        }
        return self.model_copy(update={"classes": classes, "renamed": renamed})

    @property
    def feature_tables(self) -> list[FeatureTable]:
        """The first has the day's rows, and the others are joined to it."""
        return [FeatureTable(path=self.features)] if isinstance(self.features, str) else self.features

    @property
    def vote_tables(self) -> list[VoteTable]:
        return [VoteTable(path=self.votes)] if isinstance(self.votes, str) else self.votes or []

    @property
    def gold_table(self) -> GoldTable | None:
        if isinstance(self.gold, str):
            return GoldTable(path=self.gold) if self.gold else None
        return self.gold

    @property
    def has_rules_among_features(self) -> bool:
        return any(self.holds_features(table) and not table.is_long for table in self.vote_tables)

    @property
    def has_days(self) -> bool:
        """Whether one day's rows differ from another's."""
        first = self.feature_tables[0]
        return bool(first.is_dated or first.date or self.date)

    def holds_features(self, table: Table) -> bool:
        return any(table.origin == other.origin for other in self.feature_tables)

    def is_retired(self, source: str) -> bool:
        return _is_among(source, self.retired)

    def is_intermittent(self, source: str) -> bool:
        return _is_among(source, self.intermittent)

    def is_in_use(self, source: str) -> bool:
        return not self.is_retired(source) and (not self.sources or _is_among(source, self.sources))


def _is_among(name: str, names: list[str]) -> bool:
    """Files' headers are matched in any case, so the config's names are too."""
    return name.casefold() in map(str.casefold, names)
