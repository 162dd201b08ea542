"""The workers of a `tf.distribute` strategy, which is used only to carry their sums."""

import numpy as np
import tensorflow as tf

from labelmill_models.nn.workers import Workers


def count_workers(strategy: tf.distribute.Strategy) -> int:
    return int(strategy.num_replicas_in_sync // len(strategy.extended.worker_devices))


class StrategyWorkers(Workers):
    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._strategy = strategy
        self._own_replicas = len(strategy.extended.worker_devices)
        replicas = strategy.experimental_distribute_values_from_function(lambda own: own.replica_id_in_sync_group)
        self.place = int(strategy.experimental_local_results(replicas)[0]) // self._own_replicas
        self.count = count_workers(strategy)

    def sum(self, values: np.ndarray) -> np.ndarray:
        message = tf.constant(values.astype(np.float32))
        on_each_replica = self._strategy.experimental_distribute_values_from_function(lambda _: message)
        return self._strategy.reduce("SUM", on_each_replica, axis=None).numpy() / self._own_replicas
