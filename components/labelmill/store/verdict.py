"""What validation stores, and how later steps read it."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.errors import BlockedError
from labelmill.store.day import INGEST
from labelmill.store.fingerprints import digest
from labelmill.store.slots import Output, Slot
from labelmill_serving.columns import Kind


class Finding(BaseModel):
    """One thing that a check noticed."""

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
    """What validation made of a day, and the window that the day closes."""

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
    output = VALIDATE.require(config, date)
    ingested = INGEST.find(config, date)
    if ingested is None or ingested.fingerprint != output.result.window[date]:
        raise VALIDATE.out_of_date(date)
    if output.result.blocking:
        raise BlockedError(output.result.reason)
    return output
