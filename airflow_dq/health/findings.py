"""Evaluates a monitored dataset, and turns the findings into ordinary results whose messages explain them."""

from collections.abc import Container, Iterator
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import lru_cache
from operator import attrgetter
from statistics import median
from typing import Any, NamedTuple

from airflow_dq.health import schema
from airflow_dq.health.definitions import SourceDefinition
from airflow_dq.health.metadata import DAY, HOUR, MINUTE, Arrival, moment
from airflow_dq.health.state import HealthState, LastResult
from airflow_dq.health.volume import expect
from airflow_dq.model.check import Action, Status
from airflow_dq.model.formatting import plural
from airflow_dq.model.identity import Subject, digest
from airflow_dq.model.period import Period
from airflow_dq.model.result import Result

_NEXT_STEPS = {
    "arrival": "Look at the job that writes it, and warn whoever is waiting for it.",
    "freshness": "Ask its owner whether it is still being written.",
    "volume": "Compare the partition with its source. If the volume is right, mark this a false alarm.",
    "schema": "Check the jobs that read these columns, or restore the columns.",
    "readable": "Check the dataset's permissions and its newest files.",
    "exists": "Restore it if it is still needed. If it was deleted on purpose, there is nothing to do.",
    "source": "Restore the source. Its datasets are not checked until it is back.",
}
# Results share these, so that the store encodes each once.
_DEFINITIONS = {check: {"metric": check} for check in _NEXT_STEPS}
_NO_DETAIL: dict[str, Any] = {}
GONE = "it is gone: its source no longer lists it"
_FEWEST_VOLUMES = 7
_ROWS, _SIZE = attrgetter("rows"), attrgetter("size")
_SECONDS = {"unit": "seconds", "evaluated_unit": "seconds"}
# A dataset that is this overdue when it is first seen is abandoned. A warehouse has thousands, so none alerts.
_ABANDONED = 3 * DAY


class NewResult(NamedTuple):
    result: Result
    alerts: bool
    """Whether it starts, continues or ends an alarm."""


class Finding(NamedTuple):
    """The outcome of one health check. It becomes a `Result` only if it differs from the last one, which is rare."""

    check: str
    status: Status
    about: str
    at: float
    message: str
    numbers: dict[str, Any] = {}  # noqa: RUF012
    action: Action = "alarm"

    @property
    def alarms(self) -> bool:
        return self.status in ("failed", "error") and self.action == "alarm"

    def result(self, subject: Subject, grain: str = "day", timezone: str = "UTC", **fields: Any) -> Result:
        period = _period(self.at, grain, timezone)
        alarms, name = self.alarms, fields.pop("name", self.check)
        return Result(
            name=name,
            subject=subject,
            period=period,
            series_key=subject.series_key(name, period),
            status=self.status,
            action=self.action,
            taken="alarm" if alarms else "ignore",
            message=f"{subject}: {self.message}",
            definition=_DEFINITIONS[self.check],
            detail={"next_step": _NEXT_STEPS[self.check]} if alarms else _NO_DETAIL,
            **self.numbers,
            **fields,
        )


@lru_cache(maxsize=1024)  # Most datasets' new partitions have the same date.
def _period(time: float, grain: str, timezone: str) -> Period:
    return Period.of(moment(time), grain, timezone)


def closing_result(subject: Subject, check: str, now: float, message: str, **fields: Any) -> NewResult:
    """A result that closes an alarm which has not recovered, but no longer applies."""
    result = Finding(check, "skipped", "", now, message).result(subject, **fields)
    return NewResult(replace(result, detail={"closes": True}), alerts=True)


def review(dataset: HealthState, now: float, spec: SourceDefinition, known: Container[str] = ()) -> list[NewResult]:
    """The results that have changed since the dataset's last poll. Updates its `last_results`.

    Findings about the arrivals in `known` are recorded, but alert nobody. So is its absence, if `known` has `exists`.
    """
    results = []
    if _lost_its_arrival(dataset):
        del dataset.last_results["volume"]
        results.append(closing_result(dataset.subject, "volume", now, "its arrivals are counted in a new way"))
    for finding in _findings(dataset, now):
        before = dataset.last_results.get(finding.check)
        if not _is_news(finding, before):
            continue
        recovers = bool(before and before.problem)
        if finding.status == "passed" and finding.check != "volume":
            # A recovery must not be dated before the failure that it ends.
            finding = finding._replace(at=max(finding.at, now))
        result = finding.result(dataset.subject, dataset.grain, dataset.timezone, alerts=spec.alerts)
        old_news = (_key(finding.about) if finding.check == "volume" else finding.check) in known
        if spec.action == "ignore" or old_news or _is_abandoned(dataset, finding):
            result = replace(result, action="ignore", taken="ignore")
        problem = finding.message if finding.alarms else ""
        dataset.last_results[finding.check] = LastResult(finding.status, finding.about, problem)
        if finding.check == "volume":
            key = _key(finding.about)
            if finding.alarms:
                dataset.volume_alarms[key] = result.id
            else:
                dataset.volume_alarms.pop(key, None)
        results.append(NewResult(result, result.taken == "alarm" or recovers))
    return results


def has_news(dataset: HealthState, now: float) -> bool:
    """Whether `review` may have anything to do."""
    if dataset.pending or _lost_its_arrival(dataset):
        return True
    return any(_is_news(finding, dataset.last_results.get(finding.check)) for finding in _findings(dataset, now))


def _is_news(finding: Finding, before: LastResult | None) -> bool:
    if before and (before.status, before.about) == (finding.status, finding.about):
        return False
    # Routine passes are not recorded: the arrivals already show them, and they would fill the store.
    return finding.status != "passed" or finding.check == "volume" or bool(before and before.status != "passed")


def _lost_its_arrival(dataset: HealthState) -> bool:
    """Whether a volume alarm is open for an arrival that is no longer kept."""
    last = dataset.last_results.get("volume")
    return bool(last and last.problem and _key(last.about) not in dataset.volume_alarms)


def _key(about: str) -> str:
    """The arrival that a volume finding is about."""
    return about.rpartition(" ")[0]


def _is_abandoned(dataset: HealthState, finding: Finding) -> bool:
    if finding.check in ("readable", "exists") or not dataset.arrivals or not finding.alarms:
        return False
    newest = dataset.arrivals[-1]
    if finding.check == "volume":
        return newest.changed < dataset.since - _ABANDONED
    return finding.check != "schema" and (dataset.deadline or newest.at) < dataset.since - _ABANDONED


def _findings(dataset: HealthState, now: float) -> Iterator[Finding]:
    if not dataset.listed:
        # Scratch tables come and go all day, so one that never had a history is shown, but raises no alarm.
        lasted = len(dataset.arrivals) > 2 or any(now - arrival.at > DAY for arrival in dataset.arrivals)
        yield Finding("exists", "failed", "", now, GONE, action="alarm" if lasted else "ignore")
        return
    if "exists" in dataset.last_results:
        yield Finding("exists", "passed", "", now, "is back")
    if dataset.error:
        # A dataset that has never been readable is shown, but raises no alarm.
        action: Action = "alarm" if dataset.arrivals else "ignore"
        yield Finding("readable", "error", "", now, f"cannot be read: {dataset.error}", action=action)
        return
    if "readable" in dataset.last_results:
        yield Finding("readable", "passed", "", now, "can be read again")
    if _may_be_news(dataset, now):
        if timely := timeliness(dataset, now):
            yield timely
        for check in dataset.problems.keys() & {"arrival", "freshness"} - {timely and timely.check}:
            yield Finding(check, "passed", "", now, f"{_newest(dataset)}, and it is now {dataset.cadence.describe()}")
    if dataset.pending:
        yield from _volumes(dataset, now)
    accepted, columns = dataset.accepted_columns, dataset.columns
    if columns and accepted and ("schema" in dataset.last_results or columns != accepted):
        yield from _columns(dataset, accepted, columns, now)


def _may_be_news(dataset: HealthState, now: float) -> bool:
    """A dataset that is on time, and was before, gets no result about that, and so needs no message."""
    last, deadline = dataset.last_results, dataset.deadline
    if deadline is not None and now >= deadline - 1:
        return True
    return any(last[check].status != "passed" for check in ("arrival", "freshness") if check in last)


def clock(time: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(time, zone):%Y-%m-%d %H:%M %Z}"


def duration(seconds: float) -> str:
    for unit, size in (("day", DAY), ("hour", HOUR)):
        if seconds >= 2 * size:
            return plural(round(seconds / size), unit)
    return plural(round(seconds / MINUTE), "minute")


def title(arrival: Arrival) -> str:
    return "the latest snapshot" if arrival.is_snapshot else arrival.key


def _newest(dataset: HealthState) -> str:
    return f"{title(dataset.arrivals[-1])} arrived at {clock(dataset.arrivals[-1].at, dataset.zone)}"


def timeliness(dataset: HealthState, now: float) -> Finding | None:
    """Check lateness if there is a timetable, else staleness. Both would send two alerts for one problem."""
    cadence, zone = dataset.cadence, dataset.zone
    if due := dataset.due:
        newest, overdue = dataset.arrivals[-1], max(0, round(now - due.usual))
        numbers = {"value": overdue, "evaluated": overdue, "max": round(cadence.grace), **_SECONDS}
        if now <= due.deadline:
            message = f"{_newest(dataset)}. The next is due by {clock(due.deadline, zone)}"
            return Finding("arrival", "passed", newest.key, newest.at, message, numbers)
        message = (
            f"new data is {duration(overdue)} late. It comes {cadence.describe()}, give or take "
            f"{duration(cadence.spread)}, so it was due by {clock(due.deadline, zone)}; {_newest(dataset)}."
        )
        return Finding("arrival", "failed", newest.key, due.usual, message, numbers)
    if cadence.max_gap:
        newest, age = dataset.arrivals[-1], max(0, round(now - dataset.arrivals[-1].at))
        numbers = {"value": age, "evaluated": age, "max": round(cadence.max_gap), **_SECONDS}
        if age <= cadence.max_gap:
            return Finding("freshness", "passed", newest.key, newest.at, _newest(dataset), numbers)
        message = (
            f"nothing new for {duration(age)}. It keeps no timetable, but a silence of over "
            f"{duration(cadence.max_gap)} is far beyond its earlier ones; {_newest(dataset)}."
        )
        return Finding("freshness", "failed", newest.key, now, message, numbers)
    return None


def _volumes(dataset: HealthState, now: float) -> Iterator[Finding]:
    waiting, found, pending = [], [], dataset.pending
    recent = enumerate(dataset.arrivals[-24:], max(0, len(dataset.arrivals) - 24))
    for position, key in [(position, arrival.key) for position, arrival in recent if arrival.key in pending]:
        if finding := volume(dataset, position, now):
            if finding.status == "skipped":
                waiting.append(key)
            elif finding.alarms or not any(a.key in dataset.volume_alarms for a in dataset.arrivals[position + 1 :]):
                found.append(finding)
            else:
                # This arrival is fine now, but the open alarm is about a later one.
                dataset.volume_alarms.pop(key, None)
    dataset.pending = waiting
    # Failures go last, so that a good arrival does not close the alarm of a bad one from the same poll.
    yield from sorted(found, key=lambda finding: finding.alarms)


def volume(dataset: HealthState, position: int, now: float) -> Finding | None:
    """Compare an arrival's rows, or else its size, with earlier ones. `skipped` means that it is too soon."""
    arrival = dataset.arrivals[position]
    earlier = dataset.arrivals[:position]
    counted = [other for other in earlier if other.rows is not None]
    by_rows = arrival.rows is not None and counted[-_FEWEST_VOLUMES:] == earlier[-_FEWEST_VOLUMES:]
    amount, noun = (_ROWS, "row") if by_rows else (_SIZE, "byte")
    if (value := amount(arrival)) is None:
        return None
    earlier = counted if by_rows else [other for other in earlier if other.size is not None]
    at, about = arrival.time, f"{arrival.key} {value}"
    has = f"{title(arrival)} has {plural(value, noun)}"
    if missing := max(0, (24 if dataset.cadence.frequency == "hourly" else _FEWEST_VOLUMES) - len(earlier)):
        message = f"{has}; a baseline needs {plural(missing, 'more arrival')}"
        return Finding("volume", "no_baseline", about, at, message, {"value": value})
    band = expect(dataset, earlier, arrival, amount)
    if value < band.low:
        filling = median(other.changed - other.at for other in earlier[-9:])
        if now < arrival.at + min(2 * filling, filling + HOUR, 2 * DAY):
            return Finding("volume", "skipped", about, at, f"{has}, and is probably still being written")
    score = band.score(value)
    change = f" ({value / band.expected - 1:+.0%})" if band.expected >= 1 else ""
    message = f"{has}{change}, where {max(band.low, 0):,.0f} to {band.high:,.0f} was expected, going by {band.basis}"
    numbers = {"value": value, "baseline": band.expected, "evaluated": score, "min": -1, "max": 1}
    numbers |= {"band_min": band.low, "band_max": band.high}
    passes = abs(score) <= 1 or arrival.key in dataset.false_alarms
    return Finding("volume", "passed" if passes else "failed", about, at, message, numbers)


def _columns(dataset: HealthState, accepted: dict[str, str], columns: dict[str, str], now: float) -> Iterator[Finding]:
    changes = schema.compare(accepted, columns)
    count, about = sum(map(len, changes)), digest(columns)[:12]
    numbers = {"value": count, "evaluated": count, "max": 0}
    if not count:
        yield Finding("schema", "passed", about, now, f"has its usual {plural(len(columns), 'column')}", numbers)
        return
    listed = [change for kind in changes for change in kind]
    message = "; ".join(listed[:10]) + (f"; and {count - 10} more" if count > 10 else "")
    kind = "breaking" if changes.breaking else "non-breaking"
    # A new column breaks no reader. A wider type rarely does, but then silently, so it alarms.
    action: Action = "alarm" if changes.breaking or changes.widened else "ignore"
    if action == "ignore" and "schema" in dataset.problems:
        yield Finding("schema", "passed", about, now, "has its earlier columns again", {"value": 0})
    yield Finding("schema", "failed", about, now, f"{kind} schema change: {message}", numbers, action)
