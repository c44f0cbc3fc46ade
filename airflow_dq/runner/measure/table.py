"""One period of a dataset, as metrics see it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Protocol

from sqlglot import exp

from airflow_dq.engines.base import Engine, aliased
from airflow_dq.model.dataset import Dataset, RenderedWindow
from airflow_dq.model.definition import changed
from airflow_dq.model.errors import MeasurementError, Missing, did_you_mean
from airflow_dq.model.evidence import Faults
from airflow_dq.model.metric import DataMetric, Measurement
from airflow_dq.model.period import Period
from airflow_dq.model.run import Run
from airflow_dq.model.secrets import excerpt, mask
from airflow_dq.model.snapshot import Snapshot
from airflow_dq.model.table import DATASET, NO_COLUMNS, TEXT_PREFIX, Aggregate, Column, Duplicates
from airflow_dq.runner.measure import windows
from airflow_dq.runner.measure.file_text import is_tested_as_text, use_text
from airflow_dq.runner.measure.sources import Source, Sources
from airflow_dq.runner.templates import Renderer
from airflow_dq.sql import builder, references
from airflow_dq.sql.transpiler import parse, types

# Going back by these numbers of periods changes every part of a date.
_PROBES = (1, 15, 45, 400)


class NestedMeasurer(Protocol):
    """Runs the further queries that a metric asks its table for while it is measured."""

    def measure_within(self, table: PeriodTable, metric: DataMetric) -> Measurement: ...

    def failed_keys(self, table: PeriodTable, metric: DataMetric) -> Faults: ...


@dataclass(frozen=True, eq=False)
class PeriodTable:
    """Implements `model.table.Table`."""

    sources: Sources
    written: Dataset
    dataset: Dataset
    """Rendered."""
    run: Run
    metric: DataMetric | None = None
    """As written. Its `where` narrows the rows."""
    segment: tuple[tuple[str, str | None], ...] = ()
    extra: tuple[exp.Expr, ...] = ()
    host: Engine | None = None
    """The engine, where it is not the dataset's own."""
    schema_of: PeriodTable | None = None
    """A table with the same columns that is open already."""
    log: list[str] = field(default_factory=list)
    """The SQL that was run for it."""
    measurer: NestedMeasurer | None = None
    """Set while a metric is measured."""

    @classmethod
    def of(cls, sources: Sources, dataset: Dataset, run: Run, metric: DataMetric | None = None) -> PeriodTable:
        return cls(sources, dataset, Renderer(run, dataset).dataset(dataset), run, metric)

    @property
    def period(self) -> Period:
        return self.run.period(self.written)

    @cached_property
    def source(self) -> Source:
        return self.sources.source(self.dataset, self.run, self.host)

    @property
    def engine(self) -> Engine:
        return self.source.engine

    @cached_property
    def columns(self) -> Sequence[Column]:
        if self.schema_of:
            return self.schema_of.columns
        found = [Column(name, kind, builder.kind_of(kind), (name,)) for name, kind in self.source.find()[1]]
        texts = {each.name.removeprefix(TEXT_PREFIX): each for each in found if each.name.startswith(TEXT_PREFIX)}
        declared = {name.casefold() for name in self.dataset.options.types} if self.dataset.options else ()
        return [
            replace(each, text=texts[each.name], inferred=each.name.casefold() not in declared)
            if each.name in texts
            else each
            for each in found
            if not each.name.startswith(TEXT_PREFIX)
        ]

    @property
    def seen(self) -> tuple[tuple[str, str], ...]:
        """The columns and their types, if they have been asked for. This asks nothing of the engine."""
        known = "columns" in vars(self) and not self.blank
        return tuple((column.name, self.schema_type(column).sql("spark")) for column in self.columns) if known else ()

    @property
    def snapshot(self) -> Snapshot | None:
        """The version of a Delta or Iceberg table, if it has been read. This asks nothing of the engine."""
        return self.source.snapshot if "source" in vars(self) else None

    @property
    def blank(self) -> bool:
        return [column.name for column in self.columns] == [NO_COLUMNS]

    @cached_property
    def dated(self) -> bool:
        return any(self._rendered_at(self.period.back(times=back)) != self.dataset for back in (1, 400))

    def column(self, name: str) -> Column:
        if found := _find(name, self.columns):
            return found
        names = [each.name for column in self.columns for each in _with_fields(column)]
        hint = did_you_mean(name, names, 0.5) or f" It has {', '.join(names[:20])}{'...' * (len(names) > 20)}"
        raise Missing(f"{self.dataset.label} has no column {'that matches ' * ('*' in name)}'{name}'.{hint}")

    def sql(self, template: str, **parts: Any) -> exp.Expr:
        return builder.fill(template, parts)

    def schema_type(self, column: Column) -> exp.DataType:
        return builder.stable_type(column)

    def exported(self, column: Column) -> exp.Expr:
        return builder.as_type(column, self.schema_type(column))

    def literal(self, value: Any, column: Column) -> exp.Expr:
        return builder.literal(value, column, self.period.timezone)

    def condition(self, sql: str, dialect: str | None = None) -> exp.Expr:
        tree = parse(sql, dialect or self.dataset.dialect)
        if isinstance(tree, exp.Select | exp.SetOperation | exp.Alias):
            raise MeasurementError(f"a condition on a row is needed here, like amount > 0, not {excerpt(sql)}")
        self._check(tree, self.columns)
        holder, names = exp.Paren(this=tree), references.names_of(self.dataset)
        variables = {name.name.casefold() for each in holder.find_all(exp.Lambda) for name in each.expressions}
        for node in list(holder.find_all(exp.Column)):
            if not node.find_ancestor(exp.Select) and node.parts[0].name.casefold() not in variables:
                name = ".".join(part.name for part in node.parts)
                own = references.unqualified(node, names) or name
                column = _find(name, self.columns) or self.column(own)
                node.replace(builder.node(column.text if column.text and is_tested_as_text(node) else column))
        if outer := self._outer_references(holder):
            references.rename_sources(holder, builder.ALIAS, "dq_inner")
        for node, column in outer:
            node.replace(builder.node(column))
        return self._with_dataset(holder)

    def query(self, sql: str, dialect: str | None = None, exported: bool = False) -> exp.Expr:
        tree = parse(sql, dialect or self.dataset.dialect)
        if not isinstance(tree, exp.Query):
            raise MeasurementError(f"a query is needed here, like SELECT {mask(sql)[:100]} FROM {{{{ dataset }}}}")
        self._check(tree, self.columns if DATASET in sql else ())
        for node, column in self._outer_references(tree) if DATASET in sql else ():
            if references.source_of(node, DATASET):
                node.replace(builder.node(column, DATASET))
        return self._with_dataset(tree, exported)

    def _outer_references(self, tree: exp.Expr) -> list[tuple[exp.Column, Column]]:
        return references.outer_references(tree, self.dataset, lambda name: _find(name, self.columns))

    def _check(self, tree: exp.Expr, columns: Sequence[Column]) -> None:
        """Refuse, or warn of, SQL that is valid but unlikely to mean what its author meant."""
        doubts = references.check_double_quotes(tree, lambda name: _find(name, columns))
        for warning in (*doubts, *references.constant_conditions(tree)):
            self.sources.warn_once(f"{self.dataset.label}: {warning}")

    def _with_dataset(self, tree: exp.Expr, exported: bool = False) -> exp.Expr:
        # SQL that names a staged table must not pass on the rows that are about to be replaced.
        own = {DATASET, *(each.alias for each in tree.find_all(exp.CTE))}
        for node in [each for each in tree.find_all(exp.Table) if each.name and (each.db or each.name not in own)]:
            name = ".".join(part.sql("spark") for part in node.parts)
            if view := self.sources.view_of(self.engine, changed(self.dataset, table=name, path=None, dialect="spark")):
                relation = view[0].copy()
                relation.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this))
                relation.set("joins", node.args.get("joins"))
                node.replace(relation)
        for node in [each for each in tree.find_all(exp.Table) if each.name == DATASET]:
            value = self.exported if exported else builder.node
            texts = use_text(node, self.columns, lambda name: _find(name, self.columns))
            rows = self.select(*(exp.alias_(value(each), each.name, quoted=True) for each in (*self.columns, *texts)))
            alias = node.args.get("alias") or exp.TableAlias(this=exp.to_identifier(DATASET))
            node.replace(exp.Subquery(this=rows, alias=alias, joins=node.args.get("joins")))
            # Engines differ in whether the case of a name counts.
            for column in tree.find_all(exp.Column):
                found = _find(column.name, self.columns) if isinstance(column.this, exp.Identifier) else None
                if found and self.engine.sql_dialect.needs_quotes(found.name):
                    column.set("this", exp.to_identifier(found.name, quoted=True))
        return tree

    @cached_property
    def where(self) -> exp.Expr | None:
        """The metric's own filter."""
        if not (self.metric and self.metric.where):
            return None
        dialect = self.metric.dialect or self.dataset.dialect
        return replace(self, metric=None).condition(
            Renderer(self.run, self.written).sql(self.metric.where, dialect), dialect
        )

    @cached_property
    def filters(self) -> list[exp.Expr]:
        """What picks the period's rows, and the segment's."""
        if self.blank:
            return []
        if self.dataset.query and '"' in self.dataset.query:
            self._check(parse(self.dataset.query, self.dataset.dialect), self.columns)
        found = [test for key, value in self.dataset.partition.items() for test in self._partition(key, value)]
        found += self._window()
        if self.dataset.where:
            whole = replace(self, dataset=changed(self.dataset, where=None), metric=None)
            found += builder.conjuncts(whole.condition(self.dataset.where))
        for name, value in self.segment:
            found.append(self.sql("CAST(:key AS STRING) <=> :value", key=self.segment_key(name), value=value))
        return [*found, *self.extra]

    def segment_key(self, name: str) -> exp.Expr:
        """A file's decimals lose their last zeros, since the scale that it suggests may be another tomorrow."""
        column = self.column(name)
        if column.kind == "decimal" and self.schema_type(column) != column.type:
            return self.sql(r"regexp_replace(CAST(:key AS STRING), r'\.?0+\z', '')", key=builder.node(column))
        return builder.node(column)

    def _window(self) -> list[exp.Expr]:
        if (window := self.dataset.window) is None:
            return []
        assert isinstance(window, RenderedWindow)
        return windows.conditions(self, window, has_types=self.engine.sql_dialect.has_types)

    def _partition(self, key: str, value: Any) -> list[exp.Expr]:
        column = self.column(key)
        if column.kind in ("timestamp", "timestamptz") and re.fullmatch(r"\d{4}-\d\d-\d\d|\d{8}", str(value)):
            day = date.fromisoformat(str(value))
            low, high = (self.literal(each, column) for each in (day, day + timedelta(days=1)))
            return [self.sql(":key >= :low", key=column, low=low), self.sql(":key < :high", key=column, high=high)]
        return [self.sql(":key = :value", key=column, value=self.literal(value, column))]

    def scan(self, expressions: Sequence[Column | exp.Expr], *conditions: exp.Expr | None) -> exp.Select:
        """A query of the whole relation, with only these conditions."""
        if not expressions and any(each.text for each in self.columns):
            expressions = [self.exported(each).as_(each.name, quoted=True) for each in self.columns]
        query = exp.Select(expressions=[builder.node(each) for each in expressions] or [exp.Star()])
        query.from_(aliased(self.source.find()[0], builder.ALIAS), copy=False)
        return query.where(condition, copy=False) if (condition := builder.all_of(*conditions)) else query

    def select(self, *expressions: Column | exp.Expr) -> exp.Select:
        return self.scan(expressions, *self.filters, self.where)

    def _within(self, value: Column | exp.Expr) -> Column | exp.Expr:
        return value if self.where is None else self.sql("IF(:where, :value, NULL)", where=self.where, value=value)

    def count(self, condition: exp.Expr | None = None) -> Aggregate:
        if condition is None and self.where is None:
            return Aggregate(self.sql("count(*)"))
        return self.aggregate("count", self.sql("1" if condition is None else "IF(:test, 1, NULL)", test=condition))

    def count_apart(self, condition: exp.Expr) -> Aggregate:
        return Aggregate(self.sql("count(*)"), filter=builder.all_of(self.where, condition))

    def aggregate(self, function: str, value: Column | exp.Expr, *arguments: Any) -> Aggregate:
        parts = {f"a{at}": part for at, part in enumerate((self._within(value), *arguments))}
        return Aggregate(self.sql(f"{function}({', '.join(f':{name}' for name in parts)})", **parts))

    def per_key(self, keys: Sequence[Column | exp.Expr], template: str, **parts: Any) -> Aggregate:
        return Aggregate(self.sql(template, **parts), tuple(map(builder.node, keys)), self.where)

    def distinct(self, value: Column | exp.Expr) -> Aggregate:
        if self.engine.shares_distinct:
            return Aggregate(self.sql("count(DISTINCT :value)", value=self._within(value)))
        return self.per_key([value], "count(k0)")

    def duplicates(self, keys: Sequence[Column]) -> Duplicates:
        return Duplicates(tuple(map(builder.node, keys)), self.where, rows=self.count())

    def other(self, dataset: Dataset) -> PeriodTable:
        """`dataset` is a field of the rendered metric, so it is rendered already."""
        if dataset.conn_id not in (None, self.dataset.conn_id):
            raise MeasurementError(f"{dataset.label} must be on the same connection as {self.dataset.label}")
        dataset = changed(dataset, timezone=dataset.timezone or self.period.timezone)
        return PeriodTable(
            self.sources, dataset, dataset, self.run, host=self.engine, log=self.log, measurer=self.measurer
        )

    def beside(self, dataset: Dataset) -> PeriodTable:
        if self.segment:
            raise MeasurementError("'by' would miss a segment that only the source has: use 'where'")
        dataset = changed(dataset, timezone=dataset.timezone or self.period.timezone)
        # The `where` is the target's, and so is the period that its templates see.
        written = changed(dataset, grain=self.period.grain, timezone=self.period.timezone)
        return PeriodTable(self.sources, written, dataset, self.run, self.metric, log=self.log, measurer=self.measurer)

    def measure(self, metric: DataMetric) -> Measurement:
        assert self.measurer
        where = () if self.blank or self.where is None else (self.where,)
        measured = self.measurer.measure_within(replace(self, metric=None, extra=where), metric)
        self.log.extend(measured.sql)
        return measured

    def faults(self, metric: DataMetric) -> Faults:
        assert self.measurer
        return self.measurer.failed_keys(self, metric)

    def _rendered_at(self, period: Period) -> Dataset:
        return Renderer(self.run.shifted(self.period, period), self.written).dataset(self.written)

    def at(self, period: Period) -> PeriodTable | None:
        dataset = self._rendered_at(period)
        table = replace(self, dataset=dataset, run=self.run.shifted(self.period, period), schema_of=None)
        try:
            return None if dataset == self.dataset or table.blank else table
        except Missing:
            return None

    def before(self) -> PeriodTable | None:
        probes = [self.dataset, *(self._rendered_at(self.period.back(times=back)) for back in _PROBES)]
        whole = changed(self.dataset, window=None)
        if self.dataset.window and all(changed(each, window=None) == whole for each in probes):
            earlier = self.sql("NOT :started", started=self._window()[0])
            return replace(self, dataset=whole, extra=(earlier,), schema_of=None)
        if any(changed(each, partition={}) != changed(self.dataset, partition={}) for each in probes):
            return None
        keys = [key for key, value in self.dataset.partition.items() if any(p.partition[key] != value for p in probes)]
        numeric = {key: self.column(key).numeric for key in keys}
        order = [[int(p.partition[key]) if numeric[key] else p.partition[key] for key in keys] for p in probes]  # type: ignore[arg-type]
        if not keys or order != sorted(order, reverse=True):
            return None
        earlier = self.sql("false")
        for key in reversed(keys):
            column = self.column(key)
            value = self.literal(self.dataset.partition[key], column)
            test = ":key < :value" if key == keys[-1] else ":key < :value OR (:key = :value AND :rest)"
            earlier = self.sql(test, key=column, value=value, rest=earlier)
        fixed = {key: value for key, value in self.dataset.partition.items() if key not in keys}
        return replace(self, dataset=changed(self.dataset, partition=fixed), extra=(earlier,), schema_of=None)

    def fetch(self, query: exp.Expr, limit: int | None = None) -> list[tuple[Any, ...]]:
        self.log.append(sql := self.engine.sql(query))
        return self.source.fetch(sql, limit)


def _fields(column: Column) -> list[Column]:
    members = ((each.name, each.args["kind"]) for each in column.type.expressions) if column.kind == "struct" else ()
    root = column.root or column.type
    texts = {each.path[-1]: each for each in _fields(column.text)} if column.text else {}
    return [
        Column(
            f"{column.name}.{n}", kind, builder.kind_of(kind), (*column.path, n), root, texts.get(n), column.inferred
        )
        for n, kind in members
    ]


def _with_fields(column: Column) -> list[Column]:
    return [column, *(each for member in _fields(column) for each in _with_fields(member))]


def _find(name: str, columns: Sequence[Column]) -> Column | None:
    known = [each for column in columns for each in _with_fields(column)] if "." in name else columns
    if exact := next((column for column in known if column.name == name), None):
        return exact
    matches = [column for column in known if column.name.casefold() == name.casefold()]
    if len(matches) > 1:
        raise MeasurementError(
            f"'{name}' could be {' or '.join(repr(each.name) for each in matches)}: spell it exactly"
        )
    return matches[0] if matches else _json_field(name, columns)


def _json_field(name: str, columns: Sequence[Column]) -> Column | None:
    """A JSON column has no list of fields, so any name after it is one."""
    holder, _, key = name.rpartition(".")
    found = _find(holder, columns) if holder and key else None
    if not found or not (types.is_json(found.type) or types.is_json(found.root)):
        return None
    return Column(f"{found.name}.{key}", types.TEXT, "text", (*found.path, key), found.root or found.type)
