"""A check is a metric, a rule, a range and an action. A suite is a dataset and its checks."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, field
from datetime import date
from enum import StrEnum
from pkgutil import resolve_name
from typing import Annotated, Any, cast

from pydantic import Field, PlainValidator, WithJsonSchema, model_validator
from pydantic_core import ArgsKwargs

from airflow_dq.model.alert import Alert
from airflow_dq.model.dataset import Dataset, is_template, read_template
from airflow_dq.model.definition import AsTuple, Columns, Misplaced, Name, OneOrMore, Text, changed, definition
from airflow_dq.model.metric import METRICS, Metric, TimingMetric
from airflow_dq.model.numbers import Number, exact, read_bound
from airflow_dq.model.result import Action as Action
from airflow_dq.model.result import Status as Status
from airflow_dq.model.result import Verdict
from airflow_dq.model.rule import RULES, Rule

ACTIONS: tuple[Action, ...] = ("ignore", "alarm", "block")
MAX_CHECKS = 5000
EACH = "*"
"""The column of a metric whose check has `each_column`."""


class Unset(StrEnum):
    """A default that can be told from the same word written out."""

    ALARM = "alarm"

    def __repr__(self) -> str:
        return repr(self.value)


DEFAULT_ACTION = cast("Action", Unset.ALARM)


def _limit(value: Any) -> Number | str:
    return read_template(value) if isinstance(value, str) and is_template(value) else read_bound(value)


Limit = Annotated[Number | str, PlainValidator(_limit), WithJsonSchema({"type": ["number", "string"]})]
"""A number, or a template that gives one when the check runs."""


def _numbers(*limits: Number | str | None) -> list[Number | None]:
    return [None if isinstance(each, str) else each for each in limits]


def _above(one: Number | None, other: Number | None) -> bool:
    return one is not None and other is not None and exact(one) > exact(other)


def refuse_reversed(low: Number | None, high: Number | None) -> None:
    if _above(low, high):
        raise Misplaced(f"'min' ({low}) is above 'max' ({high}). Did you mean min: {high}, max: {low}?", "min")


def column_key(kind: type[Metric]) -> str | None:
    """The argument of a metric that `each_column` fills in."""
    fields = {each.name: each for each in dataclasses.fields(kind)}
    if "column" in fields:
        return "column"
    return "columns" if "columns" in fields and fields["columns"].default is dataclasses.MISSING else None


def is_glob(column: str) -> bool:
    return re.search(r"[*?[]", column) is not None


@definition
class Warn:
    """A narrower range. A value outside it only alarms."""

    _: KW_ONLY
    min: Limit | None = None
    max: Limit | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("give it 'min', 'max' or both")
        refuse_reversed(*self.range)

    @property
    def range(self) -> tuple[Number | None, Number | None]:
        low, high = _numbers(self.min, self.max)
        return low, high


@definition
class Check:
    metric: Annotated[Metric, METRICS]
    _: KW_ONLY
    rule: Annotated[Rule, RULES] = field(default_factory=lambda: RULES.find("passthrough")())
    min: Limit | None = None
    max: Limit | None = None
    action: Action = DEFAULT_ACTION
    warn: Warn | None = None
    name: Name | None = None
    each_column: Annotated[Columns, Field(max_length=MAX_CHECKS)] | None = None
    by: Annotated[Sequence[Text], OneOrMore, AsTuple] = ()
    on_no_data: Action | None = None
    on_error: Action | None = None
    on_no_baseline: Action | None = None
    alert: Alert | None = None
    description: str | None = None
    tunable: bool = True

    @model_validator(mode="before")
    @classmethod
    def _with_a_column(cls, given: Any) -> Any:
        """With `each_column`, the metric is written without the column that it needs."""
        if isinstance(given, Mapping):
            if given.get("each_column") and "metric" in given:
                return {**given, "metric": _for_each_column(given["metric"])}
        elif isinstance(given, ArgsKwargs) and given.kwargs and given.kwargs.get("each_column"):
            if given.args:
                return ArgsKwargs((_for_each_column(given.args[0]), *given.args[1:]), given.kwargs)
            return ArgsKwargs((), cls._with_a_column(given.kwargs))  # type: ignore[operator]
        return given

    def __post_init__(self) -> None:
        vars(self).update(action=str(self.action), _has_action=not isinstance(self.action, Unset))
        low, high = self.range
        if all(each is None for each in (self.min, self.max, self.warn, low, high)):
            raise ValueError("it has no range, so it could never fail: give 'min', 'max' or both")
        refuse_reversed(low, high)
        if self.warn and any(_above(low, each) or _above(each, high) for each in self.warn.range):
            raise Misplaced("'warn' must lie inside the range of 'min' and 'max': it alarms before they fail", "warn")
        if self.metric.needs_name and not self.name:
            raise ValueError(f"a check of a '{self.metric.type}' metric needs a 'name'")
        if self.by and isinstance(self.metric, TimingMetric):
            raise Misplaced(f"'{self.metric.type}' has no rows, so it cannot be split 'by' columns", "by")
        if self.each_column:
            if not (key := column_key(type(self.metric))):
                raise Misplaced(f"'{self.metric.type}' is not a metric of one column", "each_column")
            if getattr(self.metric, key) not in (EACH, (EACH,)):
                raise Misplaced(f"'each_column' names the columns: leave '{key}' out of the metric", "each_column")

    @property
    def label(self) -> str:
        """The check's name, given or not."""
        if self.each_column:
            return self.for_column(", ".join(self.each_column)).label
        return self.name or self.metric.label + (f" by {', '.join(self.by)}" if self.by else "")

    @property
    def range(self) -> tuple[Number | None, Number | None]:
        """A limit that is a template is None until it is rendered."""
        if self.min is None and self.max is None and self.rule.default_range:
            return self.rule.default_range
        low, high = _numbers(self.min, self.max)
        return low, high

    def for_column(self, column: str) -> "Check":
        """The check that `each_column` stands for in this column."""
        key = column_key(type(self.metric)) or ""
        metric = changed(self.metric, **{key: column if key == "column" else (column,)})
        return changed(self, metric=metric, each_column=None, name=self.name and f"{self.name}({column})")

    def written_out(self) -> list["Check"]:
        """One check for each item of `each_column`. A glob keeps that key, since only a run knows the columns."""
        return [
            changed(self, each_column=(each,)) if is_glob(each) else self.for_column(each)
            for each in dict.fromkeys(self.each_column or ())
        ] or [self]

    def thresholds(self) -> list["Check"]:
        """A check without `warn` for each range that a value can leave."""
        if self.warn is None:
            return [self]
        return [changed(self, warn=None), changed(self, warn=None, min=self.warn.min, max=self.warn.max)]

    def action_on(self, status: Status) -> Action:
        """The action to take for a result with this status."""
        if status in ("passed", "skipped"):
            return "ignore"
        if status == "no_baseline":
            return self.on_no_baseline or "ignore"
        return {"no_data": self.on_no_data, "error": self.on_error}.get(status) or self.action

    @property
    def actions(self) -> set[Action]:
        """Everything that could come of it."""
        return {self.action_on(status) for status in ("failed", "no_data", "error", "no_baseline")}

    def with_action(self, action: Action | None) -> "Check":
        """The check under a guard's `action=`, which also caps the `on_...` actions."""
        if action is None:
            return self
        capped: dict[str, Any] = {
            key: min(own, action, key=ACTIONS.index)
            for key in ("on_no_data", "on_error", "on_no_baseline")
            if (own := getattr(self, key))
        }
        return changed(self, action=action, **capped)

    def within(self, suite: "Suite") -> "Check":
        """The check with the suite's actions, where it has none of its own. Either can forbid tuning."""
        taken = {key: getattr(suite, key) for key in ("on_no_data", "on_error") if getattr(self, key) is None}
        if suite.action and not vars(self).get("_has_action"):
            taken |= {"action": suite.action, "_has_action": True}
        taken = {key: value for key, value in taken.items() if value} | ({} if suite.tunable else {"tunable": False})
        return changed(self, **taken) if taken else self


def _for_each_column(metric: Any) -> Any:
    written = {"type": metric} if isinstance(metric, str) else metric
    if not isinstance(written, Mapping) or not isinstance(written.get("type"), str):
        return metric
    key = column_key(METRICS.find(written["type"]))
    return {key: EACH, **written} if key else metric


def refuse_clashes(checks: Sequence[Check]) -> None:
    """Refuse duplicate names. Two such checks would share their incidents and hide each other's results."""
    seen: set[str] = set()
    for position, check in enumerate(checks):
        for label in (each.label for each in check.written_out()):
            if label in seen:
                message = f"two checks are named '{label}': give one another name, like name: {label}_2"
                raise Misplaced(message, "checks", position)
            seen.add(label)


@definition
class Suite:
    """Once it is made, its checks have its actions, and the columns that `each_column` names are written out."""

    dataset: Dataset
    checks: Annotated[Sequence[Check], Field(max_length=MAX_CHECKS), OneOrMore, AsTuple]
    _: KW_ONLY
    action: Action | None = None
    on_no_data: Action | None = None
    on_error: Action | None = None
    alert: Alert | None = None
    tunable: bool = True

    def __post_init__(self) -> None:
        if not self.checks:
            raise Misplaced("the suite has no checks, so it could never fail", "checks")
        if sum(len(check.each_column or [check]) for check in self.checks) > MAX_CHECKS:
            raise Misplaced(f"with 'each_column' written out, there are more than {MAX_CHECKS:,} checks", "checks")
        refuse_clashes(self.checks)
        for position, check in enumerate(self.checks):
            if isinstance(check.metric, TimingMetric):
                message = f"'{check.metric.type}' measures a task, not a dataset: put it in a guard's 'mid'"
                raise Misplaced(message, "checks", position)
        vars(self)["checks"] = tuple(each for check in self.checks for each in check.within(self).written_out())

    def run(
        self, date: date | str | None = None, *, params: Mapping[str, Any] | None = None, record: bool = True
    ) -> Verdict:
        """Run the checks now, as `airflow-dq check` does, and return their `Verdict`. A failed check raises nothing.

        :param date: The logical date. Default: now.
        :param params: Values for ``{{ params.NAME }}``.
        :param record: With False, no store is read or written, and nobody is alerted.
        """
        # Found by name, since the runner is built on the model and the model must not import it.
        return cast("Verdict", resolve_name("airflow_dq.hooks.run_suite:run_suite")(self, date, params, record))
