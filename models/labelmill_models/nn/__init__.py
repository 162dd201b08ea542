"""The network that every method uses, and its training loop. Only the two backends import TensorFlow or JAX."""
