"""The network that every method uses, and its training loop. Only `tensorflow_backend` imports TensorFlow."""
