"""What every engine does: find a dataset, list its columns, and run one query at a time."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sqlglot import exp
from sqlglot.errors import SqlglotError

from airflow_dq.engines.connection import Connection
from airflow_dq.model.dataset import Dataset
from airflow_dq.model.errors import Cancelled, ConnectionFault, MeasurementError
from airflow_dq.model.secrets import describe
from airflow_dq.model.snapshot import Snapshot
from airflow_dq.model.table import Table
from airflow_dq.sql.dialects import Dialect, find_dialect
from airflow_dq.sql.transpiler import parse, render

if TYPE_CHECKING:
    from airflow_dq.engines.data_files import DataFiles

QUERY_TAG = "airflow-dq"
"""Marks our queries in the history of a server that keeps one."""

Rows = list[tuple[Any, ...]]
Schema = Sequence[tuple[str, exp.DataType]]
"""Names and types. TIMESTAMPTZ is an instant, TIMESTAMP and TIMESTAMPNTZ a wall-clock time, FLOAT four bytes."""


class Engine(ABC):
    """An engine connects on first use, and its session reads and writes instants in UTC."""

    dialect: str
    """The name of a sqlglot dialect. `sql.dialects` has what else is known of it."""
    max_aggregates: ClassVar[int] = 1000
    """How many aggregates one scan may hold."""
    shares_distinct: ClassVar[bool] = False
    """Whether count(DISTINCT) is cheap beside other aggregates."""
    has_percentile = True
    sums_widen: ClassVar[bool] = False
    """Whether a sum of 64-bit integers cannot overflow."""
    writable = False
    """Set before first use, by a command that changes tables: each statement is then committed. Never for a check."""

    def __init__(self) -> None:
        self._cancelled = False

    @classmethod
    def from_connection(cls, connection: Connection) -> "Engine":
        """The engine for a connection of a type that it is registered for. This must not connect yet."""
        raise MeasurementError(f"{cls.__name__} has no from_connection method")

    @property
    def sql_dialect(self) -> Dialect:
        return find_dialect(self.dialect)

    def relation(self, dataset: Dataset) -> exp.Expr:
        """What a query names in FROM to read the rendered dataset, before its partition and filter."""
        if dataset.table is not None:
            try:
                return exp.to_table(dataset.table, dialect=dataset.dialect)
            except (
                Exception
            ):  # sqlglot's parser raises IndexError and the like on odd input, as well as its own errors.
                raise MeasurementError(f"'{dataset.table}' is not a table name: put odd parts in backticks") from None
        if dataset.query is not None:
            return exp.Subquery(this=parse(dataset.query, dataset.dialect))
        with self.running(dataset.timeout):
            return self._files(dataset) if dataset.path is not None else self._frame(dataset.frame)

    def pinned(self, dataset: Dataset) -> tuple[exp.Expr, Snapshot | None]:
        """The relation for reading alone. A table that has snapshots is held at one, until `unpin`."""
        return self.relation(dataset), None

    def data_files(self, relation: exp.Expr, least_bytes: int) -> "DataFiles | None":
        """The files behind a relation that `pinned` gave, if they have statistics and are at least so large."""
        return None

    def unpin(self) -> None:  # noqa: B027
        """From now on, `pinned` finds each table's current snapshot again."""

    def columns(self, relation: exp.Expr, timeout: float | None = None) -> Schema:
        with self.running(timeout):
            return self._columns(exp.select("*").from_(aliased(relation, "t")))

    def sql(self, query: exp.Expr) -> str:
        return render(query, self.dialect)

    def fetch(self, query: exp.Expr | str, timeout: float | None = None, limit: int | None = None) -> Rows:
        """The rows, at most `limit`, as plain Python values. Text is taken to be in the engine's dialect already."""
        sql = query if isinstance(query, str) else self.sql(query)
        with self.running(timeout):
            return self._fetch(sql, limit)

    @contextmanager
    def transaction(self, opening: Sequence[str] = (), timeout: float | None = None) -> Iterator[None]:
        """On a writable engine: commit the block's statements together, or none. `opening` runs before them."""
        try:
            for statement in ("BEGIN", *opening):
                self.fetch(statement, timeout)
            yield
            self.fetch("COMMIT", timeout)
        except BaseException:
            self.close()  # This rolls back, even after a cancel.
            raise

    def cancel(self) -> None:
        """From any thread: stop the running query, and refuse later ones."""
        self._cancelled = True
        self._interrupt()

    def close(self) -> None:  # noqa: B027
        """Close the connection. Using the engine again makes a new one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def running(self, timeout: Any = None) -> Iterator[None]:
        """Limits the time of a piece of work, and turns the driver's errors into ours, masked."""
        if self._cancelled:
            raise Cancelled("the check was cancelled")
        timed_out = threading.Event()

        def expire() -> None:
            timed_out.set()
            self._interrupt()

        timer = threading.Timer(float(timeout or threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        except Exception as error:  # Each driver has errors of its own.
            if timed_out.is_set():
                raise Cancelled(f"the query took longer than the dataset's timeout of {timeout} s") from None
            if self._cancelled:
                raise Cancelled("the check was cancelled") from None
            if isinstance(error, MeasurementError):
                raise
            kind = ConnectionFault if self._is_connection_fault(error) else MeasurementError
            raise kind(self._explain(error)) from None
        except BaseException:
            # The task is being ended: the server must not go on working for it.
            self._interrupt()
            raise
        finally:
            timer.cancel()

    def proves_unique(self, table: Table, rows: exp.Select, at_most: float) -> bool:
        """True if a way faster than GROUP BY shows that no two of `rows` are equal. False says nothing of them.

        `at_most` is a bound on their number, and infinite if none is known.
        """
        return False

    def postgres_hash(self, timeout: Any = None) -> str | None:
        """The name of a function that gives what `hashtextextended` gives on PostgreSQL in UTF-8, if there is one."""
        return None

    def sum_hashes(self, table: Table, rows: exp.Select, buckets: int, seed: int) -> Rows | None:
        """The count and the sum of `postgres_hash` for each bucket of `rows` (bucket, text), if SQL is slower at it."""
        return None

    def native(self, query: exp.Expr) -> Any:
        """The query's rows as the engine's own lazy object, for a user's Python function."""
        raise MeasurementError(f"the {self.dialect} engine has no DataFrames: use SQL")

    def _files(self, dataset: Dataset) -> exp.Expr:
        raise MeasurementError(f"the {self.dialect} engine cannot read files: name a 'table' or a 'query'")

    def _frame(self, frame: Any) -> exp.Expr:
        raise MeasurementError(f"the {self.dialect} engine cannot read a DataFrame")

    def _is_connection_fault(self, error: Exception) -> bool:
        return isinstance(error, ConnectionError)

    def _explain(self, error: Exception) -> str:
        return describe(error)

    @abstractmethod
    def _columns(self, query: exp.Select) -> Schema: ...

    @abstractmethod
    def _fetch(self, sql: str, limit: int | None) -> Rows: ...

    @abstractmethod
    def _interrupt(self) -> None: ...


def aliased(relation: exp.Expr, name: str) -> exp.Expr:
    """A copy of a table or subquery under another name."""
    relation = relation.copy()
    relation.set("alias", exp.TableAlias(this=exp.to_identifier(name)))
    return relation


def data_type(text: str, dialect: str | None = None) -> exp.DataType:
    """A type as its server writes it. One that sqlglot does not know keeps its name, and can still be counted."""
    try:
        return exp.DataType.build(text, dialect=dialect)
    except SqlglotError:
        return exp.DataType(this=exp.DType.USERDEFINED, kind=text)
