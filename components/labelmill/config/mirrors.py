"""The keys for copies of the model repository."""

from pydantic import field_validator

from labelmill.config.section import Section
from labelmill_serving.repository.published import check_url


class MLflow(Section):
    tracking_uri: str | None = None


class Publish(Section):
    url: str | None = None

    @field_validator("url")
    @classmethod
    def _a_url(cls, url: str | None) -> str | None:
        return url if url is None else check_url(url)
