"""The durable store of model replies. A call is paid for once, however many threads and processes ask for it."""

import atexit
import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy.exc import DBAPIError, IntegrityError

from .errors import ReflectuneError

FORMAT_VERSION = 1

# A process renews its claims while it lives. Those of a killed process lapse, and another asker takes over.
_LEASE_SECONDS = 10.0
_POLL_SECONDS = 0.05

_schema = sql.MetaData()
_format = sql.Table("ledger_format", _schema, sql.Column("version", sql.Integer, primary_key=True))
_calls = sql.Table(
    "calls",
    _schema,
    sql.Column("key", sql.String(64), primary_key=True),
    sql.Column("endpoint", sql.Text, nullable=False),
    sql.Column("model", sql.Text, nullable=False),
    sql.Column("reply", sql.Text, nullable=False),
    sql.Column("stored_at", sql.Double, nullable=False),
)
_claims = sql.Table(
    "claims",
    _schema,
    sql.Column("key", sql.String(64), primary_key=True),
    sql.Column("owner", sql.String(32), nullable=False),
    sql.Column("lapses_at", sql.Double, nullable=False),
)


@dataclass(frozen=True)
class Call:
    """`key` identifies the call; `endpoint` and `model` are for people who look into the ledger."""

    key: str
    endpoint: str
    model: str


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._owner = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._write_lock = threading.Lock()  # SQLite makes rival writers sleep; this makes our threads queue.
        self._in_flight: dict[str, threading.Event] = {}
        self._engine = sql.create_engine(
            sql.URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}, pool_size=16, max_overflow=-1
        )
        sql.event.listen(self._engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))
        with FileLock(f"{path}.lock"):
            self._create_or_check()
        threading.Thread(target=self._renew_claims, name="reflectune-ledger", daemon=True).start()
        atexit.register(self._release_all)

    def reply(self, call: Call, pay: Callable[[], Any], stored_after: float = 0.0) -> Any:
        """The reply stored for `call` since `stored_after`; failing that, the one that `pay` returns, now stored.

        If `pay` raises, nothing is stored, and the next asker tries for itself.
        """
        while (stored := self._find(call.key, stored_after)) is None:
            with self._claim(call.key) as granted:
                # Another asker may have stored the reply between the look-up and the claim.
                if granted and self._find(call.key, stored_after) is None:
                    reply = pay()
                    self._store(call, reply)
                    return reply
        return json.loads(stored)

    def _find(self, key: str, stored_after: float) -> str | None:
        query = sql.select(_calls.c.reply).where(_calls.c.key == key, _calls.c.stored_at >= stored_after)
        with self._explaining_faults(), self._engine.connect() as connection:
            stored: str | None = connection.scalar(query)
        return stored

    def _store(self, call: Call, reply: Any) -> None:
        row = {**vars(call), "reply": json.dumps(reply), "stored_at": time.time()}
        with self._writing() as connection:
            connection.execute(_calls.delete().where(_calls.c.key == call.key))
            connection.execute(_calls.insert(), row)

    @contextmanager
    def _claim(self, key: str) -> Iterator[bool]:
        """Whether this asker is the one to pay. Any other has waited, and should look again."""
        mine = threading.Event()
        with self._lock:
            first = self._in_flight.setdefault(key, mine)
        if first is not mine:
            first.wait()
            yield False
            return
        granted = False
        try:
            granted = self._claim_among_processes(key)
            if not granted:
                time.sleep(_POLL_SECONDS)
            yield granted
        finally:
            if granted:
                self._release(_claims.c.key == key)
            with self._lock:
                del self._in_flight[key]
            mine.set()

    def _claim_among_processes(self, key: str) -> bool:
        now = time.time()
        with self._writing() as connection:
            void = (_claims.c.lapses_at < now) | (_claims.c.owner == self._owner)
            connection.execute(_claims.delete().where(_claims.c.key == key, void))
            try:
                connection.execute(_claims.insert().values(key=key, owner=self._owner, lapses_at=now + _LEASE_SECONDS))
            except IntegrityError:
                return False
        return True

    def _release(self, *conditions: sql.ColumnElement[bool]) -> None:
        with suppress(ReflectuneError), self._writing() as connection:  # A claim left behind lapses by itself.
            connection.execute(_claims.delete().where(_claims.c.owner == self._owner, *conditions))

    def _release_all(self) -> None:
        if self._in_flight:
            self._release()

    def _renew_claims(self) -> None:
        while True:
            time.sleep(_LEASE_SECONDS / 4)
            with self._lock:
                keys = list(self._in_flight)
            if keys:
                renewal = _claims.update().where(_claims.c.owner == self._owner, _claims.c.key.in_(keys))
                with suppress(ReflectuneError), self._writing() as connection:
                    connection.execute(renewal.values(lapses_at=time.time() + _LEASE_SECONDS))

    def _create_or_check(self) -> None:
        with self._writing() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            _format.create(connection, checkfirst=True)
            version = connection.scalar(sql.select(_format.c.version))
            if version is None:
                _schema.create_all(connection)
                connection.execute(_format.insert().values(version=FORMAT_VERSION))
            elif version > FORMAT_VERSION:
                raise ReflectuneError(
                    f"The ledger {self._path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
                    "Upgrade Reflectune, or set REFLECTUNE_HOME to another folder."
                )

    @contextmanager
    def _writing(self) -> Iterator[sql.Connection]:
        with self._explaining_faults(), self._write_lock, self._engine.begin() as connection:
            yield connection

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise ReflectuneError(
                f"Cannot use the ledger {self._path}: {error.orig}. Check the free space and the file's permissions; "
                "if it is damaged, move it away to start a new one."
            ) from error


_open: dict[tuple[int, Path], Ledger] = {}
_open_lock = threading.Lock()


def open_ledger(path: Path) -> Ledger:
    """This process's one `Ledger` on `path`. A forked child gets its own: SQLite connections must not cross a fork."""
    key = (os.getpid(), path)
    with _open_lock:
        if key not in _open or not path.exists():
            _open[key] = Ledger(path)
        return _open[key]
