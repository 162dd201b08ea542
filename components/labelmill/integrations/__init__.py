"""Other systems: MLflow, a webhook, and TensorFlow's runtime."""
