"""The day's data: how its flagged columns moved, and the rows that no rule covers."""

import numpy as np
import pyarrow as pa

from labelmill.steps.report.models import Table, groups
from labelmill.store.day import Day
from labelmill.store.rows import Rows
from labelmill.store.verdict import Verdict
from labelmill_serving.columns import KINDS, as_shown

SAMPLE = 20_000
PLOTTED_COLUMNS = 12
UNCOVERED_ROWS = 1000


def shifts(verdict: Verdict, day: Day, reference: Day | None) -> Table:
    """For each column with a finding, the share of rows in each of its groups before and now."""
    if reference is None:
        return []
    about_columns = {"drift", "anomaly", "wrong_type", "empty_column"}
    named = dict.fromkeys(f.subject for f in verdict.findings if f.code in about_columns and f.subject in verdict.kinds)
    before = Rows.of([reference]).sample(SAMPLE)
    after = Rows.of([day]).sample(SAMPLE)
    table: Table = []
    for name in map(str, list(named)[:PLOTTED_COLUMNS]):
        kind = verdict.kinds[name]
        old, new = KINDS[kind].for_drift(before.features({name: kind})[name], after.features({name: kind})[name])
        both = pa.chunked_array(old.chunks + new.chunks)
        for value, mask in groups(both, bins=8, measure=KINDS[kind].drift_measure).items():
            table.append(
                {"column": name, "value": value, "before": mask[: len(old)].mean(), "after": mask[len(old) :].mean()}
            )
    return table


def uncovered(verdict: Verdict, day: Day) -> pa.Table:
    """A sample of the rows with no vote, as they were read. A day's rows are in hash order, so it is a fair one."""
    rows = np.flatnonzero(~day.voted(list(day.summary.sources)))[:UNCOVERED_ROWS]
    features = day.features(day.summary.columns, rows)
    shown = [as_shown(features[name], verdict.kinds.get(name)) for name in features.column_names]
    return pa.table([day.ids(rows), *shown], names=["id", *features.column_names])
