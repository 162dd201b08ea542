"""The HTTP server: Open Inference Protocol v2, and `POST /predict`."""

from labelmill_serving.server.process import serve

__all__ = ["serve"]
