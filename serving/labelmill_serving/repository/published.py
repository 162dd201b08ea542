"""A repository's copy in object storage: one index, and the files that it names.

Object storage has no locks and no renames. So a file's key holds its checksum and its content never changes, and the
index is written last, in one request. A reader of the index finds every file that it names.
"""

import contextlib
import datetime as dt
import json
import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from labelmill_serving.errors import DamagedError, InputError
from labelmill_serving.repository.files import Document
from labelmill_serving.repository.history import History

INDEX_FILE = "published.json"
FILE_KEY = re.compile(r"files/[0-9a-f]{64}/[^/]+")
S3 = ("s3", "s3a")
# A failure is reported within a minute. Servers try again at their next poll, and the pipeline at its next run.
S3_LIMITS = {"connect_timeout": 5, "read_timeout": 15, "retries": {"total_max_attempts": 1}}
S3_ATTEMPTS = 2

# A server makes paths of both.
Version = Annotated[str, StringConstraints(pattern=r"^[0-9]+$")]
FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]


class PublishedFile(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: FileName
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int

    @property
    def key(self) -> str:
        return f"files/{self.sha256}/{self.name}"


class Index(Document):
    """All that is published at one moment."""

    published_at: dt.datetime = Field(default_factory=lambda: dt.datetime.now(dt.UTC))
    versions: dict[Version, list[PublishedFile]]
    history: History


def check_url(url: str) -> str:
    """
    >>> check_url("s3://models/churn/")
    's3://models/churn'
    """
    import fsspec

    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query:  # not quoted, since either may be a secret
        raise InputError("the URL holds a login or a query. Give credentials in the environment, as AWS_ variables.")
    if "://" not in url or not (parts.netloc or parts.path.strip("/")):
        raise InputError(f"got {url!r}. Give a URL such as s3://bucket/churn.")
    if parts.scheme not in fsspec.available_protocols():
        raise InputError(f"{url} has the unknown protocol {parts.scheme!r}. Give a URL such as s3://bucket/churn.")
    return url.rstrip("/")


class Storage:
    """The objects under one URL. A failure to reach them is raised as the filesystem's own error."""

    def __init__(self, url: str) -> None:
        import fsspec

        self.url = check_url(url)
        protocol = urlsplit(url).scheme
        self._is_s3 = protocol in S3
        options: dict[str, Any] = {"config_kwargs": S3_LIMITS} if self._is_s3 else {}
        try:
            self._system, self._root = fsspec.url_to_fs(
                self.url, skip_instance_cache=True, use_listings_cache=False, **options
            )
        except ImportError as error:
            advice = "From a checkout, install it with: pip install '.[s3]'"
            raise InputError(
                f"{self.url} needs labelmill[s3]. {advice}" if self._is_s3 else f"{self.url}: {error}"
            ) from None
        if self._is_s3:
            self._system.retries = S3_ATTEMPTS

    def index_tag(self) -> str | None:
        """A text that changes whenever the index does. None if nothing is published."""
        path = self._path(INDEX_FILE)
        try:
            return self._system.info(path)["ETag"] if self._is_s3 else self._system.ukey(path)
        except FileNotFoundError:
            return None

    def read_index(self) -> Index:
        where = f"{self.url}/{INDEX_FILE}"
        content = self.read(INDEX_FILE)
        try:
            fields = json.loads(content)
            if fields["format"] <= Index.NEWEST and fields["history"]["format"] <= History.NEWEST:
                return Index.model_validate(fields)
        except (json.JSONDecodeError, UnicodeDecodeError, ValidationError, KeyError, TypeError) as error:
            raise DamagedError(f"{where} is damaged. Run `labelmill publish` to write it again.") from error
        raise InputError(f"{where} was written by a newer labelmill. Upgrade labelmill.")

    def write_index(self, index: Index, replacing: str | None) -> None:
        """S3 refuses the write unless the index still has the tag `replacing`, or for None is still absent."""
        condition = {"IfMatch": replacing} if replacing else {"IfNoneMatch": "*"}
        try:
            self.write(INDEX_FILE, index.encode(), **(condition if self._is_s3 else {}))
        except OSError as error:
            if "PreconditionFailed" in str(error.__cause__):
                raise OSError("another publisher wrote there meanwhile. Publish again.") from error
            raise

    def sizes(self) -> dict[str, int]:
        """The size of each published file, by key. Other objects are not ours, and are left out."""
        found = self._system.find(self._path("files"), detail=True)
        sizes = {path.removeprefix(self._path("")): details["size"] for path, details in found.items()}
        return {key: size for key, size in sizes.items() if FILE_KEY.fullmatch(key)}

    def read(self, key: str) -> bytes:
        return self._system.cat_file(self._path(key))

    def write(self, key: str, content: bytes, **options: str) -> None:
        path = self._path(key)
        if not self._is_s3:  # S3 has no folders, and would make a mistyped bucket
            self._system.makedirs(path.rpartition("/")[0], exist_ok=True)
        self._system.pipe_file(path, content, **options)

    def delete(self, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._system.rm_file(self._path(key))

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}"


def describe(error: Exception) -> str:
    """A storage failure, in a sentence."""
    text = (str(error) or type(error).__name__)[:400].rstrip(".")
    if isinstance(error, PermissionError):
        return f"access is refused ({text}). Check the credentials and their rights."
    return f"{text}."
