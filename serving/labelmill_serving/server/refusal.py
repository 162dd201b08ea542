"""Why a request is not answered, and the limits on requests."""

MAX_BODY_BYTES = 16 << 20
MAX_ROWS = 10_000


class RefusalError(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def shown(value: object) -> str:
    """A client's value, short enough to quote back."""
    if isinstance(value, list | dict) and (len(value) > 4 or any(isinstance(v, list | dict) for v in value)):
        return f"{'a list' if isinstance(value, list) else 'an object'} of {len(value)} items"
    return "an object" if isinstance(value, dict) else repr(value)[:60]


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise RefusalError(f"the request has {rows} rows; the limit is {MAX_ROWS}. Send them in parts.", 413)
