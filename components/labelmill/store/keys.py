"""The hash of an id, which orders a day's rows and decides which are set aside for the gate."""

import hashlib

import numpy as np
import pyarrow as pa

CHUNK = 65_536
ASIDE_SHARE = 0.1
GOLD_ASIDE_SHARE = 0.7


def keys_of(ids: pa.Array) -> np.ndarray:
    """Each id's key: the first 8 bytes of the SHA-256 of its UTF-8, as a big-endian unsigned integer.

    >>> hex(keys_of(pa.array(["abc"]))[0])
    '0xba7816bf8f01cfea'
    """
    digests = []
    for start in range(0, len(ids), CHUNK):
        encoded = ids[start : start + CHUNK].cast(pa.large_binary()).to_pylist()
        digests.append(b"".join([hashlib.sha256(value).digest()[:8] for value in encoded]))
    return np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)


def set_aside(key: np.ndarray, has_gold: np.ndarray | bool = False) -> np.ndarray:
    """Which ids are kept for the gate. Gold widens the share, so an id never leaves it by gaining gold."""
    return key / 2.0**64 < np.where(has_gold, GOLD_ASIDE_SHARE, ASIDE_SHARE)


def is_among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """As `np.isin`, which takes several times the memory of both arrays.

    >>> is_among(np.array([9, 7, 8]), np.array([8, 9])).tolist()
    [True, False, True]
    """
    ordered = np.sort(others)
    return np.concatenate([positions(part, ordered) >= 0 for part in np.array_split(keys, 1 + len(keys) // CHUNK)])


def count_repeats(keys: np.ndarray) -> int:
    """
    >>> count_repeats(np.array([7, 8, 7, 7]))
    2
    """
    ordered = np.sort(keys)
    return int((ordered[1:] == ordered[:-1]).sum())


def positions(wanted: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """Where each wanted key is among the sorted keys, or -1."""
    if not len(sorted_keys):
        return np.full(len(wanted), -1)
    order = np.argsort(wanted)  # sorted lookups stay in the cache
    found = np.empty(len(wanted), int)
    found[order] = np.minimum(np.searchsorted(sorted_keys, wanted[order]), len(sorted_keys) - 1)
    return np.where(sorted_keys[found] == wanted, found, -1)
