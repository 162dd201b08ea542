"""How votes and true labels are spelled."""

import unicodedata
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from labelmill.config.section import Section

YAML_WORDS = {True: ["true", "yes", "on"], False: ["false", "no", "off"]}  # YAML reads each of these as a boolean


def spelling(text: str) -> str:
    """The form in which a cell and a declared spelling are compared.

    >>> spelling(" None ")
    'none'
    """
    return unicodedata.normalize("NFC", text.strip().lower())


def _spell_each(values: Any) -> Any:
    spellings = []
    for value in values if isinstance(values, list | tuple) else [values]:
        if isinstance(value, bool):
            spellings += YAML_WORDS[value]
        elif isinstance(value, float) and value.is_integer():
            spellings.append(str(int(value)))
        else:
            spellings.append("null" if value is None else spelling(str(value)))
    return spellings


Spellings = Annotated[list[str], BeforeValidator(_spell_each)]


class VoteValues(Section):
    """Case does not matter, and an empty cell is always no vote."""

    positive: Spellings = ["1", "true", "yes"]
    negative: Spellings = ["0", "false", "no"]
    abstain: Spellings = ["-1"]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        positive = set(self.positive)
        negative = set(self.negative)
        abstain = {*self.abstain, ""}
        shared = (positive & negative) | (positive & abstain) | (negative & abstain)
        if shared:
            raise ValueError(f"{min(shared)!r} has two meanings. Set each of positive, negative and abstain.")
        return self


class GoldValues(VoteValues):
    positive: Spellings = Field(min_length=1)
    negative: Spellings = Field(min_length=1)
    abstain: Spellings = []
