"""From a sheet to suggested rules, each with its figures and its evidence."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]  # it comes with scikit-learn

from labelmill.config.classes import listed
from labelmill.config.rules import Rule
from labelmill.metrics.majority import plain_vote
from labelmill.rules.applying import apply_rules
from labelmill.rules.columns import Columns, RuleError
from labelmill.rules.sheet import Definition, Sheet
from labelmill.rules.suggesting.beliefs import Beliefs, form_beliefs, is_name_of
from labelmill.rules.suggesting.candidates import FINDERS, Condition, find_candidates
from labelmill.rules.suggesting.choosing import choose, leads
from labelmill.rules.suggesting.results import Lead, Suggestion, Suggestions
from labelmill.rules.suggesting.sample import Sample, gold_sample, search_sample
from labelmill.rules.suggesting.writing import read_line, rule_line
from labelmill.rules.views import select_rows

FEWEST_ROWS = 4
EXAMPLES = 3


def suggest(
    sheet: Sheet,
    count: int = 20,
    *,
    only: int | None = None,
    ignored: Collection[str] = (),
    declared: Collection[str] = (),
    taken: Collection[str] = (),
) -> Suggestions:
    """Up to `count` new rules, the most promising first.

    Args:
        sheet: The rows, with the present rules' votes and the gold.
        count: The most rules to suggest.
        only: The position of the one class to suggest rules for.
        ignored: The columns that no rule may read.
        declared: The columns whose kinds the config sets.
        taken: The names that no rule may have, besides the sheet's sources and columns.
    """
    usable = {name: kind for name, kind in sheet.kinds.items() if name not in ignored}
    kinds = {name: kind for name, kind in usable.items() if kind in FINDERS}
    sample = search_sample(sheet, list(kinds))
    columns = Columns(
        list(kinds), sample.table.column, ids=sample.ids, kinds=kinds, declared=declared, where=sheet.origin
    )
    candidates = find_candidates(columns, kinds, FEWEST_ROWS)
    result = Suggestions(
        date=sheet.date,
        rows=len(sheet.gold),
        uncovered=int((sheet.votes < 0).all(axis=1).sum()),
        gold_rows=int((sample.gold >= 0).sum()),
    )
    if others := [repr(name) for name in usable if name not in kinds]:
        result.notes.append(f"Only texts, numbers and categories are searched, and so not {listed(others)}.")
    if not candidates.conditions:
        result.notes.append(f"No word, threshold or category sets {FEWEST_ROWS} rows apart from {FEWEST_ROWS} others.")
        return result

    with threadpool_limits(1):  # the matrices are small, and threads would only wait for each other
        beliefs = form_beliefs(candidates, sample, sheet.classes or ["", ""])
    trial = _Trial(sheet, gold_sample(sheet, list(kinds)), declared, beliefs)
    _add_suggestions(result, trial, choose(candidates, sample, beliefs, only), count, taken)
    if beliefs.unseeded if only is None else only in beliefs.unseeded:
        result.leads = [Lead(column=lead.column, term=str(lead.term)) for lead in leads(candidates, sample, beliefs)]
    result.notes += _notes(result, beliefs, sheet)
    return result


@dataclass(frozen=True)
class _Trial:
    """Tries rules on a sheet."""

    sheet: Sheet
    labelled: Sample
    declared: Collection[str]
    beliefs: Beliefs

    @cached_property
    def majority(self) -> np.ndarray:
        return plain_vote(self.sheet.votes, "ignore", enough=0, classes=len(self.sheet.class_names))

    def fires(self, rule: Rule, table: pa.Table, ids: pa.Array) -> np.ndarray:
        if not len(ids):
            return np.zeros(0, bool)
        sheet = self.sheet
        votes = apply_rules(
            [rule],
            table,
            ids=ids,
            classes=sheet.classes,
            kinds=sheet.kinds,
            folder=Path(),
            where=sheet.origin,
            declared=self.declared,
        )
        return votes[str(rule.name)] >= 0

    def of(self, line: str, condition: Condition, vote: int) -> Suggestion:
        sheet = self.sheet
        rule = read_line(line)
        fires = self.fires(rule, sheet.table, sheet.ids)
        new = fires & (sheet.votes < 0).all(axis=1)
        gold = self.labelled.gold[self.fires(rule, self.labelled.table, self.labelled.ids)]
        definition = Definition(rule=rule, vote=vote, digest="", columns=[condition.column])
        suggestion = Suggestion(
            line=line,
            rule=rule,
            column=condition.column,
            vote=sheet.class_names[vote],
            coverage=fires.mean(),
            rows=fires.sum(),
            new_rows=new.sum(),
            voted_rows=(self.majority[fires] >= 0).sum(),
            agreeing=(self.majority[fires] == vote).sum(),
            gold_rows=len(gold),
            gold_right=(gold == vote).sum(),
            evidence="",
            examples=select_rows([(sheet, new), (sheet, fires & ~new)], EXAMPLES, definition).rows,
        )
        suggestion.evidence = " ".join(self._evidence(suggestion, condition, vote))
        return suggestion

    def _evidence(self, found: Suggestion, condition: Condition, vote: int) -> Iterable[str]:
        name = found.vote
        is_named = bool(self.sheet.classes and condition.term and is_name_of(condition.term, name))
        if found.gold_rows:
            yield f"Right on {found.gold_right:,} of {found.gold_rows:,} with gold."
        if is_named:
            yield "It is the class's name."
        if vote in self.beliefs.unseeded:
            if self.beliefs.unseeded == [vote] and not is_named:
                yield f"Its rows are unlike those of the other classes, and only {name} lacks rules."
            elif not is_named:
                yield f"Its rows resemble those that mention {name}."
            if opposed := found.voted_rows - found.agreeing:
                yield f"The rules give {opposed:,} of its rows another class."
            return
        if found.voted_rows:
            share = f"{found.agreeing:,} of the {found.voted_rows:,}"
            usual = (self.majority == vote).sum() / (self.majority >= 0).sum()
            yield f"The rules agree on {share} that they label; chance would give {usual:.0%}."
        if not found.agreeing and not found.gold_right and not is_named:
            yield f"Its rows only resemble those of {name}."


def _add_suggestions(
    result: Suggestions, trial: _Trial, chosen: Iterable[tuple[Condition, int]], count: int, taken: Collection[str]
) -> None:
    sheet = trial.sheet
    names = [*taken, *sheet.sources, *sheet.table.column_names]
    unreadable = set()
    for condition, vote in chosen:
        if condition.column in unreadable:
            continue
        try:
            suggestion = trial.of(rule_line(condition, vote, sheet.classes, names), condition, vote)
        except RuleError as error:
            unreadable.add(condition.column)
            result.notes.append(f"The column {condition.column!r} is left out, because {error}")
            continue
        if suggestion.rows:  # it may hold on earlier days' rows alone
            result.suggestions.append(suggestion)
            names.append(str(suggestion.rule.name))
        if len(result.suggestions) >= count:
            return


def _notes(result: Suggestions, beliefs: Beliefs, sheet: Sheet) -> Iterable[str]:
    lacking = [sheet.class_names[position] for position in beliefs.unseeded]
    if len(lacking) == len(sheet.class_names):
        yield "There are next to no votes or gold to learn from. Write a first rule, and ask again."
    elif lacking:
        yield f"Next to no row has a vote or gold for {listed(lacking)}. A rule of your own for each would help most."
    if not result.suggestions:
        return
    if beliefs.is_guesswork:
        yield "The columns predict the votes and the gold no better than chance, so these suggestions are guesses."
    if not result.gold_rows:
        yield "There is no tuning gold, and agreement with the rules is not truth: read the examples before you paste."
