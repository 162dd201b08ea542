"""A day's outcome, as `run --json` prints it."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.store.evaluation import EVALUATE
from labelmill.store.trained import DISTILL, Source
from labelmill.store.verdict import VALIDATE, GoldUse, Verdict
from labelmill_serving import InputError
from labelmill_serving.repository import MODEL_FILE
from labelmill_serving.repository.history import Event, Metric
from labelmill_serving.threshold import ThresholdFigures


class Outcome(BaseModel):
    """What became of a day. A field that does not apply is None.

    Attributes:
        date: The day, as YYYY-MM-DD.
        status: Whether the candidate was promoted or the deployed model kept, or the day was blocked or failed.
        reason_code: The cause in a word. docs/pipeline.md lists them.
        reason: The cause in a sentence.
        deployed_version: The version that is deployed now.
        metric: What `auc` was measured against: gold, or the plain vote as a proxy.
        auc: By model: the student, the deployed model, and each method that was trained.
        sources: Each source's coverage over the window, and its weight.
        model: The path of the candidate's ONNX file.
        report: The path of the day's report.
        version: The candidate's version.
        device: What the student was trained on.
        gold: How many labels arrived, and what all of them are used for.
        classes: The candidate's classes, if they have names.
        unjudged_classes: Of more than two classes, those with too few labels to count in `auc`.
        threshold: With `decision`, that of the version that is deployed now, or else of the candidate.
        warnings: What did not stop the day, and is worth a look.

    Example:
        >>> Outcome(date="2026-01-31", status="kept", reason_code="worse", reason="The candidate is worse.").status
        'kept'
    """

    date: str | None
    status: Literal["promoted", "kept", "blocked", "error"]
    reason_code: str
    reason: str
    deployed_version: str | None = None
    metric: Metric | None = None
    auc: dict[str, float | None] | None = None
    sources: dict[str, Source] | None = None
    model: str | None = None
    report: str | None = None
    version: str | None = None
    device: str | None = None
    gold: GoldUse | None = None
    warnings: list[str] = []
    classes: list[str] | None = None
    unjudged_classes: list[str] | None = None
    threshold: ThresholdFigures | None = None


def outcome_of(config: Config, date: dt.date) -> Outcome:
    """What became of a day, from the store alone."""
    verdict = VALIDATE.require(config, date).result
    if verdict.blocking:
        return blocked(config, date, verdict)
    events = [event for event in config.repository.history().events if event.date == date and event.version]
    if not events:
        raise InputError(f"the gate has not decided on {date}. Run `labelmill run --date {date}` first.")
    return decided(config, date, events[-1])


def decided(config: Config, date: dt.date, event: Event) -> Outcome:
    """The outcome of a day that reached the gate."""
    evaluation = EVALUATE.require(config, date).result
    student = DISTILL.require(config, date).result
    verdict = VALIDATE.require(config, date).result
    warnings = [f"The {name} baseline failed: {why}" for name, why in evaluation.failures.items()]
    if evaluation.gold_trained_on:
        warnings.append(
            f"{evaluation.gold_trained_on} of the gate's labels are for rows that version "
            f"{evaluation.deployed_version} trained on. They count once it is replaced."
        )
    if evaluation.gone_columns and event.action != "promoted":
        names = ", ".join(map(repr, evaluation.gone_columns))
        warnings.append(
            f"Version {evaluation.deployed_version} needs {names}, which the day's features no longer have."
        )
    if event.action == "promoted" and event.metric == "proxy_auc":
        warnings.append("No gold checked this model: proxy_auc only measures agreement with the plain vote.")
    history = config.repository.history()
    threshold = history.thresholds.get(str(history.deployed or event.version))
    if threshold and threshold.problem:
        warnings.insert(0, threshold.problem)
    return Outcome(
        date=str(date),
        status="promoted" if event.action == "promoted" else "kept",
        reason_code=event.reason_code,
        reason=event.reason,
        deployed_version=history.deployed,
        metric=evaluation.metric,
        auc=evaluation.auc,
        sources=student.sources,
        model=str(config.repository.path / str(event.version) / MODEL_FILE),
        version=event.version,
        device=student.device,
        gold=verdict.gold,
        warnings=warnings + _day_warnings(config, date, verdict),
        classes=evaluation.classes or None,
        unjudged_classes=evaluation.unjudged if evaluation.has_many_classes else None,
        threshold=threshold.figures if threshold else None,
    )


def blocked(config: Config, date: dt.date, verdict: Verdict) -> Outcome:
    return Outcome(
        date=str(date),
        status="blocked",
        reason_code=verdict.blocking[0].code,
        reason=verdict.reason,
        deployed_version=config.repository.history().deployed,
        gold=verdict.gold,
        warnings=_day_warnings(config, date, verdict),
    )


def stale_warning(config: Config, date: dt.date) -> str | None:
    """Says so if, on `date`, the deployed model is older than the gate allows."""
    version = config.repository.history().deployed
    if version is None:
        return None
    age = (date - config.repository.metadata(version).date).days
    if age <= config.gate.max_age_days:
        return None
    return f"The deployed model, version {version}, is {age} days old; gate.max_age_days is {config.gate.max_age_days}."


def _day_warnings(config: Config, date: dt.date, verdict: Verdict) -> list[str]:
    warnings = verdict.warnings
    if stale := stale_warning(config, date):
        warnings.insert(0, stale)
    return warnings
