"""Registers the candidate, and records the gate's decision under the repository's lock."""

import datetime as dt
import logging

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.steps.gate.decision import Decision, decide
from labelmill.steps.gate.evaluation import decision_key, evaluate
from labelmill.store.evaluation import Evaluation
from labelmill.store.trained import EXPORT
from labelmill_serving.repository.history import Event

log = logging.getLogger(__name__)


def promote(config: Config, date: dt.date | str, dry_run: bool = False) -> Event:
    """Promote the day's candidate or keep the deployed model. With `dry_run`, it is always kept."""
    date = parse_date(date)
    repository = config.repository
    while True:
        evaluation = evaluate(config, date, quiet=True).result
        version = repository.add(EXPORT.require(config, date, evaluation.candidate).folder)
        if event := record_decision(config, date, evaluation, version, dry_run):
            return event
        log.info("promote: another version was deployed meanwhile; evaluating again")


def record_decision(
    config: Config, date: dt.date, evaluation: Evaluation, version: str, dry_run: bool = False
) -> Event | None:
    """A compare-and-swap: None if the deployed version is no longer the one in `evaluation`."""
    repository = config.repository
    key = decision_key(config, evaluation.candidate)
    with repository.edit() as history:
        if standing := history.standing_decision(date, key):
            return standing
        if history.deployed != evaluation.deployed_version:
            return None
        deployed = repository.metadata(history.deployed) if history.deployed else None
        decision = decide(evaluation, config.gate, history, version, repository.metadata(version), deployed)
        if decision.promote and dry_run:
            decision = Decision(False, "no_promote", f"{decision.reason} It was not promoted, as asked.")
            key = f"{key} against {history.deployed}"
            if standing := history.standing_decision(date, key):
                return standing
        if decision.promote:
            history.deployments.append(version)
        return history.add(
            Event(
                action="promoted" if decision.promote else "kept",
                reason_code=decision.code,
                reason=decision.reason,
                date=date,
                version=version,
                compared_with=evaluation.deployed_version,
                metric=evaluation.metric,
                auc=evaluation.auc,
                key=key,
            )
        )
