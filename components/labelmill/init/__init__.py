"""`labelmill init`: a config guessed from the user's files."""

from labelmill.init.drafting import Draft, draft_config

__all__ = ["Draft", "draft_config"]
