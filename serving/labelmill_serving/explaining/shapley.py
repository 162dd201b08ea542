"""Each column's Shapley value, estimated by sampling orders of the columns.

A walk starts from an ordinary row, and takes over the explained row's values one column at a time. A column's effect is
the mean change at its step. Every walk ends at the explained row, so the effects add up exactly.
"""

from collections.abc import Callable, Iterator

import numpy as np

Feeds = dict[str, np.ndarray]
LogOdds = Callable[[Feeds], np.ndarray]

SCORED_ROWS = 4096  # for one explanation, if that leaves enough ordinary rows
MIN_ORDINARY_ROWS = 8
BATCH_CELLS = 2_000_000


def column_effects(log_odds: LogOdds, row: Feeds, ordinary: Feeds, inputs: list[list[str]]) -> tuple[float, np.ndarray]:
    """The ordinary rows' mean log-odds, and each column's effect. `inputs` has the names that each column feeds.

    >>> linear = lambda rows: 2 * rows["a"] - rows["b"]
    >>> ordinary = {"a": np.array([0.0, 2.0]), "b": np.array([0.0, 0.0])}
    >>> column_effects(linear, {"a": np.array([4.0]), "b": np.array([1.0])}, ordinary, [["a"], ["b"]])
    (2.0, array([ 6., -1.]))
    """
    columns = len(inputs)
    steps = columns + 1
    starts = min(len(ordinary[inputs[0][0]]), max(MIN_ORDINARY_ROWS, SCORED_ROWS // (2 * steps)))
    # For each walk, the step after which each column has the row's value. Each order is also walked backwards, which
    # shares out the joint effect of any two columns exactly.
    forwards = np.random.default_rng(0).permuted(np.tile(np.arange(columns), (starts, 1)), axis=1)
    turns = np.concatenate([forwards, columns - 1 - forwards])
    pool = {name: np.concatenate([ordinary[name][:starts], values]) for name, values in row.items()}
    along = np.concatenate([log_odds(batch) for batch in _batches(pool, inputs, turns)]).reshape(len(turns), steps)
    effects = np.take_along_axis(np.diff(along, axis=1), turns, axis=1)
    return float(along[:, 0].mean()), effects.mean(axis=0)


def _batches(pool: Feeds, inputs: list[list[str]], turns: np.ndarray) -> Iterator[Feeds]:
    """Every step of every walk, in order. The last row of `pool` is the explained one."""
    walks, columns = turns.shape
    starts = walks // 2
    total = walks * (columns + 1)
    size = max(1, BATCH_CELLS // sum(values[:1].size for values in pool.values()))
    for first in range(0, total, size):
        walk, step = np.divmod(np.arange(first, min(first + size, total)), columns + 1)
        source = np.where(step > turns[walk].T, starts, walk % starts)
        yield {name: pool[name][source[column]] for column, names in enumerate(inputs) for name in names}
