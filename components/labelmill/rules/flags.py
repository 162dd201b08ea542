"""Plain verdicts on rules. Each needs enough votes to rule out chance, and gold can overrule the votes."""

from typing import Literal

import numpy as np

from labelmill.store.day import Day
from labelmill.store.reported import Flag, Rule
from labelmill.store.trained import Learned
from labelmill.store.verdict import INVERTED, Finding

MIN_VOTES = 30
CERTAINTY = 4.0  # standard errors
SLIGHT = 0.25  # of a typical rule's evidence
SAME = 0.9  # of the rows that either rule votes on
UNSETTLED = "It may be finding what they miss: only labels can tell."
SILENT = 0.1  # times the usual coverage
SURGE = 3.0  # likewise


def flag_changes(rules: list[Rule], day: Day, earlier: list[Day]) -> None:
    """`rules` leaves out those that are declared to come and go."""
    rows = day.summary.rows
    for rule in rules:
        days = [other.summary for other in earlier if rule.name in other.summary.sources]
        if not days:
            continue
        usual = sum(other.sources[rule.name].total for other in days) / sum(other.rows for other in days)
        shares = np.array([other.sources[rule.name].total / other.rows for other in days])
        quiet = shares <= SILENT * usual
        comes_and_goes = (quiet[:-1] & ~quiet[1:]).any()
        change = f"It voted on {rule.coverage:.1%} of rows, against {usual:.1%} on recent days."
        if usual * rows >= MIN_VOTES / 2 and rule.coverage <= SILENT * usual and not comes_and_goes:
            rule.flags.append(Flag(kind="gone silent", why=change))
        elif rule.votes >= MIN_VOTES and rule.coverage > max(min(SURGE * usual, usual + 0.4), 1.5 * shares.max()):
            rule.flags.append(Flag(kind="suddenly firing", why=change))


def flag_inverted(rules: list[Rule], findings: list[Finding]) -> None:
    """What validation found of a source, in the table of rules too."""
    messages = {finding.subject: finding.message for finding in findings if finding.code == INVERTED}
    for rule in rules:
        if rule.name in messages:
            rule.flags.append(Flag(kind="inverted", why=messages[rule.name]))


def flag_duplicates(rules: list[Rule], both: np.ndarray, same: np.ndarray) -> None:
    """Of two rules that cast the same votes, the later by name is flagged."""
    votes = np.diagonal(both)
    leaders = np.ones(len(rules), bool)
    alike = same / np.maximum(votes[:, None] + votes - both, 1)
    for place, rule in enumerate(rules):
        # Two sound rules that both vote on every row agree often, so they must be all but identical.
        needed = 0.995 if len(rule.polarity) > 1 else SAME
        twins = np.flatnonzero(leaders[:place] & (alike[place, :place] >= needed))
        if len(twins) and votes[place] >= (MIN_VOTES if len(rule.polarity) > 1 else 5):
            why = (
                f"It matches {rules[twins[0]].name!r} on {alike[place, twins[0]]:.0%} of the rows that either votes on."
            )
            rule.flags.append(Flag(kind="duplicate", why=why))
            leaders[place] = False


def flag_quality(rules: list[Rule], learned: dict[str, Learned], classes: int = 2) -> None:
    proven = [source.support for source in learned.values() if source.support > CERTAINTY * source.support_error]
    typical = float(np.median(proven)) if proven else None
    for rule in rules:
        source = learned.get(rule.name)
        verdict = _gold_verdict(rule)
        on_gold = (
            f"On gold it is right {rule.gold_accuracy or 0:.0%} of the time; chance is {rule.gold_chance or 0:.0%}."
        )
        if rule.gold_instead:
            on_gold += f" Most of its rows are {rule.gold_instead!r}."
        if verdict == "backwards":
            rule.flags.append(Flag(kind="backwards", why=on_gold))
        elif verdict == "useless":
            rule.flags.append(Flag(kind="useless", why=on_gold))
        elif verdict is None and source and typical and source.votes >= MIN_VOTES:
            if source.support < -max(CERTAINTY * source.support_error, 2 * SLIGHT * typical):
                other = "the other class" if classes == 2 else "another class"
                why = f"Where it votes, the other rules and the features point to {other}."
                rule.flags.append(Flag(kind="backwards", why=f"{why} {UNSETTLED}", needs_labels=True))
            elif source.support + 2 * source.support_error < SLIGHT * typical and source.strength < 0.1:
                why = "Neither the other rules nor the features bear it out, so it gets almost no weight."
                rule.flags.append(Flag(kind="useless", why=f"{why} {UNSETTLED}", needs_labels=True))


def _gold_verdict(rule: Rule) -> Literal["sound", "backwards", "useless"] | None:
    """None if the gold does not settle it."""
    if rule.gold_accuracy is None or rule.gold_votes < MIN_VOTES:
        return None
    if rule.gold_chance is None:  # a low accuracy may still be far above a rare class's share
        return "sound" if (rule.gold_low or 0) > 0.5 else None
    chance = min(max(rule.gold_chance, 0.01), 0.99)
    lift = rule.gold_accuracy - chance
    error = (chance * (1 - chance) / rule.gold_votes) ** 0.5
    if lift > 2 * error and lift > 0.1 * min(chance, 1 - chance):
        return "sound"
    if rule.gold_instead or (lift < -3 * error and lift < -0.3 * min(chance, 1 - chance)):
        return "backwards"
    is_at_chance = lift > -2 * error and lift + 2 * error < 0.2 * min(chance, 1 - chance)
    return "useless" if is_at_chance else None
