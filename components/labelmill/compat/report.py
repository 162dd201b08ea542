"""`labelmill.report`, as release 0.1.0 exported it."""

from labelmill.steps.report.step import report
from labelmill.store.reported import PAGE, REPORT, latest_report

__all__ = ["PAGE", "REPORT", "latest_report", "report"]
