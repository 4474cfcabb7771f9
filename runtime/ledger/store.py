"""The durable store of model replies. A call is paid for once, however many threads and processes ask for it."""

import atexit
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..text import printable
from .database import (
    LEASE_SECONDS,
    Database,
    DatabaseError,
    LeaseRenewal,
    SqlSession,
    call_each,
    current_database,
    with_retries,
)
from .spare import Row, SpareFile

_POLL_SECONDS = 0.05
# No index leads to a model's replies, so a search for them reads a bounded number of rows.
_ROWS_SEARCHED, _REPLIES_READ = 20_000, 300
_LATEST_IN_SQLITE = (
    "SELECT reply FROM calls WHERE rowid > (SELECT max(rowid) FROM calls) - ? AND endpoint = ? AND model = ? "
    "ORDER BY rowid DESC LIMIT ?"
)
# PostgreSQL's rows have no order. A key is a hash, so the first keys are a random sample.
_LATEST_IN_POSTGRESQL = (
    "SELECT reply FROM (SELECT * FROM calls ORDER BY key LIMIT ?) AS sample WHERE endpoint = ? AND model = ? "
    "ORDER BY stored_at DESC LIMIT ?"
)


@dataclass(frozen=True)
class CallIdentity:
    """`key` identifies the call; `endpoint` and `model` are for people who look into the ledger."""

    key: str
    endpoint: str
    model: str


class _Stored(NamedTuple):
    reply: str
    at: float


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._owner = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._in_flight: dict[str, threading.Event] = {}
        self._unstored: dict[str, Row] = {}
        self._is_missing = False
        self._latest: dict[tuple[object, ...], list[Any]] = {}
        self._recovery_lock = threading.Lock()
        self._renewal = LeaseRenewal(self._renew_claims)
        self._spare = SpareFile(str(database), shared=not isinstance(database.place, Path))
        with suppress(DatabaseError):  # Stored replies can still be read.
            self._recover()
        atexit.register(self._release_all)

    def reply(self, call: CallIdentity, pay: Callable[[], Any], stored_after: float = 0.0) -> tuple[Any, float]:
        """The reply stored for `call` since `stored_after`; failing that, the one that `pay` returns, now stored.

        The time at which it was stored comes with it. Times are by the database's clock. If `pay` raises, nothing is
        stored, and the next asker tries for itself.
        """
        wanted = (call.key, stored_after)
        # A claim looks the call up too, so after a miss, when another is likely, nothing is read first.
        unread = self._is_missing and not self._unstored
        stored = None if unread else self._find(*wanted)
        while stored is None:
            with self._first_in_process(call.key) as first:
                try:
                    if first and self._wait_for_claim(wanted):
                        self._is_missing, unread = True, False
                        return self._pay_and_store(call, pay), time.time() + self.database.clock_ahead
                except BaseException as error:
                    self._is_missing = False
                    self._release_now(call.key)
                    # A stored reply is served even when no claim can be written.
                    if not (unread and isinstance(error, DatabaseError)):
                        raise
            self._is_missing = unread = False
            stored = self._find(*wanted)
        return json.loads(stored.reply), stored.at

    def latest(self, endpoint: str, model: str, read: Callable[[Any], Any]) -> list[Any]:
        """What `read` makes of each of a model's latest replies. That is kept until this process stores another."""
        found = self._latest.get((endpoint, model, read))
        if found is None:
            query = _LATEST_IN_SQLITE if isinstance(self.database.place, Path) else _LATEST_IN_POSTGRESQL
            values = (_ROWS_SEARCHED, printable(endpoint), printable(model), _REPLIES_READ)
            rows = self.database.read(call_each, lambda session: session.run(query, *values))
            found = self._latest[endpoint, model, read] = [read(json.loads(reply)) for (reply,) in rows]
        return found

    def _find(self, key: str, stored_after: float) -> _Stored | None:
        row = self._unstored.get(key)
        stored = _Stored(row[3], row[4]) if row and row[4] >= stored_after else None
        return stored or self.database.read(_look_up, (key, stored_after))

    @contextmanager
    def _first_in_process(self, key: str) -> Iterator[bool]:
        """Whether this thread is the one to ask. Any other has waited, and should look again."""
        mine = threading.Event()
        try:
            with self._lock:
                first = self._in_flight.setdefault(key, mine)
            if first is mine:
                self._renewal.start()
            else:
                first.wait()
            yield first is mine
        finally:
            with self._lock:
                if self._in_flight.get(key) is mine:
                    del self._in_flight[key]
            mine.set()

    def _wait_for_claim(self, wanted: tuple[str, float]) -> bool:
        """Whether this process is the one to pay. If not, another has stored the reply."""
        if self._unstored:  # Nothing more is bought until what was bought is safe.
            with_retries(self._recover)
        pause = _POLL_SECONDS
        while not self.database.write(self._claim, wanted):
            with_retries(self._recover)  # The claim's owner may have had to put its reply aside.
            if self._find(*wanted) is not None:
                return False
            time.sleep(pause)
            pause = min(pause * 1.3, 0.5)
        return True

    def _pay_and_store(self, call: CallIdentity, pay: Callable[[], Any]) -> Any:
        reply = pay()
        self._latest.clear()
        # JSON escapes NUL and lone surrogates, which a database would refuse.
        row = (call.key, printable(call.endpoint), printable(call.model), json.dumps(reply))
        try:
            self.database.write_once(self._store, row)
        except DatabaseError:
            self._put_aside((*row, time.time() + self.database.clock_ahead))
        return reply

    def _put_aside(self, row: Row) -> None:
        self._unstored[row[0]] = row
        kept = self._spare.keep(row)
        try:
            with_retries(self._recover)
        except DatabaseError as error:
            fate = "is kept aside, and the next run here will store it" if kept else "could not be kept on any disk"
            raise DatabaseError(f"{error} A reply that was paid for {fate}.") from error.__cause__

    def _recover(self) -> None:
        """Store the replies that this process or another had to put aside."""

        def store(rows: list[Row]) -> None:
            self._unstored.update({row[0]: row for row in rows})
            self.database.write_once(self._restore, rows)
            for row in rows:
                self._unstored.pop(row[0], None)

        with self._recovery_lock:
            self._spare.hand_over(store)
            if self._unstored:
                store(list(self._unstored.values()))

    def _claim(self, session: SqlSession, wanted: list[tuple[str, float]]) -> list[bool]:
        # Another asker may have stored the reply since it was looked up.
        missing = [key for (key, _), found in zip(wanted, _look_up(session, wanted), strict=True) if found is None]
        keys = [(key,) for key in missing]
        query = "SELECT key FROM claims WHERE key IN ({}) AND owner <> ? AND lapses_at >= ?"
        granted = set(missing) - {key for (key,) in session.run_over(query, keys, self._owner, session.now)}
        session.run_over(
            "INSERT INTO claims (key, owner, lapses_at) VALUES {} "
            "ON CONFLICT (key) DO UPDATE SET owner = excluded.owner, lapses_at = excluded.lapses_at",
            [(key, self._owner, session.now + LEASE_SECONDS) for key in granted],
        )
        return [key in granted for key, _ in wanted]

    def _store(self, session: SqlSession, rows: list[Row]) -> None:
        self._insert(session, [(*row, session.now) for row in rows], "")

    def _restore(self, session: SqlSession, batches: list[list[Row]]) -> None:
        rows = sorted((row for batch in batches for row in batch), key=lambda row: row[4])
        self._insert(session, rows, " WHERE calls.stored_at < excluded.stored_at")

    def _insert(self, session: SqlSession, rows: list[Row], condition: str) -> None:
        latest = {row[0]: row for row in rows}
        session.run_over(
            "INSERT INTO calls (key, endpoint, model, reply, stored_at) VALUES {} "
            "ON CONFLICT (key) DO UPDATE SET reply = excluded.reply, stored_at = excluded.stored_at" + condition,
            list(latest.values()),
        )
        session.run_over("DELETE FROM claims WHERE key IN ({})", [(key,) for key in latest])

    def _release(self, session: SqlSession, keys: list[Row]) -> None:
        session.run_over("DELETE FROM claims WHERE key IN ({}) AND owner = ?", keys, self._owner)

    def _release_now(self, key: str) -> None:
        with suppress(DatabaseError, TimeoutError):  # A claim left behind lapses by itself.
            self.database.write_once(self._release, (key,), timeout=2)

    def _release_all(self) -> None:
        if self._in_flight:
            with suppress(DatabaseError, TimeoutError, RuntimeError):  # No thread can start at exit.
                statement = "DELETE FROM claims WHERE owner = ?"
                self.database.write_once(call_each, lambda session: session.run(statement, self._owner), timeout=2)

    def _renew_claims(self) -> bool:
        def renew(session: SqlSession) -> None:
            with self._lock:
                keys = [(key,) for key in self._in_flight]
            statement = f"UPDATE claims SET lapses_at = {session.now + LEASE_SECONDS} WHERE key IN ({{}}) AND owner = ?"
            session.run_over(statement, keys, self._owner)

        busy = bool(self._in_flight)
        if busy:
            self.database.write_soon(call_each, renew)
        return busy


def _look_up(session: SqlSession, wanted: list[tuple[str, float]]) -> list[_Stored | None]:
    rows = session.run_over("SELECT key, reply, stored_at FROM calls WHERE key IN ({})", [(key,) for key, _ in wanted])
    found = {key: _Stored(reply, stored_at) for key, reply, stored_at in rows}
    return [found[key] if key in found and found[key].at >= after else None for key, after in wanted]


_open: dict[Database, Ledger] = {}
_open_lock = threading.Lock()


def current_ledger() -> Ledger:
    database = current_database()
    if database not in _open:
        with _open_lock:
            if database not in _open:
                _open[database] = Ledger(database)
    return _open[database]
