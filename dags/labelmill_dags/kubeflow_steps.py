"""What runs inside a Kubeflow component."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

import typer

from labelmill import Outcome, load_config
from labelmill.cli.common import BLOCKED, handled, log_to_stderr
from labelmill.cli.display import show_outcome
from labelmill.config.dates import parse_date
from labelmill.pipeline.graph import STEPS
from labelmill_dags import wiring


def run(step: str, config: str, date: str, metrics: Any = None, report: Any = None) -> None:
    """Run a step. If it ends the day, fill in the artifacts."""
    log_to_stderr()
    for file in Path(wiring.SECRET_PATH).glob("[!.]*"):  # Kubeflow cannot pass a whole secret as variables
        os.environ.setdefault(file.name, file.read_text().strip())
    try:
        with handled():
            result = STEPS[step].run(load_config(config), parse_date(date))
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
    if report is not None:
        Path(report.path).write_text("<p>The day passed validation. Its report is on the promote step.</p>")
    if not isinstance(result, Outcome):
        return
    show_outcome(result)
    if result.report:
        shutil.copyfile(result.report, report.path)
    metrics.log_metric("promoted", int(result.status == "promoted"))
    for name, value in (result.auc or {}).items():
        if value is not None:
            metrics.log_metric(f"{result.metric}_{name}", value)
    if result.status == "blocked":
        sys.exit(BLOCKED)
