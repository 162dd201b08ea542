"""The classes' names, and the sections of the config that have a key for each class."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, model_validator

from labelmill.config.section import Section
from labelmill_serving import InputError
from labelmill_serving.columns import NUMBER, category

MAX_CLASSES = 100
UNNAMED = ["negative", "positive"]  # what the two classes are called in a project that has no data.classes


def spelling(text: str) -> str:
    """The form in which a cell and a declared spelling are compared.

    >>> spelling(" Not  Sure ")
    'not sure'
    """
    return unicodedata.normalize("NFC", " ".join(text.lower().replace("\N{MINUS SIGN}", "-").split()))


def plain(text: str) -> str:
    """One spelling for a number, such as 1 for +1 and 1,0, and "" for any missing value."""
    number = text.replace(",", ".")
    return category(float(number) if re.fullmatch(NUMBER, number) else text).lower()


def class_key(name: str) -> str:
    """Names with one key are one class.

    >>> [class_key(name) for name in ("Bug ", "2.0", "None")]
    ['bug', '2', 'none']
    """
    return plain(spelling(name)) or spelling(name)


def place_of(name: str, classes: Sequence[str]) -> int | None:
    """A class's position. Of two classes, the first is also called negative and the second positive.

    >>> place_of("Spam", ["ham", "spam"]), place_of("positive", ["ham", "spam"]), place_of("positive", ["a", "b", "c"])
    (1, 1, None)
    """
    key = class_key(name)
    keys = [class_key(other) for other in classes]
    if key in keys:
        return keys.index(key)
    return UNNAMED.index(key) if key in UNNAMED and len(classes) <= 2 else None


def listed(classes: Sequence[str], most: int = 12) -> str:
    return ", ".join(classes[:most]) + (f" and {len(classes) - most} more" if len(classes) > most else "")


def _as_name(value: Any) -> Any:
    if isinstance(value, bool) or value is None:
        raise ValueError(
            f"YAML read a class's name as {value}, as it does with yes, no, on, off, true, false and null. "
            'Put it in quotes, as in "no".'
        )
    if not isinstance(value, str | list | dict):  # a number or a date
        return str(value)
    return value.strip() if isinstance(value, str) else value


def _distinct(names: list[str]) -> list[str]:
    if len(names) == 1 or len(names) > MAX_CLASSES:
        raise ValueError(f"expected 2 to {MAX_CLASSES} classes, got {len(names)}.")
    if "" in names:
        raise ValueError("a name is empty. An empty cell is always no vote, so give that class a name.")
    first: dict[str, str] = {}
    for name in names:
        if (key := class_key(name)) in first:
            raise ValueError(
                f"{first[key]!r} and {name!r} are one class: case, spacing and the spelling of a number do not count. "
                "List it once."
            )
        first[key] = name
    return names


ClassName = Annotated[str, BeforeValidator(_as_name)]
Classes = Annotated[list[ClassName], AfterValidator(_distinct)]


class ByClass(Section):
    """Has `positive` and `negative`, and takes a class's name as a key too. Those keys are gathered in `classes`."""

    other_keys: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _gather_classes(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or isinstance(fields.get("classes"), dict):
            return fields
        own = {key: value for key, value in fields.items() if key in (*UNNAMED, *cls.other_keys)}
        named = {key: value for key, value in fields.items() if key not in own}
        return own | {"classes": named} if named else own

    def declared(self) -> dict[str, Any]:
        """What the config sets for each class, by the key that it uses."""
        fields = dict(self)
        sides = {key: fields[key] for key in UNNAMED if key in self.model_fields_set and fields[key] not in (None, [])}
        return sides | fields["classes"]

    def place(self, key: str, classes: Sequence[str]) -> int:
        """The position of the class that one of the keys stands for."""
        place = place_of(key, classes)
        if place is not None:
            return place
        if classes:
            known = [*classes, *self.other_keys]
            advice = f"The keys here are the names in data.classes: {listed(classes)}."
        else:
            known = [*reversed(UNNAMED), *self.other_keys]
            advice = f"The keys here are {', '.join(known)}. If it is a class, list all the classes in data.classes."
        close = difflib.get_close_matches(key, known, n=1)
        raise InputError(f"unknown key {key!r}. " + (f"Did you mean {close[0]!r}? " if close else "") + advice)
