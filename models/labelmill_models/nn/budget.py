"""How long to train, and how fast."""

import math
from dataclasses import dataclass

BATCH = 256
LARGE_BATCH = 1024
LARGE_ROWS = 200_000


@dataclass(frozen=True, kw_only=True)
class Budget:
    """A round is one or more whole passes over the rows. Bookkeeping happens between rounds."""

    rounds: int
    passes: int  # in each round
    batch: int
    rate: float
    decay: bool = True  # whether the rate falls to 0 along a cosine

    @classmethod
    def of_steps(
        cls, rows: int, steps: int, *, rate: float, rounds: int = 15, min_passes: int = 5, workers: int = 1
    ) -> "Budget":
        """About `steps` steps for each worker, or `min_passes` passes if that is more, in at most `rounds` rounds.

        >>> Budget.of_steps(rows=1000, steps=120, rate=0.01)
        Budget(rounds=15, passes=2, batch=256, rate=0.01, decay=True)
        """
        batch = min(rows, BATCH if rows < LARGE_ROWS else LARGE_BATCH)
        passes = max(min_passes, passes_for(steps, math.ceil(rows / workers), batch))
        rounds = min(rounds, passes)
        return cls(rounds=rounds, passes=round(passes / rounds), batch=batch, rate=rate)


def passes_for(steps: int, rows: int, batch: int) -> int:
    """The whole number of passes that comes nearest to `steps` steps, and at least one."""
    steps_in_a_pass = math.ceil(rows / batch)
    return max(1, round(steps / steps_in_a_pass))
