"""`labelmill.init`, as release 0.1.0 exported it."""

from labelmill.cli.init.drafting import Draft, draft_config

__all__ = ["Draft", "draft_config"]
