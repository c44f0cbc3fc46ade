"""A cycle skips the datasets that have not changed, and that changes none of its results."""

import random
import shutil
from contextlib import closing, suppress
from dataclasses import replace
from importlib import import_module
from unittest import mock

import msgspec
import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from airflow_dq.health.header import Header
from airflow_dq.health.metadata import DAY, HOUR, MINUTE, REREAD, Arrival, DatasetMetadata
from airflow_dq.model.errors import StoreError
from airflow_dq.store.dashboards.watches import watches
from airflow_dq.store.database import Store
from airflow_dq.store.features import health as records
from tests.support.health import COLUMNS, MONDAY, Lake, at, only


class RandomLake(Lake):
    """Reports what is new and the newest few, as real sources do. Anything may happen between two cycles."""

    def __init__(self, store, seed):
        super().__init__(store)
        self.rng, self.hidden, self.unclear, self.alerted = random.Random(seed), set(), {}, []
        self.monitor.alerter = lambda *verdicts: self.alerted.extend(r.message for v in verdicts for r in v.results)
        steps = [HOUR, 6 * HOUR, DAY, DAY, DAY, 7 * DAY, None, None]
        self.future = {f"t{n}": list(self.timetable(step)) for n, step in enumerate(steps)}

    def timetable(self, step):
        """Without a step, the table is a snapshot that is written at no regular time."""
        rng, delay = self.rng, self.rng.uniform(0, step or 0)
        for period in range(int(at(-30 if step != HOUR else -4)), int(at(20)), step or 5 * HOUR):
            came = round(period + delay + rng.gauss(0, 3 * MINUTE if step else HOUR))
            rows = round(rng.gauss(1000, 20) * rng.choices([1, 0.4], [6, 1])[0])
            if rng.random() < (0.9 if step else 0.4 if period < at(1) else 0.05):
                key = f"dt={period}" if step else f"@{came}"
                yield Arrival(key, came, came + rng.choice([0, HOUR]), step and period, 9 * rows, 1, rows)

    def datasets(self):
        return [key for key in super().datasets() if key[1] not in self.hidden]

    def observe(self, known):
        for key, stored in known.items():
            name, since = key[1], stored[-REREAD].time if len(stored) >= REREAD else 0
            seen = [each for each in self.tables[name] if each.time >= since]
            columns = self.columns.get(name, COLUMNS)
            yield key, DatasetMetadata(seen, columns, self.errors.get(name), self.unclear.get(name, ""))

    def step(self):
        rng, name = self.rng, self.rng.choice(sorted(self.future))
        state = self.watch(name)
        self.now += rng.choices([1, 5 * MINUTE, HOUR, 9 * HOUR, -2 * HOUR, 8 * DAY], [10, 40, 25, 12, 10, 0.5])[0]
        if state and state.deadline and abs(state.deadline - self.now) < 6 * HOUR and rng.random() < 0.5:
            self.now = state.deadline + rng.choice([-2, -1, -0.4, 0, 0.4, 0.6, 1, 2])
        self.tables = {table: [a for a in each if a.at <= self.now] for table, each in self.future.items()}
        event = rng.randrange(30)
        if event == 0:
            self.hidden = set() if self.hidden else {name}
        elif event == 1:
            self.errors = rng.choice([{}, {}, {name: "denied"}, dict.fromkeys(self.errors, "timed out")])
        elif event == 2:
            self.columns[name] = rng.choice([COLUMNS, None, {"id": "bigint"}, COLUMNS | {"note": "string"}])
        elif event == 3:
            self.place = replace(self.place, timezone=rng.choice(["UTC", "Asia/Tokyo"]))
        elif event == 4:
            self.place = replace(self.place, action=rng.choice(["alarm", "ignore"]), exclude=rng.choice([(), name]))
        elif event == 5 and self.tables[name]:
            old = rng.choice(self.tables[name][-REREAD:])
            new = msgspec.structs.replace(old, rows=rng.choice([100, 1000]))
            self.future[name] = [new if each == old else each for each in self.future[name]]
        elif event == 6:
            alarms = [each for table in self.future if (s := self.watch(table)) for each in s.volume_alarms.values()]
            self.store.override(alarms[:2], "tester", "", "false_alarm")
        elif event == 7 and name in ("t2", "t6"):
            self.subscribe("finance", name, **rng.choice([{}, {"every": "3h"}, {"by": "07:00"}]))
        elif event == 8:
            self.unclear = {} if self.unclear else {name: "its dates can be read in two ways"}
        crashing = {9: (records, "save"), 10: (self.store, "record")}.get(event)
        with suppress(StoreError), pytest.MonkeyPatch.context() as patch:
            if crashing:
                patch.setattr(*crashing, mock.Mock(side_effect=StoreError("the store is down")))
            self.cycle((self.now - MONDAY) / DAY, "00:00")

    def outcome(self):
        """What the pages would show, and the alerts so far."""
        states = [state for state in map(self.watch, self.future) if state]
        for state in states:
            state.volume_alarms = dict.fromkeys(state.volume_alarms)
        unmet = [each.unmet for each in records.subscribed(self.store)]
        return states, records.datasets(self.store), unmet, list(self.alerted)


def replay(path, seed, cycles):
    with closing(Store(f"sqlite:///{path}")) as store, mock.patch("airflow_dq.health.subscriptions.wall_clock") as wall:
        lake, outcomes = RandomLake(store, seed), []
        wall.side_effect = lambda: lake.look.at
        lake.cycle(-1, "12:00")
        for _ in range(cycles):
            lake.step()
            outcomes.append(lake.outcome())
        results = [(each.recorded_at, replace(each.result, id="")) for each in store.results(limit=None)]
    return outcomes, sorted(results, key=repr)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 8))])
def test_random_cycles_end_the_same_without_skipping(tmp_path, empty_store_file, monkeypatch, seed):
    answers, is_unchanged = [], Header.is_unchanged
    monkeypatch.setattr(Header, "is_unchanged", lambda *given: answers.append(is_unchanged(*given)) or answers[-1])
    outcomes, results = replay(shutil.copy(empty_store_file, tmp_path / "a.db"), seed, 120)
    monkeypatch.setattr(Header, "is_unchanged", lambda *given: False)
    assert replay(shutil.copy(empty_store_file, tmp_path / "b.db"), seed, 120) == (outcomes, results)
    assert 0.3 < sum(answers) / len(answers) < 0.95
    seen = {(result.name, result.status) for _, result in results}
    assert seen >= {(check, status) for check in ("arrival", "volume") for status in ("passed", "failed")}


@pytest.fixture
def orders(lake):
    """A table whose source reports only its newest partitions, once they are stored."""
    lake.add()
    lake.cycle(-1, "12:00")
    lake.tables["orders"] = lake.tables["orders"][-REREAD:]
    return lake


def test_the_history_of_an_unchanged_dataset_is_not_read_until_it_is_late(orders):
    with mock.patch.object(records, "bodies", wraps=records.bodies) as bodies:
        assert orders.cycle(0, "05:00") == []
        assert bodies.call_count == 0
        only(orders.cycle(0, "12:00"), "late")
        assert orders.cycle(0, "13:00") == []
        assert bodies.call_count == 1


def test_a_source_is_given_the_whole_history(orders):
    def observe(known):
        (stored,) = known.values()
        given.extend([len(stored), stored[-1], stored[-REREAD - 1], stored[0], stored[:2], [*reversed(stored)]])
        yield from ()

    given, whole, orders.observe = [], orders.watch().arrivals, observe
    orders.cycle(0, "05:00")
    assert given == [28, whole[-1], whole[-REREAD - 1], whole[0], whole[:2], whole[::-1]]


@pytest.mark.parametrize("caught", [(), Exception])
def test_a_history_that_cannot_be_read_is_blamed_on_neither_the_source_nor_the_dataset(orders, monkeypatch, caught):
    def observe(known):
        for key, stored in known.items():
            try:
                yield key, DatasetMetadata(list(stored))
            except caught as error:
                yield key, DatasetMetadata(error=str(error))

    orders.observe, before = observe, orders.store.results()
    monkeypatch.setattr(records, "bodies", mock.Mock(side_effect=[StoreError("the store is down")]))
    with pytest.raises(StoreError):
        orders.cycle(0, "05:00")
    assert orders.store.results() == before


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_state_from_before_there_were_headers_is_kept_and_gets_one(request, tmp_path, kind):
    url = request.getfixturevalue("empty_postgres").url if kind == "postgres" else f"sqlite:///{tmp_path}/dq.db"
    with closing(Store(url)) as store:
        lake = Lake(store)
        lake.add()
        lake.cycle(-1, "12:00")
        before = lake.watch()
        with store.begin() as connection:
            connection.exec_driver_sql("ALTER TABLE dq_watches DROP COLUMN header")
            with Operations.context(MigrationContext.configure(connection)):
                import_module("airflow_dq.store.migrations.versions.0010_health_headers").upgrade()
        lake.cycle(0, "05:00")
        assert lake.watch() == before
        assert store.read(watches.select()).one().header
        lake.cycle(0, "12:00")
        assert lake.watch().state == "late"
