"""Applies each check's rule to its measurement and history."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from airflow_dq import rules
from airflow_dq.model.alert import Alert
from airflow_dq.model.check import Action, Check
from airflow_dq.model.dataset import Dataset
from airflow_dq.model.errors import MeasurementError
from airflow_dq.model.formatting import measured_in
from airflow_dq.model.identity import Subject
from airflow_dq.model.metric import Measurement, TimingMetric
from airflow_dq.model.numbers import as_number, one_number
from airflow_dq.model.period import Period
from airflow_dq.model.result import Result
from airflow_dq.model.rule import Evaluation
from airflow_dq.model.run import Run
from airflow_dq.model.secrets import describe, mask
from airflow_dq.model.tuning import NO_TUNINGS, Tunings
from airflow_dq.runner.evaluate.baselines import Baselines, Series
from airflow_dq.runner.evaluate.limits import with_limits
from airflow_dq.runner.evaluate.thresholds import judge
from airflow_dq.runner.evaluate.tuned import judge_tuned
from airflow_dq.store.database import Store


@dataclass(frozen=True)
class Case:
    """One check in one segment, measured."""

    check: Check
    subject: Subject
    measured: Measurement
    series: Series
    family_key: str | None = None
    measured_from: str | None = None


class Evaluator:
    """Evaluates timing checks, and is the base for suites. Timings alone must load no SQL library."""

    _dataset: Dataset | None = None

    def __init__(
        self, store: Store, action: Action | None, *alerts: Alert | None, tunings: Tunings = NO_TUNINGS
    ) -> None:
        self.store, self.action, self.alerts, self.tunings = store, action, alerts, tunings

    def timings(self, run: Run, checks: Sequence[Check]) -> list[Result]:
        task, period = run.task, run.period()
        subject = Subject(dag_id=task.dag_id, task_id=task.task_id, map_index=task.map_index) if task else Subject()
        cases = []
        for check in checks:
            assert isinstance(check.metric, TimingMetric)
            series = Series(check.rule, subject.series_key(check.metric, period))
            cases.append(Case(check, subject, check.metric.measure(run), series))
        return self._judge(run, period, cases, Baselines(self.store))

    def _judge(self, run: Run, period: Period, cases: Sequence[Case], baselines: Baselines) -> list[Result]:
        baselines.fill(run, period, with_values(cases))
        return self._results(run, period, cases)

    def _results(self, run: Run, period: Period, cases: Sequence[Case]) -> list[Result]:
        result = partial(self._result, run, period, cache(mask))
        return [
            judge_tuned(case.check.with_action(self.action), case.subject, self.tunings, partial(result, case))
            for case in cases
        ]

    def _result(self, run: Run, period: Period, masked: Callable[[str], str], case: Case, check: Check) -> Result:
        try:
            check, evaluation = with_limits(check, run, self._dataset), self._evaluate(run, period, case)
        except MeasurementError as error:
            evaluation = None if case.measured.value is None or case.measured.status else str(error)
        return judge(
            check,
            case.subject,
            period,
            replace(case.measured, sql=tuple(map(masked, case.measured.sql))),
            evaluation,
            family_key=case.family_key,
            measured_from=case.measured_from,
            alerts=tuple(each for each in (check.alert, *self.alerts) if each),
        )

    def _evaluate(self, run: Run, period: Period, case: Case) -> Evaluation | str | None:
        value, rule, series = case.measured.value, case.check.rule, case.series
        if value is None or case.measured.status:
            return None
        if value != value:
            return Evaluation(value)
        if series.error:
            return series.error
        try:
            with measured_in(case.check.metric.unit):
                if hasattr(rule, "query") and isinstance(rule, rules.Sql):  # In this order, to load it only if used.
                    rows = self._run_rule_sql(run, rule.query, rule.variables(value, period, series.history))
                    return rule.answered(one_number(rows), value, len(rule.readings(period, series.history)))
                evaluation = rule.evaluate(value, period, series.history)
            if evaluation.value is not None:
                as_number(evaluation.value)
        except Exception as error:  # A rule may be third-party code.
            return describe(error)
        return evaluation

    def _run_rule_sql(self, run: Run, query: str, variables: Mapping[str, str]) -> list[tuple[Any, ...]]:
        """A rule's SQL reads nothing but its history, so it runs here, whichever engine has the data."""
        from airflow_dq.engines.duckdb import DuckDbEngine
        from airflow_dq.runner.templates import Renderer, TrustedSql
        from airflow_dq.sql.transpiler import parse

        trusted = {name: TrustedSql(sql) for name, sql in variables.items()}
        tree = parse(Renderer(run, None, **trusted).sql(query, "spark"))
        with DuckDbEngine() as engine:
            engine.fetch("SET enable_external_access = false")
            sql = engine.sql(tree)
            return engine.fetch(sql if hasattr(tree, "ctes") else f"SELECT {sql}", timeout=60, limit=2)


def with_values(cases: Sequence[Case]) -> list[Series]:
    """The series that need a baseline: those whose measurement is a number."""
    numbers = (case for case in cases if case.measured.value is not None and not case.measured.status)
    return [case.series for case in numbers if case.measured.value == case.measured.value]
