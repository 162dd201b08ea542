"""The train and distill steps. TensorFlow is imported only when one of them has work to do."""
