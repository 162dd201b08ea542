"""All the checks on a day's features: their kinds, their drift, and TFDV's."""

import datetime as dt
from pathlib import Path
from typing import NamedTuple

from labelmill.steps.validate.columns import check_columns
from labelmill.steps.validate.drift import MIN_DRIFT_ROWS, check_drift
from labelmill.steps.validate.scope import Scope
from labelmill.steps.validate.tfdv import check_with_tfdv
from labelmill.store.calendar import StoredDay
from labelmill.store.verdict import Finding, warn
from labelmill_serving import InputError
from labelmill_serving.columns import KINDS, Kind


class CheckedFeatures(NamedTuple):
    kinds: dict[str, Kind]
    declared: list[str]
    widths: dict[str, int]
    tfdv: str | None
    reference: dt.date | None
    findings: list[Finding]


def check_features(scope: Scope, usual: list[StoredDay], folder: Path) -> CheckedFeatures:
    config = scope.config
    day = scope.days[-1].day
    declared = config.columns.kinds()
    earlier = usual[-1].verdict if usual else None
    earlier_kinds = earlier.kinds if earlier else {}
    rules = _rule_columns(scope, [*day.summary.columns, *earlier_kinds])
    not_features = {*config.columns.ignore, *rules}
    kept = {name: declared.get(name, kind) for name, kind in earlier_kinds.items() if name not in not_features}
    large = [stored for stored in usual if stored.day.summary.rows >= MIN_DRIFT_ROWS]
    reference = (large or usual)[-1].day if usual else None

    kinds, widths, findings = check_columns(day, reference, earlier, declared, not_features)
    if not kinds:
        raise InputError(f"every feature column of {day.date} is empty. Write the features again.")
    for name in sorted(rules.intersection(day.summary.columns).difference(config.columns.ignore)):
        message = (
            f"Column {name!r} was a source, and is no longer in data.sources. It is not used. List it in "
            "data.retired, or under columns if it is to be a feature."
        )
        findings.append(warn("former_source", name, message))

    in_reference = set(reference.summary.columns if reference else [])
    shared = {name: kind for name, kind in kept.items() if name in in_reference}
    version, more = check_with_tfdv(config, (day, kinds), (reference, shared) if reference and shared else None, folder)
    if reference:
        unchanged = {name: kind for name, kind in shared.items() if kinds.get(name) == kind}
        drift = check_drift(day, reference, unchanged)
        # TFDV's limits on unknown and missing values make no allowance for chance, or for a long tail of categories.
        drifted = {finding.subject for finding in drift}
        more = drift + [finding for finding in more if finding.code != "anomaly" or finding.subject in drifted]
    # An empty column would also count as drifted or dropped, and TFDV takes one that the reference lacked for new.
    empty = {finding.subject for finding in findings if finding.code == "empty_column"}
    findings += [finding for finding in more if finding.subject not in empty and finding.code != "new_column"]
    as_written = [name for name, kind in kinds.items() if name in declared and KINDS[kind].has_categories]
    return CheckedFeatures(kinds, as_written, widths, version, reference.date if reference else None, findings)


def _rule_columns(scope: Scope, columns: list[str]) -> set[str]:
    """The columns that hold, or held, a rule's votes. Only declaring its kind makes such a column a feature."""
    data = scope.config.data
    rules = {name for name in columns if scope.config.is_retired_column(name)}
    if data.has_rules_among_features:
        # One of the config's rules may be named after a feature, unless its votes were once in that column.
        verdicts = [stored.verdict for stored in scope.days if stored.verdict]
        of_config = scope.rules.union(*(verdict.rules for verdict in verdicts))
        from_files = {name for stored in scope.days for name in (stored.day.stored or stored.day.summary).sources}
        rules.update(set(columns) & (set(scope.known_sources) - of_config | from_files))
    return rules - set(scope.config.columns.kinds())
