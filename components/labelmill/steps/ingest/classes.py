"""Refuses votes of one class, unless so few came that chance explains it."""

from labelmill.store.day import Ingested, Tally
from labelmill_serving import InputError

CHANCE = 1e-3


def check_votes(day: Ingested, earlier: list[Ingested], unvoted: str, file: str) -> None:
    if not day.voted_rows:
        raise InputError(f"{file} holds no votes: every source abstains on every row. Check the rules' job.")
    tally = all_votes(day, unvoted)
    before = sum((all_votes(other, unvoted) for other in earlier), Tally())
    if (tally.positive and tally.negative) or is_plausible(tally, before):
        return
    if not tally.positive:
        advice = "Add a rule that votes positive; data.unvoted can only supply negatives."
    elif day.voted_rows == day.rows:
        advice = "No row is left for data.unvoted to count as negative: add a rule that votes negative."
    else:
        advice = (
            "If a row with no votes is negative, set data.unvoted: negative. "
            "If -1 means negative, declare that in data.vote_values."
        )
    raise InputError(f"{file}: all {tally.total} votes are for one class ({_only(tally)}). {advice}")


def all_votes(day: Ingested, unvoted: str) -> Tally:
    implied = Tally(negative=day.rows - day.voted_rows if unvoted == "negative" else 0)
    return sum(day.sources.values(), implied)


def is_plausible(seen: Tally, usual: Tally) -> bool:
    if not (usual.positive and usual.negative):
        return False
    share = (usual.positive if seen.positive else usual.negative) / usual.total
    return share**seen.total >= CHANCE


def _only(tally: Tally) -> str:
    return "positive" if tally.positive else "negative"
