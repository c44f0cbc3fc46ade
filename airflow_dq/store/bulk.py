"""Writes and finds many rows in one statement.

SQLAlchemy and the driver take longer over each parameter than PostgreSQL takes to store it. So PostgreSQL is sent one
JSON array for each column, and puts the rows together itself, in their order. A column that is the same in all rows is
sent once. SQLite is given the rows as they are.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, repeat
from operator import is_, itemgetter
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from airflow_dq.model.formatting import storable
from airflow_dq.store import tables

Rows = Sequence[Mapping[str, Any]]
"""They all have the same two or more columns, and no two have the same primary key."""
_Columns = tuple[tuple[str, bool], ...]
"""The name of each column, and whether its value differs between the rows."""
_OnConflict = Literal["fail", "skip", "lock"] | frozenset[str]
"""A set has the columns to update."""

_encode = msgspec.json.Encoder(enc_hook=str).encode


def insert(connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
    if rows:
        _insert(connection, table, rows, "fail")


def insert_missing(connection: sa.Connection, table: sa.Table, rows: Rows) -> set[str]:
    """Insert the rows whose primary key is not in the table yet, and return those keys."""
    return set(_insert(connection, table, rows, "skip").scalars().all())


def upsert(connection: sa.Connection, table: sa.Table, rows: Rows, keep: Collection[str] = ()) -> None:
    """As `tables.upsert`."""
    if rows:
        _insert(connection, table, rows, frozenset(rows[0].keys() - keep))


def insert_or_lock(connection: sa.Connection, table: sa.Table, rows: Rows) -> set[str]:
    """As `insert_missing`, and lock the other rows until the transaction ends."""
    return set(_insert(connection, table, rows, "lock").scalars().all())


def update(connection: sa.Connection, key: sa.Column[str], rows: Rows) -> None:
    """Set the given columns of the rows that have these keys."""
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        renamed = [{"which" if name == key.name else name: value for name, value in row.items()} for row in rows]
        connection.execute(key.table.update().where(key == sa.bindparam("which")), renamed)
        return
    columns, parameters = _parameters(connection, key.table, rows)
    new = _select(key.table, columns).subquery()
    values = {column.name: column for column in new.c if column.name != key.name}
    statement = key.table.update().where(key == new.c[key.name]).values(values)
    connection.execute(statement, parameters)


def among(connection: sa.Connection, column: sa.Column[str], keys: Collection[str]) -> sa.ColumnElement[bool]:
    """`column IN keys`, for one batch of keys."""
    on_sqlite = connection.dialect.name == "sqlite"
    return column.in_(keys if on_sqlite else sa.select(_elements(sa.literal(_json(list(keys))))))


def _insert(connection: sa.Connection, table: sa.Table, rows: Rows, on_conflict: _OnConflict) -> sa.Result[Any]:
    dialect = connection.dialect.name
    columns, parameters = ((), rows) if dialect == "sqlite" else _parameters(connection, table, rows)
    return connection.execute(_statement(dialect, table, columns, on_conflict), parameters)


@lru_cache(maxsize=256)
def _statement(dialect: str, table: sa.Table, columns: _Columns, on_conflict: _OnConflict) -> Any:
    statement = tables.dialect_insert(dialect, table)
    if columns:
        statement = statement.from_select([name for name, _ in columns], _select(table, columns))
    if on_conflict == "skip":
        return statement.on_conflict_do_nothing().returning(*table.primary_key)
    if on_conflict == "lock":
        return tables.or_update(statement, table.c.keys(), where=sa.false()).returning(*table.primary_key)
    return statement if on_conflict == "fail" else tables.or_update(statement, on_conflict)


def _select(table: sa.Table, columns: _Columns) -> sa.Select[*tuple[Any, ...]]:
    """The rows that `_parameters` holds."""

    def values(name: str, differs: bool) -> sa.ColumnElement[Any]:
        kind, given = table.c[name].type, sa.bindparam(f"each_{name}", type_=sa.Text)
        elements = _elements(given) if differs else sa.cast(given, sa.Text)
        if isinstance(kind, sa.LargeBinary):
            starts = _elements(sa.bindparam(f"start_{name}", type_=sa.Text))
            joined = sa.bindparam(f"joined_{name}", type_=kind)
            return sa.func.substr(sa.cast(joined, kind), sa.cast(starts, sa.Integer), sa.cast(elements, sa.Integer))
        # A cast to VARCHAR would cut a long text short, where storing it raises an error.
        return elements if isinstance(kind, sa.String) else sa.cast(elements, kind)

    return sa.select(*(values(name, differs).label(name) for name, differs in columns))


def _elements(array: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
    return sa.func.json_array_elements_text(sa.cast(array, sa.JSON))


def _parameters(connection: sa.Connection, table: sa.Table, rows: Rows) -> tuple[_Columns, dict[str, Any]]:
    columns, parameters = [], dict[str, Any]()
    for name, given in zip(rows[0], zip(*map(itemgetter(*rows[0]), rows), strict=True), strict=True):
        kind, values = table.c[name].type, list(given)
        if isinstance(kind, sa.TypeDecorator):
            values = _processed(kind, values, connection.dialect)
        elif isinstance(kind, sa.LargeBinary):
            # JSON has no bytes, so they go as one value, which is cut up again by their lengths.
            parameters[f"joined_{name}"], values = b"".join(values), list(map(len, values))
            parameters[f"start_{name}"] = _json(list(accumulate(values[:-1], initial=1)))
        differs = isinstance(kind, sa.LargeBinary) or values != values[:1] * len(values)
        parameters[f"each_{name}"] = _json(values) if differs else _text(values[0])
        columns.append((name, differs))
    return tuple(columns), parameters


def _processed(kind: sa.TypeDecorator[Any], values: list[Any], dialect: sa.Dialect) -> list[Any]:
    """Many rows share one object, such as the time of the poll. Equal is not enough: 1 and 1.0 are stored apart."""
    if all(map(is_, values, repeat(values[0]))):
        return [kind.process_bind_param(values[0], dialect)] * len(values)
    ids = list(map(id, values))
    stored = {at: kind.process_bind_param(value, dialect) for at, value in dict(zip(ids, values, strict=True)).items()}
    return list(map(stored.__getitem__, ids))


def _text(value: Any) -> str | None:
    """What PostgreSQL would take out of a JSON array."""
    return value if value is None or isinstance(value, str) else _encode(value).decode().strip('"')


def _json(values: list[Any]) -> str:
    try:
        if b"\\u0000" not in (text := _encode(values)):
            return text.decode()
    except UnicodeEncodeError:
        pass
    return _encode([storable(value) if isinstance(value, str) else value for value in values]).decode()
