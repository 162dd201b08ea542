"""Renders the page, and writes each of its tables beside it. Jinja escapes everything that users named."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from labelmill.config.classes import UNNAMED, listed
from labelmill.config.methods import BASELINES, METHODS, TEACHER
from labelmill.steps.report.classes import Matrix
from labelmill.steps.report.contents import Contents
from labelmill.steps.report.tables import TRENDS
from labelmill.tables.writing import write_table

MAPPED_RULES = 30
SHOWN_CLASSES = 3
ROLES = {"student": "candidate", "deployed": "", TEACHER.name: "teacher"} | {b.name: "baseline" for b in BASELINES}
COMMAND = re.compile(r"`(labelmill [^`]+|deploy)`")


def write_report(contents: Contents, path: Path) -> None:
    tables = {name: pa.Table.from_pylist(rows) for name, rows in contents.tables.items() if rows}
    if len(contents.uncovered):
        tables["uncovered"] = contents.uncovered
    for name, table in tables.items():
        write_table([table], path.with_name(f"{name}.csv"))

    rules = sorted(contents.rules, key=lambda rule: (not rule.flags, -(rule.weight or 0), -rule.coverage))
    widest = sorted(rules, key=lambda rule: -rule.coverage)[:MAPPED_RULES]
    mapped = sorted(widest, key=lambda rule: (rule.polarity, rule.name))
    pairs = {}
    for row in contents.tables["agreement"]:
        pairs[row["first"], row["second"]] = row
        pairs[row["second"], row["first"]] = row
    view = {"rules": rules, "mapped": mapped, "pairs": pairs, "trends": _sparklines(contents), "files": list(tables)}
    confusion = contents.tables.get("confusion")
    of_classes = {
        "many": len(contents.classes) > 2,
        "matrix": Matrix.of(contents.classes, confusion) if confusion else None,
        "votes_for": {rule.name: _votes_for(rule.polarity, contents.classes) for rule in rules},
    }
    path.write_text(TEMPLATE.render(vars(contents) | view | of_classes), "utf-8")


def _votes_for(polarity: list[int], classes: list[str]) -> str:
    names = classes or UNNAMED
    if len(polarity) == len(names):
        return "both" if len(names) == 2 else f"all {len(names)}"
    return listed([names[label] for label in polarity], SHOWN_CLASSES) or "nothing"


def _sparklines(contents: Contents) -> dict[tuple[str, str], str]:
    """SVG points by rule and measure. Each line is scaled from 0 to its own highest value."""
    rows = contents.tables["rule_trends"]
    start = rows[0]["date"]
    series: dict[tuple[str, str], list[tuple[int, float]]] = {}
    for row in rows:
        for measure in TRENDS:
            if row[measure] is not None:
                point = ((row["date"] - start).days, row[measure])
                series.setdefault((row["name"], measure), []).append(point)
    span = max((rows[-1]["date"] - start).days, 1)
    lines = {}
    for key, points in series.items():
        if len(points) > 1:
            top = max(value for _, value in points) or 1
            lines[key] = " ".join(f"{1 + 58 * day / span:.0f},{15 - 14 * value / top:.0f}" for day, value in points)
    return lines


def _percent(value: float | None, digits: int = 1) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.{digits}%}"


def _figure(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.3f}"


def _prose(text: Any) -> Markup:
    """Escapes a message, and sets the commands that it names as code."""
    return Markup(COMMAND.sub(r"<code>\1</code>", str(escape(text))))


def _compile_page() -> Template:
    environment = Environment(
        loader=PackageLoader("labelmill.steps.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["method_colours"] = {name: method.colour for name, method in METHODS.items()}
    environment.globals["roles"] = ROLES
    environment.filters |= {"percent": _percent, "figure": _figure, "prose": _prose}
    templates = {name: environment.get_template(name) for name in environment.list_templates(["html", "css"])}
    return templates["page.html"]


TEMPLATE = _compile_page()  # with its parts, at import, so that `run` can do it ahead of time
