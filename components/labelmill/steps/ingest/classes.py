"""Refuses votes of one class, unless so few came that chance explains it."""

from labelmill.config.classes import UNNAMED
from labelmill.store.day import Ingested, Tally
from labelmill_serving import InputError

CHANCE = 1e-3


def check_votes(day: Ingested, earlier: list[Ingested], unvoted: str, file: str, has_rules: bool = False) -> None:
    """`file` names where the votes came from. With `has_rules`, the config's own rules are among the sources."""
    check = "See what each rule does with `labelmill rules`" if has_rules else "Check the rules' job"
    if not day.voted_rows and has_rules:
        raise InputError(f"{file} cast no votes: every source abstains on every row. {check}.")
    if not day.voted_rows:
        raise InputError(f"{file} holds no votes: every source abstains on every row. {check}.")
    tally = all_votes(day, unvoted)
    before = sum((all_votes(other, unvoted) for other in earlier), Tally())
    if len(tally.seen) > 1 or is_plausible(tally, before):
        return
    if len(day.classes) > 2:
        advice = f"{check}, or add a rule that votes for another of data.classes."
    elif not tally.positive:
        advice = "Add a rule that votes positive; data.unvoted can only supply negatives."
    elif day.voted_rows == day.rows:
        advice = "No row is left for data.unvoted to count as negative: add a rule that votes negative."
    elif has_rules:
        advice = "Add a rule that votes negative. Or if a row with no votes is negative, set data.unvoted: negative."
    else:
        advice = (
            "If a row with no votes is negative, set data.unvoted: negative. "
            "If -1 means negative, declare that in data.vote_values."
        )
    raise InputError(f"{file}: all {tally.total} votes are for one class ({only_class(tally, day.classes)}). {advice}")


def all_votes(day: Ingested, unvoted: str) -> Tally:
    implied = Tally(negative=day.rows - day.voted_rows if unvoted == "negative" else 0)
    return sum(day.sources.values(), implied)


def is_plausible(seen: Tally, usual: Tally) -> bool:
    """Whether chance explains that the `seen` labels are all of one class."""
    if len(usual.seen) < 2:
        return False
    only = seen.seen[0]
    share = usual.counts(only + 1)[only] / usual.total
    return bool(share**seen.total >= CHANCE)


def only_class(tally: Tally, classes: list[str]) -> str:
    return (classes or UNNAMED)[tally.seen[0]]
