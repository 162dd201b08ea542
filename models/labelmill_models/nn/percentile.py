"""Percentiles on tensors, by radix selection. On a CPU, XLA's sort would take half as long as the training."""

from keras import ops

from labelmill_models.nn.losses import Tensor

BYTES = 4
BINS = 258  # one for each value of a byte, one below them and one above


def group_percentiles(values: Tensor, groups: Tensor, count: int, percentile: float) -> Tensor:
    """For each of `count` groups, the least of its values that is at or above its percentile. None may be negative.

    Such floats are in the same order as their bits, so four histograms find the answer, a byte at a time.

    >>> values = ops.convert_to_tensor([4.0, 1.0, 9.0, 2.0, 0.5])
    >>> found = group_percentiles(values, ops.convert_to_tensor([0, 0, 1, 0, 1]), 2, percentile=50)
    >>> ops.convert_to_numpy(found).tolist()
    [2.0, 9.0]
    """
    bits = ops.reshape(ops.view(ops.abs(values), "int32"), (-1,))  # abs clears the sign of -0.0
    groups = ops.reshape(groups, (-1,))

    def with_next_byte(byte: Tensor, found: Tensor) -> Tensor:
        shift = ops.cast(8 * (BYTES - 1 - byte), "int32")
        bins = ops.clip(ops.right_shift(bits - ops.take(found, groups), shift) + 1, 0, BINS - 1)
        histograms = ops.segment_sum(ops.ones_like(bits), groups * BINS + bins, count * BINS)
        up_to = ops.cumsum(ops.reshape(histograms, (count, BINS)), axis=1)
        rank = ops.cast(up_to[:, -1:] - 1, "float32") * (percentile / 100) - 1e-3  # less a margin for rounding
        bins_before = ops.sum(ops.cast(ops.cast(up_to, "float32") < rank + 1, "int32"), axis=1)
        return found + ops.left_shift(bins_before - 1, shift)

    return ops.view(ops.fori_loop(0, BYTES, with_next_byte, ops.zeros((count,), "int32")), "float32")
