"""Writes `data.classes`, where the votes and the gold have more than two between them."""

from collections import Counter

from labelmill.cli.init import classes
from labelmill.cli.init.draft import Draft, listed
from labelmill.cli.init.roles import Roles
from labelmill.cli.init.shapes import Votes
from labelmill.cli.init.survey import Found
from labelmill.config.classes import MAX_CLASSES, class_key, plain, spelling
from labelmill.config.spellings import Meanings, VoteValues
from labelmill.tables import by_name

RARE = 3  # a name that is written this seldom may be a slip


def has_many_classes(roles: Roles) -> bool:
    """Two tables that share no spelling may have the same two classes."""
    spellings = [votes.spellings for votes in roles.votes]
    if roles.gold:
        spellings.append(classes.count_spellings([roles.gold.table.sample[roles.gold.keys["label"]]]))
    names = [set(map(class_key, classes.class_names(each))) for each in spellings if not classes.are_usual(each)]
    return any(len(first | second) > 2 and first & second for first in names for second in names)


def set_classes(draft: Draft, roles: Roles) -> Meanings:
    """Returns what the spellings mean. The tables of `roles` may gain keys, so call this before they are written."""
    in_votes = sum((_written(votes.table, _vote_columns(votes, roles)) for votes in roles.votes), Counter())
    in_gold = _written(roles.gold.table, [roles.gold.keys["label"]]) if roles.gold else Counter()
    written = in_votes + in_gold
    names = _names(draft, written)
    if len(names) > MAX_CLASSES:
        draft.ready = False
        draft.warnings.append(f"There are {len(names)} classes, and the limit is {MAX_CLASSES}. Merge the rarer ones.")
    draft.classes = names
    draft.set("classes", names, "votes and gold hold these names, or their positions from 0")
    draft.guesses.append(f"There are {len(names)} classes: {listed(names)}.")

    no_votes = sorted({spelling(text) for text in written if not classes.is_class(spelling(text))} - {""})
    abstain = [text for text in no_votes if plain(text)]
    values = {"abstain": abstain} if set(map(plain, abstain)) - {"-1"} else {}
    if values:
        draft.set("vote_values", values)
    if words := [text for text in no_votes if plain(text) != "-1"]:
        draft.warnings.append(f"Read as no vote: {listed(words)}. If one is a class, move it to data.classes.")

    counts = _by_class(written)
    if rare := [name for name in names if 0 < counts[class_key(name)] < RARE]:
        draft.warnings.append(
            f"Written fewer than {RARE} times: {listed(rare)}. If one is a slip, take it out of data.classes and "
            "give the class that was meant in data.renamed."
        )
    for votes in roles.votes:
        _fit_to_classes(draft, votes, names)
    return VoteValues.model_validate(values).vocabulary(names).meanings


def _vote_columns(votes: Votes, roles: Roles) -> list[str]:
    keys = votes.keys
    if "source" in keys:
        return [keys["label"]] if "label" in keys and "scores" not in keys else []
    others = {keys.get("id"), roles.id_name, votes.table.date_column, *keys.get("scores", [])}
    return [name for name in keys.get("columns") or votes.table.sample.column_names if name not in others]


def _written(table: Found, columns: list[str]) -> Counter[str]:
    """A rare class may be absent from the sample, so whole days are read."""
    counts: Counter[str] = Counter()
    for batch in table.recent_batches() if columns else []:
        counts += classes.count_written(batch[name] for name in columns if name in batch.column_names)
    return counts


def _by_class(written: Counter[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, count in written.items():
        counts[class_key(text)] += count
    return counts


def _names(draft: Draft, written: Counter[str]) -> list[str]:
    """Each class as it is most often written."""
    names: dict[str, str] = {}
    for text, _ in written.most_common():
        if classes.is_class(spelling(text)):
            names.setdefault(class_key(text), text.strip())
    numbers = sorted(int(key) for key in names if key.isdecimal())
    words = sorted((name for key, name in names.items() if not key.isdecimal()), key=by_name)
    if len(words) > 2 and len(numbers) > 1 and numbers[-1] < len(words):
        draft.ready = False
        draft.warnings.append(
            "Some classes are given by name and some by position. Put data.classes in the order of the positions."
        )
        return words
    if not words and numbers[0] == 0 and numbers[-1] < min(2 * len(numbers), MAX_CLASSES):
        draft.warnings.append("The classes are positions. Write their names in data.classes, in the same order.")
        numbers = list(range(numbers[-1] + 1))
    return [*map(str, numbers), *words]


def _fit_to_classes(draft: Draft, votes: Votes, names: list[str]) -> None:
    """Hits and scores do not say which class they are for."""
    if "hits" in votes.keys:
        hits: dict[str, list[str]] = {}
        for rule in votes.rules:
            if own := [name for name in names if spelling(name) in spelling(rule)]:
                hits.setdefault(max(own, key=len), []).append(rule)
        votes.keys["hits"] = hits or {names[0]: []}
        unplaced = sorted(set(votes.rules).difference(*hits.values()))
        draft.ready &= not unplaced
        rest = f" List the others under theirs: {listed(unplaced)}." if unplaced else ""
        draft.warnings.append(f"In {votes.table.pattern}, a rule votes for the class that its name holds.{rest}")
    if "scores" in votes.keys:
        draft.ready = False
        draft.warnings.append(
            f"{votes.table.pattern} holds scores, and soft votes suit two classes. In place of each soft, "
            f"give the score from which it votes for a class, as in {{{names[-1]}: 0.8}}."
        )
