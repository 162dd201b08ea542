"""Many steps inside one call that XLA compiles."""

import itertools

import keras
import tensorflow as tf

from labelmill_models.nn.adam import Adam, State
from labelmill_models.nn.losses import Loss, Tensor
from labelmill_models.nn.tensorflow_backend.replicas import Replicas
from labelmill_models.nn.trainer import Batch, Gradients, Trained


class TensorFlowTrainer:
    """A `Trainer`. `trained` says of each trainable variable whether it gets a gradient."""

    def __init__(
        self, model: keras.Model, loss: Loss, adam: Adam, trained: list[bool], strategy: tf.distribute.Strategy | None
    ) -> None:
        self._model = model
        self._loss = loss
        self._adam = adam
        self._trained = trained
        if strategy:
            self._run = Replicas(strategy, self._gradients, adam).run
        else:
            self._run = tf.function(self._run_on_one_device, jit_compile=True, autograph=False)

    def run(self, state: State, chunk: Batch, steps: int) -> Trained:
        tensors = tf.nest.map_structure(tf.convert_to_tensor, (state, chunk, steps))
        return self._run(*tensors)

    def _run_on_one_device(self, state: State, chunk: Batch, steps: Tensor) -> Trained:
        def unfinished(index: Tensor, so_far: Trained) -> Tensor:
            return index < steps

        def step(index: Tensor, so_far: Trained) -> tuple[Tensor, Trained]:
            batch = tf.nest.map_structure(lambda values: values[index], chunk)
            gradients = self._gradients(so_far.state, batch)
            return index + 1, Trained(
                state=self._adam.update(so_far.state, gradients.of_weights, gradients.non_trainable),
                logits=so_far.logits.write(index, gradients.logits),
                total_loss=so_far.total_loss + gradients.loss,
            )

        batches = tf.nest.flatten(chunk)[0].shape[0]
        start = Trained(state=state, logits=tf.TensorArray(tf.float32, batches), total_loss=0.0)
        _, end = tf.while_loop(unfinished, step, (0, start))
        return end._replace(logits=end.logits.stack())

    def _gradients(self, state: State, batch: Batch) -> Gradients:
        with tf.GradientTape() as tape:
            tape.watch(list(itertools.compress(state.weights, self._trained)))
            logits, non_trainable = self._model.stateless_call(
                state.weights, state.non_trainable, batch.inputs, training=True
            )
            loss = self._loss(logits, batch.targets)
        gradients = tape.gradient(loss, state.weights, unconnected_gradients="zero")
        dense_gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        return Gradients(dense_gradients, non_trainable, logits, loss)
