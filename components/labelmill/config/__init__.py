"""labelmill.yaml: its keys, their defaults, and plain messages for mistakes in it."""

from labelmill.config.loading import load_config
from labelmill.config.schema import Config

__all__ = ["Config", "load_config"]
