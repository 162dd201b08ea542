"""A config as it is being written, with what to tell the user about it."""

import datetime as dt
import json
from dataclasses import dataclass, field
from typing import Any

Keys = dict[str, Any]  # of one table, as the config spells them


@dataclass
class Draft:
    """A guessed config, and what to tell the user about it.

    Args:
        lines: The config's lines of YAML.
        guesses: A sentence for each guess.
        warnings: A sentence for each thing that the user should check.
        days: The days that have both features and votes, in order.
        ready: False if the user has still to write rules, or to complete the config.
        needs_rules: Whether no votes were found.
        classes: The classes' names, if there are more than two.

    Example:
        >>> draft = Draft(lines=["data:"])
        >>> draft.set("window_days", 30, "train on this many days")
        >>> print("\\n".join(draft.lines))
        data:
          window_days: 30  # train on this many days
    """

    lines: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    days: list[dt.date] = field(default_factory=list)
    ready: bool = True
    classes: list[str] = field(default_factory=list)
    needs_rules: bool = False

    def set(self, key: str, value: object, comment: str = "") -> None:
        """Add a setting to the section that `lines` ends in."""
        line = f"  {key}: {_yaml(value)}"
        if comment:
            line += f"  # {comment}"
        self.lines.append(line)

    def set_tables(self, key: str, tables: list[Keys], comment: str = "") -> None:
        """One table that needs no keys but its path is written as that path."""
        if len(tables) == 1 and list(tables[0]) == ["path"]:
            self.set(key, tables[0]["path"], comment)
            return
        self.lines.append(f"  {key}:" + (f"  # {comment}" if comment else ""))
        for keys in tables:
            for place, (name, value) in enumerate(keys.items()):
                indent = "    " if len(tables) == 1 else "    - " if place == 0 else "      "
                self.lines.append(f"{indent}{name}: {_yaml(value)}")


def listed(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
