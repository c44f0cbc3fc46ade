"""PySpark: in this process, on a cluster, or behind Spark Connect."""

import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote
from uuid import uuid4

from sqlglot import exp

from airflow_dq.engines.base import Rows, Schema, data_type
from airflow_dq.engines.connection import Connection
from airflow_dq.engines.formats.listing import FileSet, TableFolder
from airflow_dq.engines.remote import RemoteEngine
from airflow_dq.engines.row_hashes import all_differ, hashes, is_compound, repeats
from airflow_dq.engines.spark.files import footers, read, table_location
from airflow_dq.engines.spark.keys import by_hash, collect_hashes, most_collected
from airflow_dq.engines.spark.sessions import configure, is_connect, private_session, share
from airflow_dq.engines.spark.snapshots import pin_path, pin_table
from airflow_dq.engines.spark.versions import from_pandas, in_session, interrupter
from airflow_dq.model.dataset import Dataset
from airflow_dq.model.errors import MeasurementError
from airflow_dq.model.secrets import describe
from airflow_dq.model.snapshot import TABLE_FORMATS, Snapshot
from airflow_dq.model.table import Table

if TYPE_CHECKING:
    from airflow_dq.engines.data_files import DataFiles

SETTINGS = {
    # What SQL means, whatever the user's session or the server says.
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.legacy.ctePrecedencePolicy": "CORRECTED",
    # A check must not pass on the files that happen to be readable.
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    # Without it, files in an encoding like cp1252 are refused.
    "spark.sql.legacy.javaCharsets": "true",
    # Past its default of 100, a scan's aggregates are interpreted, at several times the cost.
    "spark.sql.codegen.maxFields": "1000",
}
_LOST = re.compile(
    r"StatusCode\.UNAVAILABLE|RETRIES_EXCEEDED|INVALID_HANDLE\.|stopped SparkContext|SparkContext (was|has been) shut"
    r"|Answer from Java side is empty|Error while (sending|receiving)|An error occurred while calling [\w.:$]+$"
)
_STACK = re.compile(r"\n\s*(at |JVM stacktrace:|== SQL|== DataFrame|'?Project |'?Aggregate |'?GlobalLimit )|;\n")
_WRAPPING = re.compile(
    r"(\[[A-Z_.]+\] )?org\.apache\.[\w.$]+Exception: |Error running query: |An error occurred while calling \S+\s+: "
)


@dataclass
class _Session:
    spark: Any
    interrupt: Callable[[], Any]
    resources: ExitStack
    views: set[str] = field(default_factory=set)

    def close(self) -> None:
        self.resources.close()


class SparkEngine(RemoteEngine):
    dialect = "spark"
    max_aggregates = 250

    def __init__(self, session: Any = None, remote: str | None = None, conf: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self._origin = session
        self._remote = remote
        self._conf = conf or {}
        # Kept as functions, so that a session that is made again after a fault has them too.
        self._views: dict[str, Callable[[Any, str], None]] = {}
        self._pinned: dict[tuple[str | None, ...], tuple[exp.Expr, Snapshot]] = {}
        self._listed: dict[str, FileSet] = {}
        self._verifiers: dict[str, Callable[[Any], None]] = {}
        """By the name of each table that is pinned, but cannot be read by its version."""

    @classmethod
    def from_connection(cls, connection: Connection) -> "SparkEngine":
        extra = connection.extra
        conf = {key: str(value) for key, value in extra.items() if key.startswith("spark.")}
        address = (connection.host or "") + (f":{connection.port}" if connection.port else "")
        if connection.conn_type == "spark_connect":
            given = {"user_id": connection.login, "token": connection.password, "use_ssl": extra.get("use_ssl")}
            parameters = "".join(f";{key}={quote(str(value))}" for key, value in given.items() if value)
            return cls(remote=f"sc://{address.removeprefix('sc://')}/{parameters}", conf=conf)
        if address:
            conf["spark.master"] = f"spark://{address}" if connection.port and "://" not in address else address
        if extra.get("queue"):
            conf["spark.yarn.queue"] = extra["queue"]
        return cls(conf=conf)

    def native(self, query: exp.Expr) -> Any:
        with self.running():
            return self._with_frame(self.sql(query), lambda frame: frame)

    def to_dataframe(self, query: exp.Expr) -> Any:
        """The query's rows as a DataFrame of the session that the engine was given, so that it outlives the engine."""
        session, sql = self._origin, self.sql(query)
        if not is_connect(session):
            frame = self.native(query)
            return type(frame)(in_session(frame, session), session)
        with self.running():
            # A Connect plan looks its views up each time it runs, so they have to stay.
            for name in (name for name in self._views if name in sql):
                self._views[name](session, name)
            return session.sql(sql)

    def _connect(self) -> _Session:
        with ExitStack() as stack:
            spark = stack.enter_context(private_session(self._origin, self._remote, self._conf))
            for key, value in self._conf.items():
                if key.startswith("spark.sql.") and spark.conf.isModifiable(key):
                    spark.conf.set(key, value)
            configure(spark, SETTINGS)
            return _Session(spark, interrupter(spark), stack.pop_all())

    def proves_unique(self, table: Table, rows: exp.Select, at_most: float) -> bool:
        hashed = hashes(rows, "xxhash64({})")
        with self.running(table.dataset.timeout):
            schema = self._with_frame(self.sql(rows), lambda frame: frame.schema)
            # Texts that a collation holds equal have different hashes, and so have maps that differ only in order.
            if re.search(" collate |map<", schema.simpleString()):
                return False
            if at_most < self._call(lambda session: most_collected(session.spark)):
                table.log.append(sql := self.sql(hashed))
                return all_differ(self._with_frame(sql, collect_hashes))
            hint = self._call(lambda session: by_hash(session.spark))
        return is_compound(rows) and not table.fetch(repeats(hashed.hint(hint, dialect="spark")))

    def pinned(self, dataset: Dataset) -> tuple[exp.Expr, Snapshot | None]:
        key = (dataset.table, dataset.path, dataset.format)
        if key not in self._pinned:
            relation, snapshot = self._pin_path(dataset) if dataset.table is None else self._pin_table(dataset)
            if snapshot is None:
                return relation, None
            self._pinned[key] = relation, snapshot
        return self._pinned[key]

    def unpin(self) -> None:
        self._pinned.clear()
        self._verifiers.clear()

    def _pin_path(self, dataset: Dataset) -> tuple[exp.Expr, Snapshot | None]:
        if dataset.format in TABLE_FORMATS:
            kind = dataset.format
        else:
            try:
                return self.relation(dataset), None
            except TableFolder as found:
                kind = found.format_of(dataset)
        with self.running(dataset.timeout):
            location = self._call(lambda session: table_location(session.spark, kind, dataset.path or ""))
            snapshot, rows = self._call(lambda session: pin_path(session.spark, kind, location))
            return self._view(lambda spark, name: rows(spark).createTempView(name)), snapshot

    def _pin_table(self, dataset: Dataset) -> tuple[exp.Expr, Snapshot | None]:
        relation = self.relation(dataset)
        name = self.sql(relation)
        with self.running(dataset.timeout):
            table = self._call(lambda session: pin_table(session.spark, name))
        if table is None:
            return relation, None
        if dataset.format not in (None, table.snapshot.format):
            raise MeasurementError(f"the format of {dataset.table} is {table.snapshot.format}, not {dataset.format}")
        if table.verify:
            self._verifiers[name] = table.verify
        else:
            relation.set(
                "version", exp.Version(this="VERSION", kind="AS OF", expression=exp.convert(table.snapshot.id))
            )
        return relation, table.snapshot

    def _files(self, dataset: Dataset) -> exp.Expr:
        def create(spark: Any, name: str) -> None:
            frame, self._listed[name] = read(spark, dataset)
            frame.createTempView(name)

        return self._view(create)

    def data_files(self, relation: exp.Expr, least_bytes: int) -> "DataFiles | None":
        files = self._listed.get(relation.name)
        return footers(files) if files and files.is_large_parquet(least_bytes) else None

    def _frame(self, frame: Any) -> exp.Expr:
        if hasattr(type(frame), "sparkSession"):
            return self._view(lambda spark, name: share(frame, spark, name, SETTINGS))
        if not hasattr(frame, "iloc"):
            raise MeasurementError("Spark reads only Spark and pandas DataFrames: leave out 'engine' and 'conn_id'")
        return self._view(lambda spark, name: from_pandas(spark, frame).createTempView(name))

    def _view(self, create: Callable[[Any, str], None]) -> exp.Expr:
        name = f"dq_{uuid4().hex[:12]}"
        self._views[name] = create
        self._call(lambda session: self._create_views(session, name))
        return exp.to_table(name)

    def _create_views(self, session: _Session, sql: str) -> None:
        for name in [name for name in self._views if name in sql and name not in session.views]:
            self._views[name](session.spark, name)
            session.views.add(name)

    def _with_frame(self, sql: str, use: Callable[[Any], Any]) -> Any:
        def run(session: _Session) -> Any:
            self._create_views(session, sql)
            found = use(session.spark.sql(sql))
            for name in (name for name in self._verifiers if name in sql):
                self._verifiers[name](session.spark)
            return found

        return self._call(run)

    def _columns(self, query: exp.Select) -> Schema:
        schema = self._with_frame(self.sql(query), lambda frame: frame.schema)
        return [(column.name, _type(column.dataType)) for column in schema]

    def _fetch(self, sql: str, limit: int | None) -> Rows:
        rows: Rows = self._with_frame(sql, lambda frame: _collect(frame if limit is None else frame.limit(limit)))
        return rows

    def _stop(self, connection: _Session) -> None:
        connection.interrupt()

    def _is_connection_fault(self, error: Exception) -> bool:
        return isinstance(error, ConnectionError) or bool(_LOST.search(str(error)))

    def _explain(self, error: Exception) -> str:
        if "JAVA_GATEWAY_EXITED" in str(error):
            return "Spark did not start. It needs Java 17 or later, on the PATH or in JAVA_HOME"
        return java_error(str(error))


def java_error(message: str) -> str:
    """A Java error as one masked line: without its stack, query plan and class names, and with its deepest cause."""
    causes = re.findall(r"^Caused by: (.+)", message, re.MULTILINE)
    first = _STACK.split(message, 1)[0]
    if causes and _WRAPPING.sub("", causes[-1]).partition(";")[0] not in first:
        first += f" Cause: {causes[-1]}"
    return describe(MeasurementError(_WRAPPING.sub("", first)))


def _collect(frame: Any) -> Rows:
    if is_connect(frame.sparkSession):
        # collect() would give an instant in local time, where one hour a year stands for two.
        table = frame.toDF(*(f"c{at}" for at in range(len(frame.columns)))).toArrow()
        return list(zip(*(column.to_pylist(maps_as_pydicts="lossy") for column in table.columns), strict=True))
    rows = frame.collect()
    instants = [column.dataType.typeName() == "timestamp" for column in frame.schema]
    return [tuple(_to_python(value, instant) for value, instant in zip(row, instants, strict=True)) for row in rows]


def _to_python(value: Any, instant: bool = False) -> Any:
    if instant and isinstance(value, datetime):
        return value.astimezone(UTC)
    if hasattr(value, "asDict"):
        return value.asDict(recursive=True)
    if isinstance(value, list):
        return [_to_python(item) for item in value]
    return bytes(value) if isinstance(value, bytearray) else value


def _type(spark_type: Any) -> exp.DataType:
    """Built piece by piece, as Spark's own text of a struct does not quote odd field names."""
    parts: list[exp.Expr]
    match spark_type.typeName():
        case "struct":
            parts = [exp.ColumnDef(this=exp.to_identifier(f.name), kind=_type(f.dataType)) for f in spark_type.fields]
        case "array":
            parts = [_type(spark_type.elementType)]
        case "map":
            parts = [_type(spark_type.keyType), _type(spark_type.valueType)]
        case _:
            return data_type(re.sub(r" collate .*", "", spark_type.simpleString()), "spark")
    return exp.DataType(this=exp.DType[spark_type.typeName().upper()], expressions=parts, nested=True)
