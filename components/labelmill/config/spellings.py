"""How votes and true labels are spelled."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import BeforeValidator, model_validator

from labelmill.config.classes import UNNAMED, ByClass, ClassName, class_key, place_of, plain
from labelmill.config.classes import spelling as spelling
from labelmill_serving import InputError

YAML_WORDS = {True: ["true", "yes", "on"], False: ["false", "no", "off"]}  # YAML reads each of these as a boolean
TRUTH_WORDS = {"false": 0, "no": 0, "true": 1, "yes": 1}

Meanings = dict[str, int]  # a spelling's class, by its position, or -1 for no vote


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


class Vocabulary(NamedTuple):
    """What each cell of a table means."""

    meanings: Meanings
    by_name: frozenset[str] = frozenset()  # the keys of the spellings whose class does not depend on the classes' order


class VoteValues(ByClass):
    """Case does not matter, and an empty cell is always no vote."""

    other_keys: ClassVar[tuple[str, ...]] = ("abstain",)

    positive: Spellings = ["1", "true", "yes"]
    negative: Spellings = ["0", "false", "no"]
    abstain: Spellings = ["-1"]
    classes: dict[ClassName, Spellings] = {}

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.classes or not self.declared():  # the defaults then depend on data.classes
            return self
        self._two_sides()
        return self

    def vocabulary(self, classes: Sequence[str] = (), renamed: Mapping[str, str] | None = None) -> Vocabulary:
        """Names and declared spellings, and the positions too unless one of those is a position of another class.

        >>> VoteValues().vocabulary(["a", "b", "c"]).meanings
        {'a': 0, 'b': 1, 'c': 2, '-1': -1, '0': 0, '1': 1, '2': 2, '': -1}
        >>> VoteValues().vocabulary(["1", "2", "3"]).meanings
        {'1': 0, '2': 1, '3': 2, '-1': -1, '': -1}
        """
        places = {key: self.place(key, classes) for key in self.declared()}
        if not classes:
            return Vocabulary(_with_plain_forms(self._two_sides()))
        names = {spelling(name): place for place, name in enumerate(classes)}
        for old, new in (renamed or {}).items():
            if (place := place_of(new, classes)) is not None and class_key(old) not in UNNAMED:
                names.setdefault(spelling(old), place)

        meanings = dict(names)
        by_name = set(names)
        for key, texts in self.declared().items():
            _declare(meanings, texts, places[key])
            if spelling(key) in names:
                by_name.update(texts)
        if "abstain" in self.model_fields_set:
            _declare(meanings, self.abstain, -1)
        for group in self._defaults(len(classes)):
            taken = {class_key(text): label for text, label in meanings.items()}
            if all(taken.get(text, label) == label for text, label in group.items()):
                meanings |= group
        return Vocabulary(_with_plain_forms(meanings), frozenset(map(class_key, by_name)))

    def _defaults(self, count: int) -> list[Meanings]:
        """Groups of spellings. Each is read whole, or not at all."""
        abstain = dict.fromkeys(self.abstain, -1)
        positions = {str(place): place for place in range(count)}
        return [abstain, abstain | positions, TRUTH_WORDS if count == 2 else {}]

    def _two_sides(self) -> Meanings:
        meanings: Meanings = {}
        for label, texts in {-1: self.abstain, 0: self.negative, 1: self.positive}.items():
            for text in texts:
                if meanings.setdefault(text, label) != label or (not text and label >= 0):
                    raise InputError(f"{text!r} has two meanings. Set each of positive, negative and abstain.")
        return meanings


class GoldValues(VoteValues):
    positive: Spellings = []
    negative: Spellings = []
    abstain: Spellings = []

    def _defaults(self, count: int) -> list[Meanings]:
        """Gold that declares a class's spellings takes no others, but for the names."""
        return [] if self.declared() else super()._defaults(count)


def _declare(meanings: Meanings, texts: list[str], label: int) -> None:
    taken = {"": -1} | {class_key(text): known for text, known in meanings.items()}
    for text in texts:
        if taken.get(class_key(text), label) != label:
            raise InputError(
                f"{text!r} has two meanings. Give it one: a name in data.classes is always that class, "
                "and of two names the second is positive."
            )
        meanings[text] = label


def _with_plain_forms(declared: Meanings) -> Meanings:
    return {plain(text): label for text, label in declared.items()} | {"": -1} | declared
