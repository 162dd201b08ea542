"""The `rules` section: rules that labelmill applies itself."""

from pydantic import Field

from labelmill.config.classes import ClassName
from labelmill.config.section import Section


class Rule(Section):
    """Has one of `regex`, `words`, `where` and `python`."""

    name: str | None = None
    column: str | None = None
    regex: str | None = None
    words: list[str] = []
    where: str | None = None
    python: str | None = None
    vote: ClassName | None = Field(default=None)  # a class's name or position
