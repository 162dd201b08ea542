"""`labelmill.encoder`, as release 0.1.0 exported it."""

from labelmill.steps.encode.fitting import fit_encoder
from labelmill.store.encoder import Encoder

__all__ = ["Encoder", "fit_encoder"]
