"""Drift: whether a column's values are spread as they were on the reference day."""

from statistics import NormalDist

from labelmill.metrics.shift import shift
from labelmill.store.day import Day
from labelmill.store.rows import Rows
from labelmill.store.verdict import Finding, warn
from labelmill_serving.columns import KINDS, Kind

SAMPLE = 20_000
MIN_DRIFT_ROWS = 200
LIMIT = 0.1  # the share of rows that have changed bins
FALSE_ALARMS = 0.01  # the chance that a day like its reference gets any warning


def check_drift(day: Day, reference: Day, kinds: dict[str, Kind]) -> list[Finding]:
    rows = min(day.summary.rows, reference.summary.rows)
    if rows < MIN_DRIFT_ROWS:
        message = f"Too few rows to measure drift: {rows}, and it takes {MIN_DRIFT_ROWS} on both days."
        return [warn("too_few_rows", None, message)]
    before = Rows.of([reference]).sample(SAMPLE).features(kinds)
    after = Rows.of([day]).sample(SAMPLE).features(kinds)
    certainty = NormalDist().inv_cdf(1 - FALSE_ALARMS / max(len(kinds), 1))
    findings = []
    for name, kind in kinds.items():
        moved = shift(*KINDS[kind].for_drift(before[name], after[name]))
        if moved.distance >= LIMIT and moved.deviations > certainty:
            message = (
                f"Column {name!r} has drifted since {reference.date}: {moved.distance:.0%} of its rows have moved "
                f"to other values; the limit is {LIMIT:.0%}."
            )
            findings.append(warn("drift", name, message))
    return findings
