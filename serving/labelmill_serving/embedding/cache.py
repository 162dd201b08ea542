"""Keeps texts' vectors in a SQLite file, so that each text is embedded once."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

log = logging.getLogger(__name__)
KEPT_DAYS = 7  # a vector is dropped once this many days have been encoded without it
KEYS_AT_ONCE = 500
LOCK_SECONDS = 120
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
# A vector's last use is in a table of its own, so that noting it does not rewrite the vector.
SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, day INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS days (date TEXT PRIMARY KEY);
"""
NOTE_USE = "INSERT INTO uses VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET day = excluded.day WHERE day < excluded.day"


def text_key(encoder: str, text: str) -> bytes:
    """Stands for a text, under the encoder with this identity."""
    return hashlib.sha256(f"{encoder}{text}".encode()).digest()[:16]


class VectorCache:
    """Vectors by key. Processes may share the file. A fault in it costs time, and never stops the work."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._has_warned = False

    def absent(self, keys: list[bytes]) -> set[bytes]:
        """The keys that have no vector."""
        absent = set(keys)
        with self._faults_logged(), self._transaction() as database:
            absent.difference_update(key for (key,) in _select(database, "key", keys))
        return absent

    def get(self, keys: list[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of the keys that have one, which count as used."""
        found = {}
        with self._faults_logged(), self._transaction() as database:
            found = {key: np.frombuffer(vector, "<f4") for key, vector in _select(database, "key, vector", keys)}
            _note_use(database, list(found))
        return found

    def put(self, vectors: dict[bytes, np.ndarray]) -> None:
        with self._faults_logged(), self._transaction() as database:
            rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            _note_use(database, list(vectors))

    def end_day(self, date: str) -> None:
        """Count a day as encoded, and drop what has gone unused. A pause or a rerun ages nothing."""
        if not self.path.exists():
            return
        with self._faults_logged(), self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO days VALUES (?)", [date])
            oldest = [_today(database) - KEPT_DAYS]
            database.execute("DELETE FROM vectors WHERE key IN (SELECT key FROM uses WHERE day < ?)", oldest)
            database.execute("DELETE FROM uses WHERE day < ?", oldest)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=LOCK_SECONDS)) as database, database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'days'").fetchall():
                database.executescript(SCHEMA)
            yield database

    @contextmanager
    def _faults_logged(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) in DAMAGED:
                with suppress(OSError):
                    self.path.unlink()
            if not self._has_warned:
                self._has_warned = True
                log.warning("The cache %s failed (%s), so some texts will be embedded again.", self.path, error)


def _select(database: sqlite3.Connection, fields: str, keys: list[bytes]) -> Iterator[tuple[bytes, ...]]:
    for start in range(0, len(keys), KEYS_AT_ONCE):
        some = keys[start : start + KEYS_AT_ONCE]
        yield from database.execute(f"SELECT {fields} FROM vectors WHERE key IN ({','.join('?' * len(some))})", some)


def _today(database: sqlite3.Connection) -> int:
    return database.execute("SELECT count(*) FROM days").fetchone()[0]


def _note_use(database: sqlite3.Connection, keys: list[bytes]) -> None:
    today = _today(database)
    database.executemany(NOTE_USE, [(key, today) for key in keys])
