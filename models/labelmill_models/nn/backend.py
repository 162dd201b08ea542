"""The code that is particular to the backend that Keras runs on."""

import keras

if keras.backend.backend() == "tensorflow":
    from labelmill_models.nn.tensorflow_backend import (
        find_workers,
        has_gpu,
        make_trainer,
        normal,
        predictor,
        to_device,
        uniform,
    )
elif keras.backend.backend() == "jax":
    from labelmill_models.nn.jax_backend import (
        find_workers,
        has_gpu,
        make_trainer,
        normal,
        predictor,
        to_device,
        uniform,
    )
else:
    raise ImportError(
        f"labelmill_models runs on TensorFlow or JAX, and Keras is set to {keras.backend.backend()}. "
        "Set KERAS_BACKEND=tensorflow or KERAS_BACKEND=jax."
    )

__all__ = ["find_workers", "has_gpu", "make_trainer", "normal", "predictor", "to_device", "uniform"]
