"""Training across several GPUs, or across the workers that TF_CONFIG lists."""

import functools
import json
import os
from typing import Any, NamedTuple

from labelmill.errors import StepError
from labelmill_serving import InputError

TIMEOUT_SECONDS = 120  # for one exchange between workers, the first of which waits for the slowest to start


class ClusterError(StepError):
    """Another worker stopped answering."""


class Workers(NamedTuple):
    place: int  # this process's; the one at place 0 writes the store
    total: int


def workers() -> Workers:
    try:
        settings = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not settings:
            return Workers(place=0, total=1)
        cluster = settings["cluster"]
        task = settings["task"]
        members = [(kind, index) for kind in ("chief", "worker") for index in range(len(cluster.get(kind, [])))]
        return Workers(place=members.index((task["type"], task["index"])), total=len(members))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"TF_CONFIG does not name this process as a chief or a worker ({error!r}). Expected JSON such as "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}.'
        ) from None


@functools.cache
def strategy() -> Any:
    """The process's `tf.distribute` strategy, or None for one device. It must be made before any tensor is."""
    import tensorflow as tf

    if workers().total > 1:
        options = tf.distribute.experimental.CommunicationOptions(timeout_seconds=TIMEOUT_SECONDS)
        return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
    return tf.distribute.MirroredStrategy() if len(tf.config.list_physical_devices("GPU")) > 1 else None
