"""The health monitor's state: its datasets, its sources, and the subscriptions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from airflow_dq.model.run import TaskRef
from airflow_dq.store import bulk, tables
from airflow_dq.store.dashboards.browse import visible_dataset
from airflow_dq.store.dashboards.watches import STATES, watches
from airflow_dq.store.database import Store
from airflow_dq.store.tables import KEY, Json, UtcTime, batches, matching, metadata, results, upsert, verdicts

Row = Mapping[str, Any]
_NAMES = {number: name for name, number in STATES.items()}

# The last poll of each source by each shard.
looks = sa.Table(
    "dq_looks",
    metadata,
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("shard", sa.Integer, primary_key=True),
    sa.Column("at", UtcTime, nullable=False),
    sa.Column("seconds", sa.Float, nullable=False),
    sa.Column("datasets", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("cursor", Json, nullable=False),
)

subscriptions = sa.Table(
    "dq_subscriptions",
    metadata,
    sa.Column("key", KEY, primary_key=True),
    sa.Column("watch_key", KEY, nullable=False),
    sa.Column("namespace", sa.Text, nullable=False),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("consumer", sa.Text, nullable=False),
    sa.Column("definition", Json, nullable=False),
    # One of the two is set, and says who may change it: the file that defines it, or people in the UI and API.
    sa.Column("file", sa.Text),
    sa.Column("who", sa.Text),
    sa.Column("created_at", UtcTime, nullable=False),
    # It stays until the monitor has closed its incidents.
    sa.Column("removed", sa.Boolean, nullable=False),
    sa.Column("unmet", Json, nullable=False),
    sa.Column("judged", KEY),
    sa.Index("dq_subscriptions_watch", "watch_key"),
)

# A metric with a `where` counts only its own rows.
_UNFILTERED = ~sa.type_coerce(results.c.definition, sa.Text).contains('"where":')


@dataclass(frozen=True)
class DatasetHealth:
    namespace: str
    name: str
    source: str
    state: str
    frequency: str
    timetable: str
    problem: str
    arrived_at: datetime | None
    due_at: datetime | None


@dataclass(frozen=True)
class Poll:
    source: str
    shard: int
    at: datetime
    seconds: float
    datasets: int
    error: str | None
    cursor: dict[str, int]


@dataclass(frozen=True)
class Subscribed:
    key: str
    watch_key: str
    namespace: str
    dataset: str
    consumer: str
    definition: dict[str, Any]
    file: str | None
    who: str | None
    created_at: datetime
    removed: bool
    unmet: dict[str, str]
    """What is wrong for this consumer, by topic."""
    judged: str | None
    """The `Subscription.expectation` that `unmet` is about. None if the monitor could not judge it yet."""


def datasets_of(store: Store, source: str) -> list[tuple[str, str, datetime, str]]:
    """The namespace and name of each of a source's datasets, about when it was last listed, and its state."""
    w = watches.c
    query = sa.select(w.namespace, w.name, w.seen_at, w.state).where(w.source == source)
    return [(namespace, name, seen_at, _NAMES[state]) for namespace, name, seen_at, state in store.read(query)]


def headers(store: Store, keys: Collection[str]) -> dict[str, bytes | None]:
    return _by_key(store, watches.c.header, keys)


def bodies(store: Store, keys: Collection[str]) -> dict[str, bytes]:
    return _by_key(store, watches.c.body, keys)


def _by_key(store: Store, column: sa.Column[bytes], keys: Collection[str]) -> dict[str, Any]:
    with store.connect() as connection:
        query = sa.select(watches.c.key, column).where(bulk.among(connection, watches.c.key, keys))
        return {row[0]: row[1] for row in connection.execute(query).all()}


def save(store: Store, changed: Sequence[Row], at: datetime) -> None:
    rows = [{**row, "state": STATES[row["state"]], "seen_at": at} for row in sorted(changed, key=itemgetter("key"))]
    if rows:
        with store.begin() as connection:
            # PostgreSQL copies a statement's parameters several times, which is slow if they are many megabytes.
            for part in batches(rows, 125):
                bulk.upsert(connection, watches, part, keep=["seen_at"])


def mark_seen(store: Store, keys: Collection[str], at: datetime) -> None:
    for batch in batches(keys):
        with store.begin() as connection:
            connection.execute(watches.update().where(watches.c.key.in_(batch)).values(seen_at=at))


def forget(store: Store, keys: Collection[str]) -> None:
    with store.begin() as connection:
        connection.execute(watches.delete().where(watches.c.key.in_(keys)))


def accepted(store: Store, result_ids: Collection[str]) -> set[str]:
    """Those of the results that a person has overridden or marked a false alarm."""
    result_id = tables.overrides.c.result_id
    queries = (sa.select(result_id).where(result_id.in_(ids)) for ids in batches(result_ids))
    return {found for query in queries for found in store.read(query).scalars()}


def unblocked_periods(store: Store, since: datetime) -> Iterator[sa.Row[*tuple[Any, ...]]]:
    """The periods that post-checks measured and did not block, oldest first, with the dataset's total rows."""
    r, v = results.c, verdicts.c
    period = (r.namespace, r.dataset, r.period, r.grain, r.timezone, r.recorded_at)
    whole = sa.type_coerce(r.segment, sa.Text) == "[]"
    query = sa.select(*period, sa.func.max(sa.case((whole & _UNFILTERED, r.rows))).label("rows"))
    query = query.join_from(results, verdicts, r.verdict_id == v.id).where(r.recorded_at >= since)
    query = query.where(v.origin == "task", v.phase == "post", ~v.blocked, r.dataset.is_not(None), r.status != "error")
    yield from store.read(query.group_by(*period).order_by(r.recorded_at))


def input_rows(store: Store, task: TaskRef, run_ids: Collection[str]) -> dict[str, dict[str, int]]:
    """For each of these runs, the rows of each subject that the task's pre-checks last counted."""
    r, v = results.c, verdicts.c
    query = sa.select(v.run_id, r.subject_key, r.rows).join_from(results, verdicts, r.verdict_id == v.id)
    query = query.where(v.dag_id == task.dag_id, v.run_id.in_(run_ids), v.task_id == task.task_id, v.phase == "pre")
    query = query.where(v.map_index == task.map_index, r.rows.is_not(None), r.family_key.is_(None), _UNFILTERED)
    found: dict[str, dict[str, int]] = {}
    for run_id, subject_key, rows in store.read(query.order_by(r.recorded_at)):
        found.setdefault(run_id, {})[subject_key] = rows
    return found


def _state(store: Store) -> sa.ColumnElement[int]:
    """While its source is down, nobody knows whether a dataset is still healthy."""
    w = watches.c
    if not (down := {poll.source for poll in last_polls(store) if poll.error}):
        return w.state
    return sa.case((w.source.in_(down) & (w.state == STATES["healthy"]), STATES["unreadable"]), else_=w.state)


def datasets(
    store: Store,
    dags: Collection[str] | None = None,
    *,
    search: str = "",
    states: Collection[str] = (),
    frequency: str = "",
    limit: int | None = None,
    offset: int = 0,
) -> list[DatasetHealth]:
    """Worst first."""
    w, state = watches.c, _state(store).label("shown")
    query = sa.select(state, *(w[name] for name in DatasetHealth.__annotations__ if name != "state"))
    query = query.where(visible_dataset(w.namespace, w.name, dags))
    if search:
        query = query.where((w.namespace + "/" + w.name).icontains(search, autoescape=True))
    if states:
        query = query.where(state.in_([STATES[name] for name in states]))
    if frequency:
        query = query.where(w.frequency == frequency)
    rows = store.read(query.order_by(state, w.name, w.namespace).limit(limit).offset(offset))
    return [
        DatasetHealth(namespace, name, source, _NAMES[shown], *rest) for shown, namespace, name, source, *rest in rows
    ]


def names(store: Store, dags: Collection[str] | None, limit: int, **equal: str | None) -> list[tuple[str, str]]:
    """The name and namespace of monitored datasets, in order. `equal` names columns."""
    w = watches.c
    query = sa.select(w.name, w.namespace).where(visible_dataset(w.namespace, w.name, dags), *matching(watches, equal))
    return [(name, namespace) for name, namespace in store.read(query.order_by(w.name, w.namespace).limit(limit))]


def counts(store: Store, dags: Collection[str] | None = None) -> dict[str, int]:
    """How many datasets are in each state."""
    w = watches.c
    shown = sa.select(_state(store).label("state")).where(visible_dataset(w.namespace, w.name, dags)).subquery()
    query = sa.select(shown.c.state, sa.func.count()).group_by(shown.c.state)
    return dict.fromkeys(STATES, 0) | {_NAMES[state]: count for state, count in store.read(query)}


def last_polls(store: Store, source: str | None = None) -> list[Poll]:
    query = looks.select().where(*matching(looks, {"source": source}))
    return [Poll(*row) for row in store.read(query.order_by(looks.c.source, looks.c.shard))]


def save_poll(store: Store, look: Poll, shards: int) -> None:
    with store.begin() as connection:
        upsert(connection, looks, [vars(look)])
        connection.execute(looks.delete().where(looks.c.source == look.source, looks.c.shard >= shards))


def subscribed(
    store: Store,
    dags: Collection[str] | None = None,
    *,
    key: str | None = None,
    watch_keys: Collection[str] | None = None,
    unwatched: bool = False,
    removed: bool = False,
    search: str = "",
    limit: int | None = None,
    offset: int = 0,
) -> list[Subscribed]:
    s = subscriptions.c
    query = subscriptions.select().where(visible_dataset(s.namespace, s.dataset, dags))
    query = query.where(*matching(subscriptions, {"key": key, "removed": removed}))
    if watch_keys is not None:
        query = query.where(s.watch_key.in_(watch_keys))
    if unwatched:
        query = query.where(~sa.exists().where(watches.c.key == s.watch_key))
    if search:
        query = query.where((s.dataset + " " + s.consumer).icontains(search, autoescape=True))
    rows = store.read(query.order_by(s.dataset, s.namespace, s.consumer).limit(limit).offset(offset))
    return [Subscribed(*row) for row in rows]


def with_subscribers(store: Store) -> set[str]:
    """The keys of the datasets that somebody subscribes to."""
    return set(store.read(sa.select(subscriptions.c.watch_key).where(~subscriptions.c.removed).distinct()).scalars())


def subscribe(store: Store, rows: Sequence[Row], at: datetime) -> None:
    """Add or replace subscriptions. One that is replaced keeps its open alarms."""
    new = [{**row, "created_at": at, "removed": False, "unmet": {}} for row in rows]
    with store.begin() as connection:
        upsert(connection, subscriptions, new, keep=["created_at", "unmet"])


def unsubscribe(store: Store, keys: Collection[str]) -> None:
    with store.begin() as connection:
        for batch in batches(keys):
            connection.execute(subscriptions.update().where(subscriptions.c.key.in_(batch)).values(removed=True))


def purge(store: Store, keys: Collection[str]) -> None:
    with store.begin() as connection:
        for batch in batches(keys):
            connection.execute(subscriptions.delete().where(subscriptions.c.key.in_(batch), subscriptions.c.removed))


def save_reviews(store: Store, reviewed: Collection[Subscribed]) -> None:
    """Saves only `unmet` and `judged`, because a person may have edited the rest in the meantime."""
    if reviewed:
        with store.begin() as connection:
            in_order = sorted(reviewed, key=lambda each: each.key)
            rows = [{"which": each.key, "unmet": each.unmet, "judged": each.judged} for each in in_order]
            connection.execute(subscriptions.update().where(subscriptions.c.key == sa.bindparam("which")), rows)
