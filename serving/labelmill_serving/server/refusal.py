"""Why a request is not answered, and the limits on requests."""

MAX_BODY_BYTES = 16 << 20
MAX_ROWS = 10_000
MAX_EXPLAINED_ROWS = 100  # each is scored thousands of times


class RefusalError(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def shown(value: object) -> str:
    """A client's value, short enough to quote back."""
    if isinstance(value, dict):
        return f"an object of {len(value)} items" if len(value) > 4 else "an object"
    if isinstance(value, list) and (len(value) > 4 or any(isinstance(item, list | dict) for item in value)):
        return f"a list of {len(value)} items"
    return repr(value)[:60]


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise RefusalError(f"the request has {rows} rows; the limit is {MAX_ROWS}. Send them in parts.", 413)


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusalError(f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB. Send fewer rows at a time.", 413)
