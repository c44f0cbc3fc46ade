"""DuckDB, in the worker's own process: files, Delta and Iceberg tables, frames in memory, and database files."""

import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from uuid import uuid4

from sqlglot import exp
from sqlglot.errors import SqlglotError

from airflow_dq.engines.base import Engine, Rows, Schema
from airflow_dq.engines.connection import Connection
from airflow_dq.engines.duckdb.arrow_scans import as_dataset
from airflow_dq.engines.formats.base import DuckDbAccess, identifier, quoted
from airflow_dq.engines.formats.csv_layout import ADVICE
from airflow_dq.engines.formats.listing import READERS, FileSet, TableFolder, find_files
from airflow_dq.engines.lakehouse.base import ArrowRows, LakehouseTable
from airflow_dq.engines.lakehouse.opening import open_name, open_path, table_files
from airflow_dq.engines.row_hashes import MOST_SORTED, all_differ, hashes, is_compound, repeats
from airflow_dq.model.dataset import Dataset, FileOptions
from airflow_dq.model.errors import MeasurementError
from airflow_dq.model.secrets import describe
from airflow_dq.model.snapshot import TABLE_FORMATS, Snapshot, TableFormat
from airflow_dq.model.table import NO_COLUMNS, Table

if TYPE_CHECKING:
    from airflow_dq.engines.data_files import DataFiles

_CELLS_HASHED = 150_000
_COLLATED = """
SELECT 1 FROM (SELECT sql FROM duckdb_tables() UNION ALL SELECT sql FROM duckdb_views() WHERE NOT internal)
WHERE sql ILIKE '% collate %' LIMIT 1
"""


class DuckDbEngine(Engine):
    dialect = "duckdb"
    shares_distinct = True
    sums_widen = True

    def __init__(self, database: str | None = None, filesystem: Any = None, catalog: Connection | None = None) -> None:
        super().__init__()
        self._database, self._filesystem = database, filesystem
        self._catalog = catalog
        self._pinned: dict[tuple[str | None, ...], tuple[exp.Expr, Snapshot]] = {}
        self._behind: dict[str, tuple[Dataset, FileSet | LakehouseTable]] = {}
        """By the name of each view."""
        self._listed: dict[str, Any] = {}
        self._streams: list[str] = []
        self._connection: Any = None
        self._hash_function: str | None = None
        self._numbers = count(1)
        self._spill = Path(tempfile.gettempdir(), f"airflow-dq-{uuid4().hex}")
        self._stopped = threading.Event()

    @property
    def connection(self) -> Any:
        if self._connection is None:
            self._connection = self._connect()
            self._connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            # Or a table's name could be taken for a variable of whichever function is running.
            self._connection.execute("SET python_enable_replacements = false")
            if self._filesystem is not None:
                self._connection.register_filesystem(self._filesystem)
                if not self._filesystem.async_impl:  # Like FTP, it may have one connection, which threads cannot share.
                    self._connection.execute("SET threads = 1; SET async_threads = 0")
        return self._connection

    def _connect(self) -> Any:
        import duckdb

        if self._database is None:
            connection = duckdb.connect(config={"autoinstall_known_extensions": False, "parquet_metadata_cache": True})
            # For one count(DISTINCT) it would copy every column of the scan, and lose their dictionaries.
            with suppress(duckdb.ParserException):  # The names of optimizers may change with any release.
                connection.execute("SET disabled_optimizers = 'distinct_aggregate_rewrite'")
            return connection.execute(f"SET temp_directory = {quoted(str(self._spill))}")
        try:
            return duckdb.connect(self._database, read_only=not self.writable)
        except duckdb.ConnectionException:
            # The task's own work has the file open, and a process opens a file in one way only.
            return duckdb.connect(self._database)

    def close(self) -> None:
        self.unpin()
        if self._connection is not None:
            self._connection.close()
            self._connection = self._hash_function = None
        shutil.rmtree(self._spill, ignore_errors=True)

    def native(self, query: exp.Expr) -> Any:
        return self.connection.sql(self.sql(query))

    def proves_unique(self, table: Table, rows: exp.Select, at_most: float) -> bool:
        sql = self.sql(hashed := hashes(rows, "hash({})"))
        timeout: Any = table.dataset.timeout
        # Texts that a collation like NFC holds equal have different hashes, and no type tells of a collation.
        if " collate " in sql.lower() or (self._database and self.fetch(_COLLATED, timeout)):
            return False
        if at_most > MOST_SORTED:
            return is_compound(rows) and not table.fetch(repeats(hashed))
        table.log.append(sql)
        with self.running(timeout):
            return all_differ(self.connection.execute(sql).fetchnumpy()["h"])

    def postgres_hash(self, timeout: Any = None) -> str | None:
        if not find_spec("pyarrow"):
            return None
        if self._hash_function is None:
            from airflow_dq.engines.duckdb.postgres_hash import hash_texts

            # All of a process's connections to one database file share their functions.
            name = f"hashtextextended_{uuid4().hex[:8]}"
            with self.running(timeout):
                self.connection.create_function(name, hash_texts, ["VARCHAR", "BIGINT"], "BIGINT", type="arrow")
            self._hash_function = name
        return self._hash_function

    def sum_hashes(self, table: Table, rows: exp.Select, buckets: int, seed: int) -> Rows | None:
        from airflow_dq.engines.duckdb.postgres_hash import sum_hashes

        # In SQL the function gets 2,048 rows at a time, on which numpy takes three times as long for each.
        table.log.append(sql := self.sql(rows))
        with self.running(table.dataset.timeout):
            batch = max(2048, _CELLS_HASHED // len(table.columns))
            return list(sum_hashes(self.connection.sql(sql).to_arrow_reader(batch), buckets, seed))

    @contextmanager
    def running(self, timeout: Any = None) -> Iterator[None]:
        self._stopped.clear()
        with super().running(timeout):
            yield

    def relation(self, dataset: Dataset) -> exp.Expr:
        return self.pinned(dataset)[0]

    def pinned(self, dataset: Dataset) -> tuple[exp.Expr, Snapshot | None]:
        key = (dataset.table, dataset.path, dataset.format)
        if key not in self._pinned:
            table_format = dataset.format if dataset.format in TABLE_FORMATS else None
            if not (table_format or (dataset.table and self._catalog)):
                try:
                    return super().relation(dataset), None
                except TableFolder as found:
                    table_format = found.format_of(dataset)
            with self.running(dataset.timeout):
                table = self.open_table(dataset, table_format)
                self._pinned[key] = self.table_view(dataset.name, table), table.snapshot
                self._behind[self._pinned[key][0].name] = dataset, table
        return self._pinned[key]

    def data_files(self, relation: exp.Expr, least_bytes: int) -> "DataFiles | None":
        match self._behind.get(relation.name):
            case dataset, LakehouseTable() as table if table.size >= least_bytes:
                return table_files(table, partial(self.table_view, dataset.name))
            case dataset, FileSet() as files if files.is_large_parquet(least_bytes):
                from airflow_dq.engines.formats.footers import ParquetFiles

                list_again = self._filesystem and partial(find_files, dataset, self._filesystem)
                return ParquetFiles(files, self._fetch, partial(self._view, dataset.name), list_again)
        return None

    def unpin(self) -> None:
        self._pinned.clear()
        self._behind.clear()
        while self._streams:
            self.connection.unregister(self._streams.pop())

    def open_table(self, dataset: Dataset, table_format: TableFormat | None) -> LakehouseTable:
        """The rendered dataset's Delta or Iceberg table, as it is now. In a catalog, the format need not be known."""
        if dataset.path is not None:
            assert table_format
            return open_path(table_format, dataset.path, self._filesystem)
        name = [part.name for part in cast("exp.Table", super().relation(dataset)).parts]
        return open_name(name, table_format, self._catalog)

    def table_view(self, name: str, table: ArrowRows) -> exp.Expr:
        self._streams.append(stream := f"batches ({next(self._numbers)})")
        self.connection.register(stream, as_dataset(table, self._stopped))
        columns = ", ".join(f"c{at} AS {identifier(column)}" for at, column in enumerate(table.schema.names))
        return self._view(name, f"SELECT {columns} FROM {identifier(stream)}")

    def file_access(self) -> DuckDbAccess:
        return DuckDbAccess(self._fetch, self._spill, self._stopped, self._filesystem)

    def _files(self, dataset: Dataset) -> exp.Expr:
        files = find_files(dataset, self._filesystem)
        if any(self._listed.setdefault(path, entry) != entry for path, entry in files.entries.items()):
            # DuckDB's caches go by the modification time, which a rewritten file may have kept.
            self.connection.execute("SET parquet_metadata_cache = false; SET enable_external_file_cache = false")
        reader = READERS[files.format](files.paths, dataset.options or FileOptions())
        query = (files.paths and reader.on_duckdb(self.file_access())) or f"SELECT 1 AS {NO_COLUMNS} WHERE false"
        view = self._view(dataset.name, query)
        self._behind[view.name] = dataset, files
        return view

    def _view(self, name: str, query: str) -> exp.Expr:
        name = f"{name} ({next(self._numbers)})"
        self.connection.execute(f"CREATE TEMP VIEW {identifier(name)} AS {query}")
        return exp.table_(name, quoted=True)

    def _frame(self, frame: Any) -> exp.Expr:
        if not hasattr(frame, "columns"):
            raise MeasurementError(f"a pandas, Polars, Arrow or Spark frame is needed, not {type(frame).__name__}")
        name = f"frame ({next(self._numbers)})"
        # The type of a column of Python objects is otherwise guessed from a thousand of them.
        self.connection.execute(f"SET pandas_analyze_sample = {2**31}")
        self.connection.register(name, frame)
        return exp.table_(name, quoted=True)

    def _columns(self, query: exp.Select) -> Schema:
        return [(name, _datatype(kind).copy()) for name, kind, *_ in self._fetch(f"DESCRIBE {self.sql(query)}")]

    def _fetch(self, sql: str, limit: int | None = None) -> Rows:
        result = self.connection.execute(sql)
        return list(result.fetchall() if limit is None else result.fetchmany(limit))

    def _interrupt(self) -> None:
        self._stopped.set()
        if (connection := self._connection) is not None:
            connection.interrupt()

    def _is_connection_fault(self, error: Exception) -> bool:
        return super()._is_connection_fault(error) or "Could not set lock" in str(error)

    def _explain(self, error: Exception) -> str:
        text = str(error)
        if text.startswith("Traceback"):  # From a file system in Python.
            text = " ".join(line for line in text.splitlines()[1:] if not line.startswith(" "))
        if "arrow_scan: get_next failed" in text:  # From the reader of a Delta or Iceberg table.
            text = text.partition("failed(): ")[2].partition(". Detail: Python exception")[0]
            text = text.removeprefix("Unknown error: ")
        if "CSV Error" in text:
            # DuckDB quotes the row, and a row's values must not reach an alert.
            kept = [line for line in text.splitlines() if line.startswith(("Invalid", "Expected", "Value", "  file ="))]
            return describe(MeasurementError(". ".join([*(line.strip().rstrip(".") for line in kept), ADVICE])))
        return describe(MeasurementError(text.partition("\n\nLINE ")[0].removeprefix("Invalid Input Error: ")))


@lru_cache(maxsize=256)  # A wide file has few different types.
def _datatype(name: str) -> exp.DataType:
    if name.startswith("ENUM") or name == '"NULL"':
        name = "VARCHAR"
    # sqlglot does not know the type in which pandas 2 writes times with a zone.
    name = re.sub(r"\bTIMESTAMPTZ_NS(?=$|[,)\[])", "TIMESTAMPTZ", name)
    try:
        return exp.DataType.build(name, dialect="duckdb", udt=True)
    except SqlglotError:
        return exp.DataType.build("unknown")
