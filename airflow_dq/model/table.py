"""The table that a metric is given, the queries that it asks for, and the measurement that it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from airflow_dq.model.dataset import Dataset
from airflow_dq.model.evidence import Evidence, Faults
from airflow_dq.model.numbers import Number
from airflow_dq.model.period import Period
from airflow_dq.model.run import Run

if TYPE_CHECKING:
    from sqlglot import exp

Expr: TypeAlias = "exp.Expr"
"""sqlglot's expression, named here so that annotations do not import sqlglot while a DAG is parsed."""
DATASET = "dq_dataset"
"""The placeholder that `{{ dataset }}` renders as. It is later replaced by the dataset's rows."""
NO_COLUMNS = "dq_no_columns"
"""The placeholder column of a dataset that is so empty that its columns are unknown."""
TEXT_PREFIX = "dq_text:"
"""In the relation of a CSV or JSON file, each typed column has a second one, named with this, that holds its text."""

Kind = Literal["integer", "decimal", "float", "text", "boolean", "date", "timestamp", "timestamptz", "struct", "other"]


@dataclass(frozen=True)
class Column:
    name: str
    type: exp.DataType
    kind: Kind
    path: tuple[str, ...]
    """The column's name, then the struct fields that lead to it."""
    root: exp.DataType | None = None
    """For a struct's field, the type of the column that holds it."""
    text: Column | None = None
    """For a number, boolean or time of a CSV or JSON file: the same column as the file writes it."""
    inferred: bool = False
    """Whether its type was worked out from this period's text, and so may be another in the next."""

    @property
    def numeric(self) -> bool:
        return self.kind in ("integer", "decimal", "float")


@dataclass(frozen=True)
class Aggregate:
    """One value over the rows. Aggregates with the same `keys` and `filter` share a scan."""

    expression: Expr
    keys: tuple[Expr, ...] = ()
    """If given, `expression` is over one row per key, with the columns k0, k1... and its row count n."""
    filter: Expr | None = None


@dataclass(frozen=True)
class Duplicates:
    """The exact number of rows beyond the first of each key. An engine may have a fast way to show there are none."""

    keys: tuple[Expr, ...]
    filter: Expr | None = None
    distinct: bool = False
    """Whether each key that repeats counts once."""
    rows: Aggregate | None = field(default=None, compare=False)
    """A count that includes all of its rows. The fastest way depends on how many they are."""


@dataclass(frozen=True)
class Query:
    """The rows of a query of the metric's own, at most `limit` of them."""

    tree: Expr
    limit: int = 2


Need = Aggregate | Duplicates | Query


@dataclass(frozen=True)
class Measurement:
    """A value, or the reason why there is none: `value=None` alone means `no_data`."""

    value: Number | None = None
    note: str = ""
    """Shown in brackets after the verdict, like "472 of 930 rows". It reaches alerts, so it holds no row's values."""
    status: Literal["error", "skipped", "no_baseline"] | None = None
    final: bool = True
    """False while the value can still grow. Only `max` is checked then."""
    detail: Mapping[str, Any] = field(default_factory=dict)
    """JSON that is kept with the result."""
    evidence: Evidence | None = field(default=None, repr=False)
    absent: bool = False
    """True if the error is that a file, table or column does not exist."""
    rows: int | None = None
    sql: tuple[str, ...] = ()
    seconds: float = 0.0
    method: str | None = field(default=None, kw_only=True)
    """How it was measured, if not by reading every row."""


class Table(Protocol):
    """One period of a dataset, narrowed by the metric's `where`. All SQL here is Spark SQL."""

    @property
    def dataset(self) -> Dataset: ...

    @property
    def log(self) -> list[str]:
        """The SQL that has run."""

    @property
    def run(self) -> Run: ...
    @property
    def period(self) -> Period: ...
    @property
    def columns(self) -> Sequence[Column]: ...
    @property
    def engine(self) -> Any: ...

    @property
    def dated(self) -> bool:
        """Whether the dataset selects different rows in different periods."""

    def column(self, name: str) -> Column:
        """A column or a dotted struct field, in any letter case. Raises, naming the nearest, if there is none."""

    def sql(self, template: str, **parts: Any) -> Expr:
        """Trusted SQL with its `:name` placeholders filled by trees, columns, values or lists of them.

        `CAST(:column AS STRING)` is the text that a CSV or JSON file has for the column.
        """

    def schema_type(self, column: Column) -> exp.DataType:
        """The type to record. A file's decimals are `double` here, since their scale changes with each day's values."""

    def exported(self, column: Column) -> Expr:
        """The column in its `schema_type`, for Python code, in which a Decimal does not mix with a float."""

    def literal(self, value: Any, column: Column) -> Expr:
        """A user's value, as the column's type."""

    def condition(self, sql: str, dialect: str | None = None) -> Expr:
        """A user's expression over the columns."""

    def query(self, sql: str, dialect: str | None = None, exported: bool = False) -> Expr:
        """A user's query, in which `{{ dataset }}` was rendered. With `exported`, its rows are for Python code."""

    def select(self, *expressions: Column | Expr) -> exp.Select:
        """A query of these rows."""

    def count(self, condition: Expr | None = None) -> Aggregate:
        """The number of rows, or of those where the condition is true."""

    def count_apart(self, condition: Expr) -> Aggregate:
        """The same in a scan of its own, for a condition with a subquery."""

    def aggregate(self, function: str, value: Column | Expr, *arguments: Any) -> Aggregate:
        """An aggregate function that leaves NULL out, like `max`."""

    def per_key(self, keys: Sequence[Column | Expr], template: str, **parts: Any) -> Aggregate:
        """An aggregate over the keys' frequencies: `k0`, `k1`... are the key, and `n` its rows."""

    def distinct(self, value: Column | Expr) -> Aggregate:
        """The number of different values, in the shared scan where that is cheap."""

    def duplicates(self, keys: Sequence[Column]) -> Duplicates: ...

    def other(self, dataset: Dataset) -> Table:
        """Another dataset on the same engine."""

    def beside(self, dataset: Dataset) -> Table:
        """Another dataset on its own engine, narrowed by the same `where`."""

    def measure(self, metric: Any) -> Measurement:
        """Measure another `DataMetric` on these rows, in separate scans."""

    def faults(self, metric: Any) -> Faults:
        """The keys of the rows that fail a `mismatch_count` or a `valid_rate`."""

    def at(self, period: Period) -> Table | None:
        """The same dataset in another period; None if its templates render the same there, or it has no files."""

    def before(self) -> Table | None:
        """All the dataset's earlier rows; None unless only its window, or a partition that sorts by time, is dated."""

    def fetch(self, query: Expr) -> list[tuple[Any, ...]]:
        """Run a query now, outside any shared scan."""
