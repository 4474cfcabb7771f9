"""The database that holds the ledger and the budgets: SQLite in the state folder, or a shared PostgreSQL."""

import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
import tenacity
from filelock import FileLock
from sqlalchemy.exc import DBAPIError

from ..environment import state_folder, state_path
from ..errors import ReflectuneError, require_known_version
from . import storage
from .batching import BatchWriter, Handler

FORMAT_VERSION = 3

# A process renews its claims and reservations while it lives. Those of a killed process lapse.
LEASE_SECONDS = 10.0
# How long a database that has worked is tried again. Shorter than the time that a failed run gives its threads.
PATIENCE_SECONDS = 8.0

_FILE_NAME = "ledger.db"
_WRITERS_LOCK = 0x7265666C_0002
_LOCAL_WIDTH = 8  # Over a network, fewer transactions matter more.
_MOST_PARAMETERS = 900  # Older SQLite allows 999.

Result = TypeVar("Result")


def _tally(prefix: str) -> list[sql.Column[Any]]:
    counts = ("calls", "prompt_tokens", "completion_tokens", "unpriced_calls")
    columns: list[sql.Column[Any]] = [sql.Column(prefix + name, sql.BigInteger, nullable=False) for name in counts]
    return [*columns, sql.Column(prefix + "usd", sql.Double, nullable=False)]


_schema = sql.MetaData()
_format = sql.Table("ledger_format", _schema, sql.Column("version", sql.Integer, primary_key=True, autoincrement=False))
sql.Table(
    "calls",
    _schema,
    sql.Column("key", sql.String(64), primary_key=True),
    sql.Column("endpoint", sql.Text, nullable=False),
    sql.Column("model", sql.Text, nullable=False),
    sql.Column("reply", sql.Text, nullable=False),
    sql.Column("stored_at", sql.Double, nullable=False),
)
sql.Table(
    "claims",
    _schema,
    sql.Column("key", sql.String(64), primary_key=True),
    sql.Column("owner", sql.String(32), nullable=False),
    sql.Column("lapses_at", sql.Double, nullable=False),
)
sql.Table(
    "served_models",
    _schema,
    sql.Column("endpoint", sql.Text, primary_key=True),
    sql.Column("model", sql.Text, primary_key=True),
    sql.Column("number", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("description", sql.Text, nullable=False),
    sql.Column("seen_at", sql.Double, nullable=False),
)
sql.Table(
    "accounts",
    _schema,
    sql.Column("id", sql.String(32), primary_key=True),
    sql.Column("name", sql.Text, nullable=False),
    sql.Column("open_key", sql.String(64), unique=True),  # A digest of the name, until the account is finished.
    sql.Column("started_at", sql.Double, nullable=False),
)
SPENDING = sql.Table(
    "spending",
    _schema,
    sql.Column("account", sql.String(32), primary_key=True),
    sql.Column("spender", sql.String(32), primary_key=True),
    sql.Column("lapses_at", sql.Double, nullable=False),
    *_tally(""),
    *_tally("held_"),
)


class DatabaseError(ReflectuneError):
    """The database cannot be read or written at the moment."""


class SqlSession:
    """Statements in the SQL that both databases speak. They go straight to the driver, at a fraction of the cost."""

    def __init__(self, connection: sql.Connection) -> None:
        self._cursor = connection.connection.cursor()
        self._marker = "?" if connection.dialect.name == "sqlite" else "%s"
        self.now = 0.0  # When a write began, by the database's clock.

    def close(self) -> None:
        """SQLite keeps the locks of a closed connection for as long as one of its cursors is open."""
        self._cursor.close()

    def run(self, statement: str, *values: Any) -> list[Any]:
        self._cursor.execute(statement.replace("?", self._marker), values)
        return list(self._cursor.fetchall()) if self._cursor.description else []

    def run_over(self, statement: str, rows: list[tuple[Any, ...]], *after: Any) -> list[Any]:
        """Run `statement` with all of `rows` in place of its `{}`: as VALUES, or as the list of an IN."""
        found = []
        width = len(rows[0]) if rows else 1
        marks = "?" if width == 1 else f"({','.join('?' * width)})"
        for start in range(0, len(rows), _MOST_PARAMETERS // width):
            part = rows[start : start + _MOST_PARAMETERS // width]
            values = [value for row in part for value in row]
            found += self.run(statement.format(",".join([marks] * len(part))), *values, *after)
        return found


class Database:
    """A process uses two connections, whatever its threads: one reads, and one writes.

    Work is a handler and an item. The handler is given the items of all the threads that wait for it.
    """

    def __init__(self, place: Path | sql.URL) -> None:
        self.place = place
        self._seen_at = -math.inf
        self.clock_ahead = 0.0  # How far the database's clock is ahead of this machine's.
        if isinstance(place, Path):
            url = sql.URL.create("sqlite", database=str(place))
            self._engine = sql.create_engine(url, connect_args={"timeout": 60}, poolclass=sql.NullPool)
            sql.event.listen(self._engine, "connect", lambda link, _: link.execute("PRAGMA synchronous=NORMAL"))
        else:
            self._engine = storage.engine_for(place)
        with self._explaining_faults():
            self._create_or_upgrade()
        self._reads = BatchWriter(self._connect, self._reading)
        self._writes = BatchWriter(self._connect, self._writing, _LOCAL_WIDTH if isinstance(place, Path) else math.inf)

    def is_deleted(self) -> bool:
        """A pass's threads ask at every call, and share one look at the disk each second."""
        now = time.monotonic()
        is_recent = now - self._seen_at < 1 and threading.current_thread() is not threading.main_thread()
        if is_recent or not isinstance(self.place, Path):
            return False
        if exists := self.place.exists():
            self._seen_at = now
        return not exists

    def read(self, handler: Handler, item: Any) -> Any:
        return with_retries(lambda: self._reads.submit(handler, item).result())

    def write(self, handler: Handler, item: Any) -> Any:
        """`handler` must be safe to repeat: after a dropped connection nobody knows whether it was committed."""
        return with_retries(lambda: self.write_once(handler, item))

    def write_once(self, handler: Handler, item: Any, timeout: float | None = None) -> Any:
        return self._writes.submit(handler, item).result(timeout)

    def write_soon(self, handler: Handler, item: Any) -> None:
        """For what is harmless to lose."""
        self._writes.submit(handler, item, awaited=False)

    def _connect(self) -> sql.Connection:
        with self._explaining_faults():
            return self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    @contextmanager
    def _reading(self, connection: sql.Connection) -> Iterator[SqlSession]:
        with self._explaining_faults(), closing(SqlSession(connection)) as session:
            yield session

    @contextmanager
    def _writing(self, connection: sql.Connection) -> Iterator[SqlSession]:
        """Writers take turns on both databases, so what one reads holds until it commits, and none can deadlock."""
        with self._reading(connection) as session:
            if isinstance(self.place, Path):
                session.run("BEGIN IMMEDIATE")
                session.now = time.time()
            else:
                session.run("BEGIN ISOLATION LEVEL READ COMMITTED")
                query = f"SELECT date_part('epoch', clock_timestamp()) FROM pg_advisory_xact_lock({_WRITERS_LOCK})"
                session.now = session.run(query)[0][0]
            yield session
            session.run("COMMIT")  # After a failure the writer closes the connection, which rolls back.

    def _create_or_upgrade(self) -> None:
        lock = FileLock(f"{self.place}.lock") if isinstance(self.place, Path) else storage.advisory_lock(self.place)
        with lock, self._engine.begin() as connection:
            if isinstance(self.place, Path):
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            else:
                now = connection.exec_driver_sql("SELECT date_part('epoch', clock_timestamp())").scalar_one()
                self.clock_ahead = now - time.time()
            _format.create(connection, checkfirst=True)
            version = connection.scalar(sql.select(_format.c.version)) or 0
            remedy = "use another REFLECTUNE_HOME or storage"
            require_known_version(f"The ledger {self}", version, FORMAT_VERSION, remedy)
            if version < FORMAT_VERSION:
                _schema.create_all(connection)
                connection.execute(_format.delete())
                connection.execute(_format.insert().values(version=FORMAT_VERSION))

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self._engine.dialect.loaded_dbapi.Error, OSError) as error:
            if not isinstance(self.place, Path):
                raise DatabaseError(storage.explain(error, self.place)) from None
            raise DatabaseError(
                f"Cannot use the ledger {self}: {getattr(error, 'orig', error)}. Check the free space and the file's "
                "permissions; if it is damaged, move it away to start a new one."
            ) from error

    def __str__(self) -> str:
        return str(self.place) if isinstance(self.place, Path) else storage.address(self.place)


def call_each(session: SqlSession, functions: list[Callable[[SqlSession], Any]]) -> list[Any]:
    """The handler for work that gains nothing from batching. Each item is a function of the session."""
    return [function(session) for function in functions]


def with_retries(action: Callable[[], Result]) -> Result:
    """Run `action`, and outlast a dropped connection, a restarted server, or a disk that is full for a moment."""
    with suppress(DatabaseError):
        return action()  # The time allowed runs from the first failure.
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(DatabaseError),
        wait=tenacity.wait_exponential(0.02, max=0.5),
        stop=tenacity.stop_before_delay(PATIENCE_SECONDS),
        reraise=True,
    )
    try:
        return retrying(action)
    except DatabaseError as error:
        raise DatabaseError(str(error)) from error.__cause__  # Threads must not share one instance.


class LeaseRenewal:
    """Calls `renew` a few times in each lease, for as long as it returns true."""

    def __init__(self, renew: Callable[[], bool]) -> None:
        self._renew = renew
        self._lock = threading.Lock()
        self._running = False

    def start(self) -> None:
        with self._lock:
            if not self._running:
                threading.Thread(target=self._run, name="reflectune-lease", daemon=True).start()
                self._running = True

    def _run(self) -> None:
        while True:
            time.sleep(LEASE_SECONDS / 4)
            with self._lock:
                if not self._renew():
                    self._running = False
                    return


_open: dict[tuple[int, Path | sql.URL], Database] = {}
_open_lock = threading.Lock()


def has_database() -> bool:
    """Whether there is a database to read. Unlike `current_database`, this creates nothing."""
    return storage.shared_url() is not None or (state_path() / _FILE_NAME).exists()


def current_database() -> Database:
    """This process's one `Database` on the storage in use. A forked child gets its own, as connections must."""
    home = os.getenv("REFLECTUNE_HOME", "")
    place = storage.shared_url() or _ledger_file(home, home.startswith("/") or Path.cwd())
    key = (os.getpid(), place)
    if key in _open and not _open[key].is_deleted():
        return _open[key]
    with _open_lock:
        if key not in _open or (isinstance(place, Path) and not place.exists()):
            state_folder()
            _open[key] = Database(place)
        return _open[key]


@functools.cache
def _ledger_file(*_it_depends_on: object) -> Path:
    return state_folder() / _FILE_NAME
