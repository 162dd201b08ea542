"""The report's tables of rules and of days, as rows."""

import datetime as dt
import itertools

from labelmill.rules.figures import Agreement
from labelmill.steps.report.models import Table
from labelmill.store.day import Day
from labelmill.store.reported import Rule
from labelmill_serving.repository.history import History

ALL_PAIRS = 50  # with more rules than this, pairs that never meet are left out
TRENDS = ("coverage", "day_coverage", "overlaps", "conflicts", "weight", "estimated_accuracy", "gold_accuracy")


def rule_row(rule: Rule, classes: list[str]) -> dict[str, object]:
    polarity = "; ".join(classes[label] for label in rule.polarity) if classes else " ".join(map(str, rule.polarity))
    kinds = ", ".join(flag.kind for flag in rule.flags)
    left_out = {"window_coverage"} if len(classes) > 2 else {"window_coverage", "gold_instead"}
    return rule.model_dump(exclude=left_out) | _coverages(rule) | {"polarity": polarity, "flags": kinds}


def _coverages(rule: Rule) -> dict[str, float | None]:
    """In every table, as in `run --json`, `coverage` is the window's."""
    return {"coverage": rule.window_coverage, "day_coverage": rule.coverage}


def pair_rows(names: list[str], pairs: Agreement) -> Table:
    table: Table = []
    for pair in itertools.combinations(range(len(names)), 2):
        rows = int(pairs.both[pair])
        if rows or len(names) <= ALL_PAIRS:
            table.append(
                {
                    "first": names[pair[0]],
                    "second": names[pair[1]],
                    "rows": rows,
                    "agreement": pairs.same[pair] / rows if rows else None,
                    "correlation": round(float(pairs.correlation[pair]), 4),
                }
            )
    return table


def coverage_only(day: Day) -> list[Rule]:
    """A day that was validated but has no report."""
    rows = day.summary.rows
    return [Rule.model_construct(name=name, coverage=tally.total / rows) for name, tally in day.summary.sources.items()]


def trends(days: dict[dt.date, list[Rule]]) -> Table:
    return [
        {"date": date, "name": rule.name, **{measure: vars(rule).get(measure) for measure in TRENDS}} | _coverages(rule)
        for date in sorted(days)
        for rule in days[date]
    ]


def days(history: History, until: dt.date) -> Table:
    latest = {event.date: event for event in history.events if event.date and event.date <= until}
    return [
        {
            "date": date,
            "decision": event.action,
            "why": event.reason_code,
            "metric": event.metric,
            "student": event.auc.get("student"),
            "deployed": event.auc.get("deployed"),
            "deployed_version": event.deployed_version,
        }
        for date, event in sorted(latest.items())
    ]
