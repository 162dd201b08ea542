"""The encode step: one ONNX graph from raw columns to a network's inputs, and the window run through it."""
