"""The table of monitored datasets. The monitor writes it, and every list of datasets reads their state from it."""

from typing import Any

import sqlalchemy as sa

from airflow_dq.store.tables import KEY, UtcTime, metadata

STATES = {"gone": -1, "late": 0, "unhealthy": 1, "unreadable": 2, "learning": 3, "healthy": 4}
"""Worst first, each with the number that is stored for it."""

# `body` is all that is known of a dataset, so a cycle costs one row a dataset however many partitions it has.
# The other columns repeat what lists show and filter by.
watches = sa.Table(
    "dq_watches",
    metadata,
    sa.Column("key", KEY, primary_key=True),
    sa.Column("namespace", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("seen_at", UtcTime, nullable=False),
    sa.Column("state", sa.Integer, nullable=False),
    sa.Column("frequency", sa.Text, nullable=False),
    sa.Column("timetable", sa.Text, nullable=False),
    sa.Column("problem", sa.Text, nullable=False),
    sa.Column("arrived_at", UtcTime),
    sa.Column("due_at", UtcTime),
    sa.Column("body", sa.LargeBinary, nullable=False),
    # The part of `body` that tells whether a poll has to read it. NULL in a row of an earlier release.
    sa.Column("header", sa.LargeBinary),
    sa.Index("dq_watches_state", "state", "name", "namespace"),
    sa.Index("dq_watches_source", "source"),
)


def is_not_judged(namespace: Any, name: Any) -> sa.ColumnElement[bool]:
    """Whether the monitor cannot tell yet if this dataset is healthy."""
    w = watches.alias().c
    return sa.exists().where(w.state == STATES["learning"], w.name == name, w.namespace == namespace)
