"""The export step: the encoder and the student as one ONNX file."""
