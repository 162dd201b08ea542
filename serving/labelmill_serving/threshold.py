"""A version's cut-off, and where a score stands among those of recent rows."""

import datetime as dt
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

# `Threshold.percentiles` holds the score at each of these. They are finer at the top, where rows are flagged.
LEVELS = np.array([*range(99), 99, 99.2, 99.4, 99.6, 99.8, 99.9, 99.95, 99.99, 100])


class Target(BaseModel):
    """What the config's `decision` asks for."""

    model_config = ConfigDict(frozen=True)

    measure: Literal["flag_rate", "precision", "recall"]
    value: float
    of_class: str | None = None

    def __str__(self) -> str:
        """
        >>> str(Target(measure="flag_rate", value=0.02)), str(Target(measure="recall", value=0.9, of_class="bug"))
        ('a flag rate of 2%', "a recall of 90% for 'bug'")
        """
        of_class = f" for {self.of_class!r}" if self.of_class else ""
        return f"a {self.measure.replace('_', ' ')} of {100 * self.value:g}%{of_class}"


class GoldShare(BaseModel):
    """A precision or a recall, with its counts and its 90% interval."""

    value: float
    hits: int
    rows: int
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.hits} of {self.rows}, 90% interval {self.low:.1%} to {self.high:.1%})"


class ThresholdFigures(BaseModel):
    """A version's threshold, and what it did on the rows that it was set on.

    Attributes:
        version: The version whose scores it cuts.
        target: What it was set to meet.
        value: A row is flagged if its score is at least this. None if no threshold could be set.
        date: The last day of the recent rows.
        rows: How many recent rows there were.
        flag_rate: The share of them that it flags.
        precision: On gold that the version was not trained on, if it flags any.
        recall: Likewise, if there is any of the class.
        problem: Why the target is not met, if it is not.
    """

    version: str
    target: Target
    value: float | None
    date: dt.date
    rows: int
    flag_rate: float | None = None
    precision: GoldShare | None = None
    recall: GoldShare | None = None
    problem: str | None = None

    @property
    def summary(self) -> str:
        if self.value is None:
            return f"Version {self.version} has no threshold."
        score = f"{self.target.of_class!r} scores" if self.target.of_class else "scores"
        text = (
            f"Version {self.version} flags {score} from {self.value:.6g}, for {self.target}: "
            f"{self.flag_rate:.2%} of {self.rows} rows up to {self.date}."
        )
        shares = {"precision": self.precision, "recall": self.recall}
        on_gold = [f"{name} is {share}" for name, share in shares.items() if share]
        return f"{text} On gold, {' and '.join(on_gold)}." if on_gold else text


class Threshold(ThresholdFigures):
    """The figures, with what it takes to apply them."""

    position: int | None = None  # of the class whose score is cut, among the version's own; None for `score`
    percentiles: list[float]
    key: str  # a digest of the target, the rows and the gold, so that a rerun does no work

    @property
    def figures(self) -> ThresholdFigures:
        return ThresholdFigures.model_validate(self.model_dump())

    def percentile(self, ranked: np.ndarray) -> np.ndarray:
        """The percentage of recent rows that scored no higher."""
        return np.interp(ranked, self.percentiles, LEVELS, left=0).round(2).astype(np.float32)
