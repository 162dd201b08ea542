"""The bag of tokens that text and rare categories share."""

from dataclasses import dataclass, field

BUDGET = 100_000  # tokens in all, whatever the number of columns


@dataclass
class Bag:
    size: int = 1  # token 0 is padding, and anything unknown
    tokens: list[str] = field(default_factory=list)
    weights: list[str] = field(default_factory=list)
