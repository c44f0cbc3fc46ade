"""Incidents: a check's consecutive failures, their events, and how people triaged them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from airflow_dq.model.result import new_id
from airflow_dq.store.database import Store
from airflow_dq.store.results.holds import IN_FORCE, h
from airflow_dq.store.tables import KEY, Json, UtcTime, batches, insert, metadata, upsert

State = Literal["blocked", "open", "acknowledged", "snoozed", "flapping", "resolved", "false_alarm"]
Label = Literal["real", "false_alarm"]

FLAP_WINDOW = timedelta(hours=6)
"""A check that fails again within this time after recovering continues the same incident."""

incidents = sa.Table(
    "dq_incidents",
    metadata,
    sa.Column("id", KEY, primary_key=True),
    sa.Column("key", KEY, unique=True),
    sa.Column("check_key", KEY, nullable=False),
    *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "subject", "namespace", "dataset", "message")),
    *(sa.Column(name, sa.Text) for name in ("dag_id", "task_id", "run_id", "level", "label", "acknowledged_by")),
    *(sa.Column(name, sa.Integer, nullable=False) for name in ("map_index", "failures", "passes", "flaps")),
    *(sa.Column(name, UtcTime, nullable=False) for name in ("period", "opened_at")),
    *(sa.Column(name, UtcTime) for name in ("blocked_period", "passed_at", "resolved_at", "snoozed_until")),
    *(sa.Column(name, UtcTime) for name in ("alerted_at", "wake_at")),
    sa.Column("remind", sa.BigInteger),
    *(sa.Column(name, KEY) for name in ("cause_id", "family")),
    *(sa.Column(name, Json, nullable=False) for name in ("facts", "meant", "channels", "covered")),
    sa.Column("measured", sa.Boolean, nullable=False),
    sa.Index("dq_incidents_check", "check_key"),
    sa.Index("dq_incidents_dataset", "dataset"),
    sa.Index("dq_incidents_cause", "cause_id"),
    sa.Index("dq_incidents_family", "family"),
    sa.Index("dq_incidents_opened", "opened_at"),
    sa.Index("dq_incidents_resolved", "resolved_at", "opened_at"),
    sa.Index("dq_incidents_wake", "wake_at"),
    info={"expires": "resolved_at"},
)

events = sa.Table(
    "dq_incident_events",
    metadata,
    sa.Column("id", KEY, primary_key=True),
    sa.Column("incident_id", KEY, nullable=False),
    sa.Column("at", UtcTime, nullable=False),
    *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "note", "who")),
    sa.Index("dq_incident_events_incident", "incident_id", "at"),
    info={"expires": "at"},
)


@dataclass(kw_only=True)
class Incident:
    id: str = field(default_factory=new_id)
    key: str | None
    """Identifies the check and the task that runs it. Only the newest incident with a key keeps it."""
    family: str | None = None
    """Shared by the segments of a check with `by`, within one task."""
    check_key: str
    name: str
    subject: str
    namespace: str
    dataset: str
    dag_id: str | None = None
    task_id: str | None = None
    run_id: str | None = None
    map_index: int = -1
    message: str = ""
    period: datetime
    """The latest period that failed."""
    blocked_period: datetime | None = None
    """The period of the last block that was alerted, for as long as the check keeps blocking."""
    opened_at: datetime
    passed_at: datetime | None = None
    """The first pass since the last failure."""
    resolved_at: datetime | None = None
    failures: int = 0
    passes: int = 0
    flaps: int = 0
    level: str | None = None
    cause_id: str | None = None
    label: Label | None = None
    acknowledged_by: str | None = None
    snoozed_until: datetime | None = None
    alerted_at: datetime | None = None
    remind: int | None = None
    """Seconds between reminders."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The last result, in the form that messages use."""
    measured: bool = False
    """Whether any of its failures had a status other than `error`."""
    meant: list[dict[str, Any]] = field(default_factory=list)
    """The channels of the last failure, whether or not they were notified."""
    channels: dict[str, Any] = field(default_factory=dict)
    """The channels that were notified of the failure, and so must be notified of its recovery."""
    covered: list[str] = field(default_factory=list)
    """The keys of the channels that need no alert about a failure that this one causes."""

    @property
    def flapping(self) -> bool:
        return self.flaps >= 2

    def snoozed(self, at: datetime) -> bool:
        return self.snoozed_until is not None and at < self.snoozed_until

    def state(self, at: datetime, *, blocking: bool = False) -> State:
        """`blocking` is whether it is among `still_blocking`."""
        if self.resolved_at and not blocking:
            return "false_alarm" if self.label == "false_alarm" else "resolved"
        if self.snoozed(at):
            return "snoozed"
        if self.acknowledged_by:
            return "acknowledged"
        return "blocked" if blocking else "flapping" if self.flapping else "open"

    @property
    def wake_at(self) -> datetime | None:
        """When a reminder or a recovery is due, even if the check does not run again."""
        if self.resolved_at:
            return None
        if self.passed_at:
            return self.passed_at + FLAP_WINDOW
        if self.snoozed_until:
            return self.snoozed_until
        if self.remind and self.alerted_at and not self.acknowledged_by:
            return self.alerted_at + timedelta(seconds=self.remind)
        return None


@dataclass(frozen=True)
class Event:
    incident_id: str
    at: datetime
    kind: str
    note: str = ""
    who: str = ""
    id: str = field(default_factory=new_id)
    """For `failed`, `blocked` and `passed`, the result's id."""


@dataclass(frozen=True)
class Precision:
    real: int
    false_alarms: int
    unmarked: int

    @property
    def share(self) -> float | None:
        """Of the incidents that someone marked, those marked real."""
        return self.real / marked if (marked := self.real + self.false_alarms) else None


_SELECT = sa.select(*(incidents.c[each.name] for each in fields(Incident)))


def load(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Incident]:
    return [Incident(**row) for row in connection.execute(_SELECT.where(*where)).mappings()]


def among(connection: sa.Connection, column: str, values: Iterable[str], *, open: bool = False) -> list[Incident]:
    where = [incidents.c.resolved_at.is_(None)] if open else []
    return [each for batch in batches(values) for each in load(connection, incidents.c[column].in_(batch), *where)]


def due(connection: sa.Connection, at: datetime) -> list[Incident]:
    return load(connection, incidents.c.wake_at <= at)


def open_after_cause(connection: sa.Connection, since: datetime) -> list[Incident]:
    """The open incidents whose cause was resolved at or before `since`."""
    cause = incidents.alias()
    over = sa.exists().where(cause.c.id == incidents.c.cause_id, cause.c.resolved_at <= since)
    return load(connection, incidents.c.resolved_at.is_(None), over)


def open_of_checks(
    connection: sa.Connection, check_keys: Iterable[str], dag_id: str | None, task_id: str | None, phase: str | None
) -> list[Incident]:
    """With those of the checks' other segments. None is any. `alerts.triage.close_checks` closes them."""
    keys = set(check_keys)
    # The segment that a key names may have recovered, while the others still fail.
    families = {each.family for each in among(connection, "check_key", keys) if each.family}
    found = among(connection, "check_key", keys, open=True) + among(connection, "family", families, open=True)
    return [
        each
        for each in {each.id: each for each in found}.values()
        if dag_id in (None, each.dag_id) and task_id in (None, each.task_id) and phase in (None, each.facts["phase"])
    ]


def save(connection: sa.Connection, changed: Collection[Incident], happened: Collection[Event] = ()) -> None:
    # An incident must release its unique key before the next incident takes it.
    ordered = sorted(changed, key=lambda each: each.key is not None)
    upsert(connection, incidents, [vars(each) | {"wake_at": each.wake_at} for each in ordered])
    if happened:
        connection.execute(insert(connection, events).on_conflict_do_nothing(), [vars(each) for each in happened])


def counted(connection: sa.Connection, result_ids: Iterable[str]) -> set[str]:
    """The ids among these that already belong to an incident."""
    queries = (sa.select(events.c.id).where(events.c.id.in_(batch)) for batch in batches(result_ids))
    return {found for query in queries for found in connection.scalars(query)}


def failed_results(connection: sa.Connection, incident_id: str) -> list[str]:
    where = events.c.incident_id == incident_id, events.c.kind.in_(("failed", "blocked"))
    return list(connection.scalars(sa.select(events.c.id).where(*where).order_by(events.c.at)))


def _blocking() -> sa.Select[Any]:
    """A later period's pass ends the alerts, but not the incident, until its tasks are let go or a person ends it."""
    ended = events.alias().c
    by_hand = ended.kind.in_(("closed", "false_alarm")), ended.who != ""
    query = sa.select(events.c.incident_id).where(events.c.id.in_(sa.select(h.result_id).where(IN_FORCE)))
    return query.where(~sa.exists().where(ended.incident_id == events.c.incident_id, *by_hand))


def still_blocking(store: Store, incident_ids: Collection[str]) -> dict[str, list[str]]:
    """For those of the incidents that are blocking tasks, the ids of the results that do, newest first."""
    found = defaultdict(list)
    for ids in batches(incident_ids):
        query = _blocking().add_columns(events.c.id).where(events.c.incident_id.in_(ids))
        for incident_id, result_id in store.read(query.order_by(events.c.at.desc())):
            found[incident_id].append(result_id)
    return dict(found)


def has_result(incident_id: str, result_id: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    return sa.exists().where(events.c.id == result_id, events.c.incident_id == incident_id)


def _visible(dags: frozenset[str] | None) -> sa.ColumnElement[bool]:
    """The health monitor's incidents belong to no DAG, and are shown to whoever may see the dataset."""
    from airflow_dq.store.dashboards import browse  # Only pages need it, and every check loads this module.

    by_dataset = browse.visible_dataset(incidents.c.namespace, incidents.c.dataset, dags)
    return browse.visible(incidents.c.dag_id, dags) | (incidents.c.dag_id.is_(None) & by_dataset)


def get(store: Store, incident_id: str, dags: frozenset[str] | None = None) -> Incident | None:
    with store.connect() as connection:
        return next(iter(load(connection, incidents.c.id == incident_id, _visible(dags))), None)


def find(
    store: Store,
    *,
    dags: frozenset[str] | None = None,
    open: bool | None = None,
    blocking_is_open: bool = False,
    datasets: Collection[tuple[str, str]] | None = None,
    search: str = "",
    limit: int = 1000,
    offset: int = 0,
    **equal: str | None,
) -> list[Incident]:
    """Newest first. `datasets` are pairs of namespace and name. `equal` names columns; an empty value is any."""
    query = _SELECT.where(_visible(dags), *(incidents.c[name] == value for name, value in equal.items() if value))
    if open is not None:
        is_open: sa.ColumnElement[bool] = incidents.c.resolved_at.is_(None)
        if blocking_is_open:
            is_open |= incidents.c.id.in_(_blocking())
        query = query.where(is_open if open else ~is_open)
    if datasets is not None:
        query = query.where(
            incidents.c.dataset.in_({name for _, name in datasets}),
            sa.tuple_(incidents.c.namespace, incidents.c.dataset).in_(list(datasets)),
        )
    if search:
        query = query.where((incidents.c.subject + " " + incidents.c.name).icontains(search, autoescape=True))
    query = query.order_by(incidents.c.opened_at.desc(), incidents.c.id).limit(limit).offset(offset)
    return [Incident(**row) for row in store.read(query).mappings()]


def of_results(store: Store, result_ids: Iterable[str], dags: frozenset[str] | None = None) -> list[Incident]:
    """The incidents that these results are part of."""
    parts = (sa.select(events.c.incident_id).where(events.c.id.in_(batch)) for batch in batches(result_ids))
    with store.connect() as connection:
        return [each for part in parts for each in load(connection, incidents.c.id.in_(part), _visible(dags))]


def failures_among(store: Store, result_ids: Iterable[str]) -> dict[str, str]:
    """For each incident that one of these results is a failure of, that result's id."""
    query = sa.select(events.c.incident_id, events.c.id).where(events.c.kind.in_(("failed", "blocked")))
    return {row[0]: row[1] for ids in batches(result_ids) for row in store.read(query.where(events.c.id.in_(ids)))}


def history(store: Store, incident_id: str, limit: int, offset: int = 0) -> list[Event]:
    """Newest first."""
    query = events.select().filter_by(incident_id=incident_id).order_by(events.c.at.desc(), events.c.id)
    return [Event(**row) for row in store.read(query.limit(limit).offset(offset)).mappings()]


def precision(store: Store, dags: frozenset[str] | None = None, since: datetime | None = None) -> Precision:
    query = sa.select(incidents.c.label, sa.func.count()).where(_visible(dags)).group_by(incidents.c.label)
    counts = dict(store.read(query.where(incidents.c.opened_at >= since) if since else query).all())
    return Precision(counts.get("real", 0), counts.get("false_alarm", 0), counts.get(None, 0))
