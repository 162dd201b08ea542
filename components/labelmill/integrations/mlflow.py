"""Mirrors runs and deployments to MLflow. The repository stays the source of truth, so an outage only warns."""

import logging
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from filelock import FileLock

from labelmill.config import Config
from labelmill.errors import need_extras
from labelmill.integrations.mlflow_model import PACKAGING, save_model
from labelmill.store.fingerprints import digest
from labelmill.store.outcome import Outcome
from labelmill_serving.outputs import SCORE, class_score_names
from labelmill_serving.threshold import Threshold

log = logging.getLogger(__name__)
ALIAS = "champion"
THRESHOLD_TAGS = ("threshold", "threshold_of", "threshold_date")
MAX_PARAMETER = 500  # characters, on older servers
ENVIRONMENT_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


def track(config: Config, outcome: Outcome | None = None) -> str | None:
    """Log a day's outcome, if one is given, and point the alias at the deployed version. Returns any warning."""
    uri = config.mlflow.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
    if not uri:
        return None
    try:
        need_extras("mlflow")
        with FileLock(config.store_path / ".mlflow.lock"):
            mirror = _Mirror(config, uri)
            if outcome:
                mirror.log(outcome)
            history = config.repository.history()
            if history.deployed:
                mirror.set_champion(history.deployed, history.thresholds.get(history.deployed))
    except Exception as error:
        warning = f"MLflow was not updated; the next run moves its alias, and a rerun logs this day. {str(error)[:300]}"
        log.warning("%s", warning)
        return warning
    return None


class _Mirror:
    def __init__(self, config: Config, uri: str) -> None:
        for name, value in ENVIRONMENT_DEFAULTS.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        self._config = config
        self.client = MlflowClient(uri, uri)
        found = self.client.get_experiment_by_name(config.name)
        self._experiment = found.experiment_id if found else self.client.create_experiment(config.name)

    def log(self, outcome: Outcome) -> None:
        from mlflow.entities import Metric, Param

        config = self._config
        key = digest(outcome.date, outcome.status, outcome.reason)
        if self.client.search_runs([self._experiment], f"tags.labelmill_key = '{key}'"):
            return
        tags = outcome.model_dump(include={"date", "status", "reason_code", "reason", "version"}, exclude_none=True)
        run = self.client.create_run(self._experiment, tags=tags, run_name=outcome.date).info.run_id
        settings = {
            "seed": config.seed,
            **config.data.model_dump(include={"window_days", "unvoted"}),
            **config.train.model_dump(),
            **config.gate.model_dump(),
        }
        if outcome.classes:
            settings["classes"] = ", ".join(outcome.classes)[:MAX_PARAMETER]
        now_ms = int(1000 * time.time())
        aucs = outcome.auc or {}
        metrics = []
        for name, value in aucs.items():
            if value is not None:
                metrics.append(Metric(f"{outcome.metric}_{name}", value, timestamp=now_ms, step=0))
        params = [Param(name, str(value)) for name, value in settings.items()]
        self.client.log_batch(run, metrics, params)
        if outcome.report:
            self.client.log_artifacts(run, str(Path(outcome.report).parent), "report")
        if outcome.version:
            self._upload(outcome.version, run)
            self.register(outcome.version, run)
        self.client.set_tag(run, "labelmill_key", key)
        self.client.set_terminated(run, "FAILED" if outcome.status == "blocked" else "FINISHED")

    def register(self, version: str, run: str | None = None) -> str:
        """MLflow's number for one of our versions.

        One that an outage kept out is uploaded now, as is one that an earlier release packaged in another way.
        """
        name = self._config.name
        checksum = self._config.repository.metadata(version).sha256
        tags: dict[str, Any] = {"labelmill_version": version, "sha256": checksum, "labelmill_packaging": PACKAGING}
        tag_filters = [f"tags.{tag} = '{value}'" for tag, value in tags.items()]
        query = " and ".join([f"name = '{name}'", *tag_filters])
        if found := self.client.search_model_versions(query):
            return found[0].version
        if run is None:
            run = self.client.create_run(self._experiment, run_name=f"version {version}").info.run_id
            self._upload(version, run)
            self.client.set_terminated(run)
        if not self.client.search_registered_models(f"name = '{name}'"):
            self.client.create_registered_model(name)
        source = f"{self.client.get_run(run).info.artifact_uri}/model"
        return self.client.create_model_version(name, source, run, tags).version

    def _upload(self, version: str, run: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "model"
            save_model(self._config.repository, version, folder)
            self.client.log_artifacts(run, str(folder), "model")

    def set_champion(self, version: str, threshold: Threshold | None) -> None:
        """Give a version the alias, and tags that say which of its scores are flagged today."""
        name = self._config.name
        number = self.register(version)
        tags = _threshold_tags(threshold, self._config.repository.metadata(version).classes)
        for tag in self.client.get_model_version(name, number).tags:
            if tag in THRESHOLD_TAGS and tag not in tags:
                self.client.delete_model_version_tag(name, number, tag)
        for tag, value in tags.items():
            self.client.set_model_version_tag(name, number, tag, value)
        self.client.set_registered_model_alias(name, ALIAS, number)


def _threshold_tags(threshold: Threshold | None, classes: list[str]) -> dict[str, str]:
    if threshold is None or threshold.value is None:
        return {}
    if threshold.position is None or (len(classes) <= 2 and threshold.position == 1):
        of = SCORE
    else:
        of = class_score_names(classes)[threshold.position] if len(classes) > 2 else f"1 - {SCORE}"
    return dict(zip(THRESHOLD_TAGS, [repr(threshold.value), of, str(threshold.date)], strict=True))
