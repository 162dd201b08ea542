"""How a model shows itself: in a line, and as HTML. Jinja escapes everything that users named."""

from dataclasses import dataclass
from typing import Any

from labelmill.config.classes import listed

SHOWN_CLASSES = 5


@dataclass(frozen=True, kw_only=True)
class Summary:
    rows: int
    voted: int  # rows with a vote
    gold: int
    labelled: dict[str, int]  # how many rows have each class as their denoised label
    columns: dict[str, str]
    rules: list[dict[str, Any]]
    notes: list[str]
    calibrated: bool


def as_text(summary: Summary) -> str:
    parts = [
        counted(summary.rows, "row"),
        f"{counted(len(summary.rules), 'rule')} covering {summary.voted / summary.rows:.0%}",
        counted(summary.gold, "gold label"),
        *([counted(len(summary.notes), "note")] if summary.notes else []),
    ]
    return f"<labelmill.Model of {listed(list(summary.labelled), SHOWN_CLASSES)}: {', '.join(parts)}>"


def as_html(summary: Summary) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # the base install lacks it

    environment = Environment(
        loader=PackageLoader("labelmill.notebook"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"counted": counted, "listed": listed, "percent": "{:.1%}".format}
    return environment.get_template("model.html").render(vars(summary))


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "rule"), counted(1200, "row")
    ('1 rule', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
