"""All that the monitor remembers of one dataset, and how a new look changes it."""

from __future__ import annotations

from datetime import UTC, tzinfo
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from airflow_dq.health.cadence import Cadence, Due, infer
from airflow_dq.health.signs import DAY, Arrival, Signs, merge
from airflow_dq.model.identity import Subject

State = Literal["unreadable", "late", "unhealthy", "healthy", "learning"]

_SCHEMA_SETTLES = 7 * DAY


class Said(msgspec.Struct, array_like=True, frozen=True):
    """The last result of a check. `about` tells one occasion from the next, so each is recorded once."""

    status: str
    about: str
    problem: str = ""
    """The message, if it raised an alarm."""


class Watch(msgspec.Struct, omit_defaults=True, dict=True):
    namespace: str
    name: str
    source: str
    since: float
    timezone: str = "UTC"
    dag_id: str | None = None
    arrivals: list[Arrival] = []
    cadence: Cadence = Cadence()
    columns: dict[str, str] | None = None
    accepted_columns: dict[str, str] | None = None
    columns_changed: float = 0
    error: str | None = None
    listed: bool = True
    unjudged: list[str] = []
    """Arrivals whose volume has yet to be judged."""
    odd: dict[str, str] = {}
    """Arrivals whose volume failed, each with its result's id."""
    forgiven: list[str] = []
    said: dict[str, Said] = {}

    @staticmethod
    def load(data: bytes) -> Watch:
        return _DECODER.decode(data)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.name, self.namespace or None)

    @property
    def zone(self) -> tzinfo:
        return UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)

    @property
    def due(self) -> Due | None:
        return self.cadence.due(self.arrivals[-1], self.zone) if self.arrivals else None

    @property
    def problems(self) -> dict[str, str]:
        return {check: said.problem for check, said in self.said.items() if said.problem}

    @property
    def state(self) -> State:
        if self.error:
            return "unreadable"
        if problems := self.problems:
            return "late" if problems.keys() & {"arrival", "freshness"} else "unhealthy"
        cadence = self.cadence
        return "healthy" if cadence.slots or cadence.patience or cadence.frequency == "static" else "learning"

    def take(self, signs: Signs, now: float) -> None:
        self.error, self.dag_id = signs.error, signs.dag_id or self.dag_id
        if signs.error:
            return
        before = {arrival.key: arrival for arrival in self.arrivals}
        altered = bool(self.columns and signs.columns and signs.columns != self.columns)
        seen = signs.arrivals
        if self.arrivals and seen and seen[-1].key.startswith("@"):
            newest, last = seen[-1], self.arrivals[-1]
            if altered and (newest.size, newest.files, newest.rows) == (last.size, last.files, last.rows):
                # ALTER TABLE moves the same clock as a write does. It is kept as that snapshot's, not as a new one.
                self.arrivals[-1] = msgspec.structs.replace(last, changed=newest.changed)
            if newest.changed <= self.arrivals[-1].changed:
                seen = [msgspec.structs.replace(newest, key=last.key)]
        arrivals = merge(self.arrivals, seen)
        if arrivals != self.arrivals:
            # History is there to learn from. At discovery only the newest arrival is anybody's problem.
            fresh = [a.key for a in arrivals if a != before.get(a.key)] if before else [arrivals[-1].key]
            kept, waiting = {arrival.key for arrival in arrivals}, {*self.unjudged, *fresh}
            self.unjudged = [arrival.key for arrival in arrivals[-24:] if arrival.key in waiting]
            self.odd = {key: result for key, result in self.odd.items() if key in kept}
            self.forgiven = [key for key in self.forgiven if key in kept]
            if kept - before.keys():
                self.cadence = infer(arrivals, self.zone, self.since)
            self.arrivals = arrivals
        if altered:
            self.columns_changed = now
        elif (before and arrivals[-1].key not in before) or now - self.columns_changed > _SCHEMA_SETTLES:
            # More data has come under the new columns, so they are meant.
            self.accepted_columns = self.columns
        self.columns = signs.columns or self.columns
        self.accepted_columns = self.accepted_columns or self.columns


_DECODER = msgspec.msgpack.Decoder(Watch)
