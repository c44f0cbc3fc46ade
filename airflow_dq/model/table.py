"""What a metric is given, and what it declares in return. The runner does the running."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from sqlglot import exp

    from airflow_dq.model.dataset import Dataset
    from airflow_dq.model.evidence import Faults
    from airflow_dq.model.metric import DataMetric, Measurement
    from airflow_dq.model.period import Period
    from airflow_dq.model.run import Run

DATASET = "dq_dataset"
"""What `{{ dataset }}` renders as, until the tree has the rows in its place."""
NO_COLUMNS = "dq_no_columns"
"""The one column of a dataset that is too empty to tell its own."""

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

    @property
    def numeric(self) -> bool:
        return self.kind in ("integer", "decimal", "float")


@dataclass(frozen=True)
class Aggregate:
    """One value over the rows. Aggregates with the same `keys` and `filter` share a scan."""

    expression: exp.Expr
    keys: tuple[exp.Expr, ...] = ()
    """If given, `expression` is over one row per key, with the columns k0, k1... and its row count n."""
    filter: exp.Expr | None = None


@dataclass(frozen=True)
class Duplicates:
    """The exact number of rows beyond the first of each key, which an engine may know a fast way to."""

    keys: tuple[exp.Expr, ...]
    filter: exp.Expr | None = None


@dataclass(frozen=True)
class Query:
    """The rows of a query of the metric's own, at most `limit` of them."""

    tree: exp.Expr
    limit: int = 2


Need = Aggregate | Duplicates | Query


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
        """Whether another period would be other rows."""

    def column(self, name: str) -> Column:
        """A column or a dotted struct field, in any letter case. Raises, naming the nearest, if there is none."""

    def sql(self, template: str, **parts: Any) -> exp.Expr:
        """Trusted SQL with its `:name` placeholders filled by trees, columns, values or lists of them."""

    def literal(self, value: Any, column: Column) -> exp.Expr:
        """A user's value, as the column's type."""

    def condition(self, sql: str, dialect: str | None = None) -> exp.Expr:
        """A user's expression over the columns."""

    def query(self, sql: str, dialect: str | None = None) -> exp.Expr:
        """A user's query, in which `{{ dataset }}` was rendered."""

    def select(self, *expressions: Column | exp.Expr) -> exp.Select:
        """A query of these rows."""

    def count(self, condition: exp.Expr | None = None) -> Aggregate:
        """The number of rows, or of those where the condition is true."""

    def count_apart(self, condition: exp.Expr) -> Aggregate:
        """The same in a scan of its own, for a condition with a subquery."""

    def aggregate(self, function: str, value: Column | exp.Expr, *arguments: Any) -> Aggregate:
        """An aggregate function that leaves NULL out, like `max`."""

    def per_key(self, keys: Sequence[Column | exp.Expr], template: str, **parts: Any) -> Aggregate:
        """An aggregate over the keys' frequencies: `k0`, `k1`... are the key, and `n` its rows."""

    def distinct(self, value: Column | exp.Expr) -> Aggregate:
        """The number of different values, in the shared scan where that is cheap."""

    def duplicates(self, keys: Sequence[Column]) -> Duplicates: ...

    def other(self, dataset: Dataset) -> Table:
        """Another dataset on the same engine."""

    def beside(self, dataset: Dataset) -> Table:
        """Another dataset on its own engine, narrowed by the same `where`."""

    def measure(self, metric: DataMetric) -> Measurement:
        """Another metric of these rows, in scans of its own."""

    def faults(self, metric: DataMetric) -> Faults:
        """The keys that a `mismatch_count` or a `valid_rate` finds at fault."""

    def at(self, period: Period) -> Table | None:
        """The same dataset in another period; None if its templates render the same there, or it has no files."""

    def before(self) -> Table | None:
        """All the dataset's earlier partitions; None unless its partition alone is dated, and sorts by time."""

    def fetch(self, query: exp.Expr) -> list[tuple[Any, ...]]:
        """Run a query now, outside any shared scan."""
