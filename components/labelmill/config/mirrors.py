"""The keys for copies of the model repository."""

from labelmill.config.section import Section


class MLflow(Section):
    tracking_uri: str | None = None


class Publish(Section):
    url: str | None = None
