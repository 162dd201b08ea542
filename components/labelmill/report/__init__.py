"""The report step: one self-contained page for each day, and its tables as CSV."""

from labelmill.report.step import PAGE, REPORT, latest_report, report

__all__ = ["PAGE", "REPORT", "latest_report", "report"]
