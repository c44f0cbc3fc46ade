"""Finds the keys at which a table differs from its source, fetching only the buckets whose checksums differ."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from airflow_dq.model.errors import MeasurementError
from airflow_dq.model.evidence import Fault, Key
from airflow_dq.runner.measure.comparable import Field, field, key_column, key_of, near_keys, reader
from airflow_dq.runner.measure.table import PeriodTable
from airflow_dq.sql.checksums import checksum, has_checksums, joined, postgres_checksum, total
from airflow_dq.sql.transpiler import types

# The numbers of buckets and of parts are prime, so that keys which go up in steps of 10 or 4096 are spread evenly.
BUCKETS = 4093
MAX_FETCHED = 2_000_000
"""Rows of one side. Past it the tables are too unlike for a list of keys to be of use."""
# A split costs one more scan, and is made only while it saves many rows.
_PARTS, _ROWS_IN_A_PART, _FEW_ROWS = (61, 43, 31, 23, 17, 11, 7, 3), 32, 10_000
_CELLS_AT_ONCE = 1_000_000
_MOST_SUMMED = BUCKETS * _PARTS[0]
"""`sum_hashes` holds every bucket, even the empty ones."""

Row = tuple[Any, ...]


class _Side:
    def __init__(self, table: PeriodTable, fields: Sequence[Field], others: Sequence[Field], keys: int) -> None:
        """`others` are the same fields on the other side."""
        self.table, self.fields, self.keys = table, fields, keys
        self._pairs = list(zip(fields, others, strict=True))
        self.postgres_hash: tuple[str, int] | None = None
        """The function and its seed, if both sides can use it in place of MD5."""

    def _checksum(self, pairs: Sequence[tuple[Field, Field]]) -> exp.Expr:
        if not self.postgres_hash:
            return checksum(self.table, [(each.value, each.kind) for each, _ in pairs])
        return postgres_checksum(self.table, self._text(pairs), *self.postgres_hash)

    def _text(self, pairs: Sequence[tuple[Field, Field]]) -> exp.Expr:
        return joined(
            self.table, [(own.value, "plain" if _print_alike(own, other) else own.kind) for own, other in pairs]
        )

    def _bucket(self, buckets: int) -> exp.Expr:
        keys = self._pairs[: self.keys]
        is_number = [each.kind for pair in keys for each in pair] == ["integer", "integer"]
        number = self.fields[0].value if is_number else self._checksum(keys)
        return self.table.sql("coalesce(abs(:number % :buckets), -1)", number=number, buckets=buckets)

    def within(self, buckets: int, chosen: Collection[int]) -> exp.Expr:
        return self.table.sql(":bucket IN (:chosen)", bucket=self._bucket(buckets), chosen=sorted(chosen))

    def summaries(self, buckets: int, where: exp.Expr | None) -> dict[int, tuple[int, int]]:
        """The number of rows in each bucket, and the sum of their checksums."""
        found = None
        if self.postgres_hash and buckets <= _MOST_SUMMED:
            bucket = self.table.sql("CAST(:bucket AS BIGINT)", bucket=self._bucket(buckets))
            rows = self.table.select(bucket.as_("bucket"), self._text(self._pairs).as_("each_row"))
            rows = rows.where(where, copy=False)
            found = self.table.engine.sum_hashes(self.table, rows, buckets, self.postgres_hash[1])
        if found is None:
            found = self.table.fetch(self._sums(buckets, where))
        return {int(bucket): (count, int(summed) % 2**64) for bucket, count, summed in found}

    def _sums(self, buckets: int, where: exp.Expr | None) -> exp.Select:
        row = self._checksum(self._pairs)
        rows = self.table.select(self._bucket(buckets).as_("bucket"), row.as_("each_row")).where(where, copy=False)
        if self.table.engine.sql_dialect.sorts_to_group:
            rows = rows.offset(0, copy=False)
        sums = total(self.table, types.typed(exp.column("each_row"), types.BIGINT))
        query = exp.select("bucket", "count(*)", sums).from_(rows.subquery("hashed", copy=False), copy=False)
        return query.group_by("bucket", copy=False)

    def count(self) -> int:
        return int(self.table.fetch(self.table.select(exp.Count(this=exp.Star())))[0][0])

    def rows(self, where: exp.Expr | None) -> dict[Row, list[Row]]:
        named = (each.value.as_(f"c{at}") for at, each in enumerate(self.fields))
        by_key: dict[Row, list[Row]] = defaultdict(list)
        for row in map(reader(self.fields), self.table.fetch(self.table.select(*named).where(where, copy=False))):
            by_key[row[: self.keys]].append(row[self.keys :])
        return by_key


class Comparison:
    """A key's rows are compared as a multiset, so keys may repeat. NULL equals NULL, in a key too."""

    def __init__(
        self, source: PeriodTable, target: PeriodTable, keys: Sequence[str], columns: Sequence[str] | None
    ) -> None:
        self.tables = (target, source)
        if source.blank:
            raise MeasurementError(f"the source, {source.dataset.label}, has no files for this period")
        if target.blank:  # It has no columns either. The source's, with no rows, stand in.
            target = replace(source, extra=(exp.false(),))
        compared = [source.column(name) for name in keys]
        key_count = len(compared)
        others = source.columns if columns is None else map(source.column, columns)
        compared += [column for column in others if column.path not in [key.path for key in compared[:key_count]]]
        try:
            pairs = [(column, target.column(column.name)) for column in compared]
        except MeasurementError as error:
            hint = " To compare only some of the source's columns, list them in 'columns'." if columns is None else ""
            raise MeasurementError(f"{error}{hint}") from None
        in_source = [field(source, ours, theirs) for ours, theirs in pairs]
        in_target = [field(target, theirs, ours) for ours, theirs in pairs]
        self._source = _Side(source, in_source, in_target, key_count)
        self._target = _Side(target, in_target, in_source, key_count)
        self._sides = (self._source, self._target)
        self._names = [each.name for each in self._target.fields[key_count:]]
        self.columns = tuple(
            key_column(self.tables, self._target.fields[at], self._source.fields[at]) for at in range(key_count)
        )

    def faults(self, near: Collection[Key] = ()) -> Iterator[Fault]:
        """All of them; or, given some keys, at least those among them."""
        filters = [near and near_keys(side.table, side.fields, self.columns, near) for side in self._sides]
        if filters[0] and filters[1]:
            yield from self._compare(filters[0], filters[1])
        elif all(has_checksums(side.table) for side in self._sides):
            self._choose_hash()
            buckets, differing = self._narrow()
            for chosen in _chunks(differing, _CELLS_AT_ONCE // len(self._source.fields)):
                yield from self._compare(*(side.within(buckets, chosen) for side in self._sides))
        else:
            most = 5 * _CELLS_AT_ONCE // len(self._source.fields)
            if any(side.count() > most for side in self._sides):
                dialects = " and ".join(sorted({side.table.engine.dialect for side in self._sides}))
                raise MeasurementError(f"on {dialects} every row has to be fetched, and the limit is {most:,} rows")
            yield from self._compare(None, None)

    def _choose_hash(self) -> None:
        """MD5 takes PostgreSQL longer than sending the row would, so its own hash is used if the other side has it."""
        tables = [side.table for side in self._sides]
        if any(table.engine.sql_dialect.has_slow_md5 for table in tables):
            functions = [table.engine.postgres_hash(table.dataset.timeout) for table in tables]
            # With a new seed each time, no two rows have the same checksum in every run.
            seed = secrets.randbits(63)
            for side, function in zip(self._sides, functions, strict=True):
                side.postgres_hash = (function, seed) if function and all(functions) else None

    def _narrow(self) -> tuple[int, dict[int, int]]:
        """A number of buckets, and for those of them that differ the rows of the fuller side."""
        buckets, filters = BUCKETS, [None, None]  # type: int, Sequence[exp.Expr | None]
        while True:
            ours, theirs = (side.summaries(buckets, where) for side, where in zip(self._sides, filters, strict=True))
            differing = {
                bucket: max(ours.get(bucket, (0,))[0], theirs.get(bucket, (0,))[0])
                for bucket in ours.keys() | theirs.keys()
                if ours.get(bucket) != theirs.get(bucket)
            }
            rows = sum(differing.values())
            # Rows of one key stay together however often a bucket is split, so splitting has to end.
            parts = next((each for each in _PARTS if each * len(differing) * _ROWS_IN_A_PART <= rows), None)
            if rows <= _FEW_ROWS or not parts or len(differing) > BUCKETS or buckets > BUCKETS**2:
                break
            filters = [side.within(buckets, differing) for side in self._sides]
            buckets *= parts
        if rows > MAX_FETCHED:
            raise MeasurementError(
                f"at least {len(differing):,} keys differ, and naming them would fetch {rows:,} rows, where the limit"
                f" is {MAX_FETCHED:,}: compare a partition at a time, or fewer 'columns'"
            )
        return buckets, differing

    def _compare(self, source_where: exp.Expr | None, target_where: exp.Expr | None) -> Iterator[Fault]:
        source, target = self._source.rows(source_where), self._target.rows(target_where)
        for key, expected in source.items():
            found = target.pop(key, None)
            if found is None:
                yield Fault(key_of(key), "missing")
            elif found != expected and Counter(found) != Counter(expected):
                yield self._change(key_of(key), expected, found)
        yield from (Fault(key_of(key), "extra") for key in target)

    def _change(self, key: Key, expected: list[Row], found: list[Row]) -> Fault:
        if set(expected) == set(found):
            return Fault(key, "missing" if Counter(expected) - Counter(found) else "repeated")
        names = (name for at, name in enumerate(self._names) if {r[at] for r in expected} != {r[at] for r in found})
        return Fault(key, "changed", tuple(names))


def _print_alike(one: Field, other: Field) -> bool:
    """Whether PostgreSQL and DuckDB print these as they are in the same way."""
    if one.kind == other.kind == "decimal":
        (digits, scale), (other_digits, other_scale) = (types.digits(each.value) or (0, 0) for each in (one, other))
        return scale == other_scale < min(digits, other_digits)  # DuckDB prints a DECIMAL(1, 1) as .5
    return one.kind == other.kind and one.kind in ("integer", "date", "timestamp")


def _chunks(sizes: Mapping[int, int], most: int) -> Iterator[list[int]]:
    chosen: list[int] = []
    rows = 0
    for bucket, size in sorted(sizes.items()):
        if chosen and rows + size > most:
            yield chosen
            chosen, rows = [], 0
        chosen.append(bucket)
        rows += size
    if chosen:
        yield chosen
