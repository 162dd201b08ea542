"""What validation stores, and how later steps read it."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.errors import BlockedError
from labelmill.store.classes import ClassMap
from labelmill.store.day import INGEST
from labelmill.store.exclusions import excluded_days
from labelmill.store.fingerprints import digest
from labelmill.store.rule_votes import RuleVersions
from labelmill.store.slots import Output, Slot
from labelmill_serving.columns import Kind

GOLD_FILE = "gold.parquet"  # the labels in use, each with its row
INVERTED = "votes_inverted"
COLLAPSED = "votes_collapsed"
UNUSED_BECAUSE = {
    "unmatched": "match no row",
    "blocked": "on blocked days",
    "excluded": "on excluded days",
    "former_class": "of a class that is no longer declared",
    "superseded": "labelled again since",
    "reserve": "old, and in reserve",
}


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


class GoldUse(BaseModel):
    """What a run makes of the ledger. Each label in it is counted once, in one of the last four fields."""

    arrived: int  # in the files that this day's run read
    total: int
    tuning: int
    gate: int
    rules: int  # they only measure the rule that they were picked for
    unused: dict[str, int]  # by cause

    @property
    def summary(self) -> str:
        uses = [f"{self.tuning} train", f"{self.gate} are kept for the gate"]
        if self.rules:
            uses.append(f"{self.rules} check a rule")
        causes = ", ".join(f"{count} {UNUSED_BECAUSE[cause]}" for cause, count in self.unused.items())
        unused = f"{sum(self.unused.values())} are not used ({causes})" if causes else "none is unused"
        return f"{self.arrived} labels arrived. Of {self.total} in all, {', '.join(uses)}, and {unused}."


class Verdict(BaseModel):
    """What validation made of a day, and the window that the day closes."""

    findings: list[Finding]
    accepted: bool  # an operator took the day as the new normal
    classes: ClassMap = ClassMap()  # the window's votes and the gold in use are at these classes' positions
    kinds: dict[str, Kind]
    declared: list[str] = []  # the categories that the config names, which are taken as they are written
    widths: dict[str, int] = {}  # how many numbers each vector has
    tfdv: str | None  # the version that ran
    reference: dt.date | None  # the day that this one was compared with
    window: dict[dt.date, str]  # each day's ingest fingerprint, ending with this day
    older: dict[dt.date, str] = {}  # release 0.1.0's days before the window, which late gold may refer to
    left_out: dict[dt.date, str] = {}  # stored days of the window's span that are not in it, and why
    muted: dict[dt.date, list[str]] = {}  # the sources whose stored votes do not count, by day
    since: dict[str, dt.date] = {}  # from when a source's votes count: declared, or by an accepted inversion
    rules: RuleVersions = {}  # the config's rules that count, as they were applied to every day in use
    known_sources: list[str] = []  # every source that the project has had so far
    retention_days: int | None = None  # how far back the settings of this run need the store to reach
    gold: GoldUse | None = None  # release 0.1.0 had no ledger
    gold_key: str | None = None  # a digest of the labels in use and of their days
    notes: list[str] = []  # on gold and on days that are left out

    @property
    def date(self) -> dt.date:
        return max(self.window)

    @property
    def inverted(self) -> list[str | None]:
        """The sources that were found to be inverted. None stands for all the votes together."""
        return [finding.subject for finding in self.findings if finding.code == INVERTED]

    @property
    def warnings(self) -> list[str]:
        return self.notes + [finding.message for finding in self.findings if not finding.blocks]

    @property
    def blocking(self) -> list[Finding]:
        return [] if self.accepted else [finding for finding in self.findings if finding.blocks]

    @property
    def data_key(self) -> str:
        """Stands for all that training takes from the verdict."""
        further = [self.gold_key, self.muted] if self.gold_key or self.muted else []
        columns = [self.declared, self.widths] if self.declared or self.widths else []
        classes = [self.classes] if self.classes != ClassMap() else []
        rules = [self.rules] if self.rules else []
        return digest(self.window, self.older, self.kinds, *further, *columns, *classes, *rules)

    @property
    def reason(self) -> str:
        shown = [finding.message for finding in self.blocking[:4]]
        if len(self.blocking) > len(shown):
            shown.append(f"There are {len(self.blocking) - len(shown)} more faults.")
        return " ".join([*shown, self.remedy])

    @property
    def remedy(self) -> str:
        """Either this day is wrong, or the days that it was compared with are."""
        remedy = f"Fix the files, or if this is intended run `labelmill accept --date {self.date}`."
        if self.inverted:
            remedy += " The inverted sources' earlier votes then stop counting."
        if self.reference and any(finding.code in (INVERTED, COLLAPSED) for finding in self.blocking):
            remedy += (
                f" If this day is right and {self.reference} was wrong, "
                f"run `labelmill exclude --date {self.reference}`, and likewise for any other wrong day."
            )
        return remedy


VALIDATE = Slot("validate", Verdict, "validate")


def passed_verdict(config: Config, date: dt.date) -> Output[Verdict]:
    """The verdict on the day as it is now ingested. Raises if there is none, or if it blocks."""
    output = VALIDATE.require(config, date)
    ingested = INGEST.find(config, date)
    if ingested is None or ingested.fingerprint != output.result.window[date]:
        raise VALIDATE.out_of_date(date)
    if excluded_days(config) & set(output.result.window) or output.result.classes.names != config.data.classes:
        raise VALIDATE.out_of_date(date)
    if output.result.blocking:
        raise BlockedError(output.result.reason)
    return output
