"""What validation stores, and how later steps read it."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.errors import BlockedError
from labelmill.ingest import INGEST, Day
from labelmill.store import Output, Slot, digest
from labelmill.window import Window
from labelmill_serving.columns import Kind


class Finding(BaseModel):
    blocks: bool
    code: str
    subject: str | None  # a column or a source
    message: str
    origin: Literal["labelmill", "tfdv"] = "labelmill"


def block(code: str, subject: str | None, message: str) -> Finding:
    return Finding(blocks=True, code=code, subject=subject, message=message)


def warn(code: str, subject: str | None, message: str) -> Finding:
    return Finding(blocks=False, code=code, subject=subject, message=message)


class Verdict(BaseModel):
    findings: list[Finding]
    accepted: bool  # an operator took the day as the new normal
    kinds: dict[str, Kind]
    tfdv: str | None  # the version that ran
    reference: dt.date | None  # the day that this one was compared with
    window: dict[dt.date, str]  # each day's ingest fingerprint, ending with this day
    older: dict[dt.date, str]  # days before the window that late gold may refer to

    @property
    def blocking(self) -> list[Finding]:
        return [] if self.accepted else [finding for finding in self.findings if finding.blocks]

    @property
    def data_key(self) -> str:
        """Stands for all that training takes from the verdict."""
        return digest(self.window, self.older, self.kinds)

    @property
    def reason(self) -> str:
        shown = [finding.message for finding in self.blocking[:4]]
        if len(self.blocking) > len(shown):
            shown.append(f"There are {len(self.blocking) - len(shown)} more faults.")
        date = max(self.window)
        return " ".join([*shown, f"Fix the files, or if this is intended run `labelmill accept --date {date}`."])


VALIDATE = Slot("validate", Verdict, "validate")


def passed_verdict(config: Config, date: dt.date) -> Output[Verdict]:
    """The verdict on the day as it is now ingested. Raises if there is none, or if it blocks."""
    output, ingested = VALIDATE.require(config, date), INGEST.find(config, date)
    if ingested is None or ingested.fingerprint != output.result.window[date]:
        VALIDATE.require(config, date, expected="")
    if output.result.blocking:
        raise BlockedError(output.result.reason)
    return output


def open_window(config: Config, verdict: Verdict) -> Window:
    """The window as it was when the day was validated, so that all of a run's steps see the same rows."""

    def load(days: dict[dt.date, str]) -> list[Day]:
        outputs = {date: INGEST.require(config, date, expected) for date, expected in days.items()}
        return [Day(date, output.folder, output.result) for date, output in outputs.items()]

    days = load(verdict.window)
    return Window(days, load(verdict.older) if any(day.summary.gold.total for day in days) else [])
