"""Finds and reads UCI's Bank Marketing and Adult tables, unpacked or in the archives that UCI serves."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from rebuilding.project import RebuildError


@dataclass(frozen=True, kw_only=True)
class Table:
    file: str
    archives: str  # a pattern for the names of the zip archives that may hold it
    published: str
    columns: list[str]  # the last is the label
    labels: tuple[str, str]  # the negative, and the positive
    options: dict[str, Any]  # for pandas.read_csv


# fmt: off
BANK_COLUMNS = [
    "age", "job", "marital", "education", "default", "housing", "loan", "contact", "month", "day_of_week",
    "duration", "campaign", "pdays", "previous", "poutcome", "emp.var.rate", "cons.price.idx", "cons.conf.idx",
    "euribor3m", "nr.employed", "y",
]
ADULT_COLUMNS = [
    "age", "workclass", "weight", "education", "school_years", "marital", "occupation", "relationship", "race",
    "sex", "capital_gain", "capital_loss", "hours", "country", "income",
]
# fmt: on
BANK = Table(
    file="bank-additional-full.csv",
    archives="bank*.zip",
    published="https://archive.ics.uci.edu/static/public/222/bank+marketing.zip",
    columns=BANK_COLUMNS,
    labels=("no", "yes"),
    options={"sep": ";"},
)
ADULT = Table(
    file="adult.data",
    archives="adult*.zip",
    published="https://archive.ics.uci.edu/static/public/2/adult.zip",
    columns=ADULT_COLUMNS,
    labels=("<=50K", ">50K"),
    options={"names": ADULT_COLUMNS, "skipinitialspace": True},
)


def read(table: Table, downloads: Path) -> pd.DataFrame:
    """The table's rows, with their label as 0 or 1 in a column named `label`."""
    path, content = _find(table, downloads)
    advice = f"Get it again: {table.published}"
    try:
        rows = pd.read_csv(io.BytesIO(content), **table.options)
    except ValueError as error:
        raise RebuildError(f"{path} cannot be read as {table.file} ({str(error).strip()}). {advice}") from None
    if list(rows) != table.columns or rows.isna().any(axis=None) or set(rows.iloc[:, -1]) != set(table.labels):
        expected = f"{len(table.columns)} filled columns, ending in {table.labels[0]} or {table.labels[1]}"
        raise RebuildError(f"{path} is not UCI's {table.file}, which has {expected}. {advice}")
    label = rows.pop(table.columns[-1])
    return rows.assign(label=(label == table.labels[1]).astype(int))


def _find(table: Table, downloads: Path) -> tuple[Path, bytes]:
    if unpacked := sorted(downloads.rglob(table.file)):
        return unpacked[0], unpacked[0].read_bytes()
    for archive in sorted(downloads.rglob(table.archives)):
        try:
            content = _unzip(archive.read_bytes(), table)
        except zipfile.BadZipFile as error:
            raise RebuildError(f"{archive} cannot be opened ({error}). Get it again: {table.published}") from None
        if content is not None:
            return archive, content
    raise RebuildError(f"{table.file} is not under {downloads}. Save this archive there: {table.published}")


def _unzip(archive: bytes, table: Table) -> bytes | None:
    """The table's file, if it is there. Bank Marketing's archive has it in an archive of its own."""
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        for member in opened.namelist():
            path = PurePosixPath(member)
            if path.name == table.file:
                return opened.read(member)
            if path.match(table.archives) and (content := _unzip(opened.read(member), table)) is not None:
                return content
    return None
