import logging

import pytest

from labelmill.tables import read_table


@pytest.fixture
def read(tmp_path):
    """`read(content)` saves text or bytes as a file, and gives its columns."""

    def columns_of(content, name="rows.csv", keys=("id",), **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table([str(tmp_path / name)], keys, **options).to_pydict()

    return columns_of


@pytest.fixture
def logged(caplog):
    """As `caplog`, which hears nothing once a command has set up its own logging."""
    logger = logging.getLogger("labelmill.tables")
    logger.addHandler(caplog.handler)
    yield caplog
    logger.removeHandler(caplog.handler)
