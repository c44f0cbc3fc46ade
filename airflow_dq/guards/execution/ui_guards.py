"""Makes guards of the checks from the UI, with the datasets that they take from the DAG's code."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, get_args

from airflow_dq.config.loading import build
from airflow_dq.guards.spec import Guard
from airflow_dq.integrations.declared import datasets_of, guards_of
from airflow_dq.model.check import Check, Suite
from airflow_dq.model.definition import changed
from airflow_dq.model.errors import DefinitionError
from airflow_dq.model.metric import Metric
from airflow_dq.model.period import Phase
from airflow_dq.model.ui_checks import MARK, is_reference, names_of, resolve, shared_name

Item = dict[str, Any]


def build_guards(
    stored: Mapping[str, Sequence[Item]], dag: Any, task_id: str
) -> tuple[list[Guard], list[tuple[Item, DefinitionError]]]:
    """The guards, and each suite or timing check that cannot be built, which does not stop the others."""
    code, code_datasets = guards_of(dag.get_task(task_id)), cache(lambda: list(datasets_of(dag)))
    described: dict[str, tuple[Any, ...]] = {}
    from_code: dict[str, tuple[Any, ...]] = {}
    broken = []
    for phase in get_args(Phase):
        for item in stored.get(phase, ()):
            try:
                if "dataset" not in item:
                    check = _kept_apart(build(Check, item), [check for guard in code for check in guard.timing])
                    described["timing"] = (*described.get("timing", ()), check)
                    continue
                if is_reference(item["dataset"]):
                    # The code's guard publishes it.
                    dataset = changed(resolve(item["dataset"], code_datasets(), task_id, phase), staging=None)
                    own = [build(Check, each) for each in item["checks"]]
                    if dataset.dialect != "spark":
                        own = [changed(check, metric=_in_spark_sql(check.metric)) for check in own]
                    into, suite = from_code, Suite(dataset, own)
                else:
                    into, suite = described, build(Suite, item)
            except DefinitionError as error:
                broken.append((item, error))
                continue
            namesakes = (s for guard in code for s in guard.suites(phase) if s.dataset.label == suite.dataset.label)
            theirs = [check for each in namesakes for check in each.checks]
            checks = tuple(_kept_apart(check, theirs) for check in suite.checks)
            into[phase] = (*into.get(phase, ()), changed(suite, checks=checks))
    # The templates of the code's datasets need the task's context.
    both: list[tuple[Any, bool]] = [(described, False), (from_code, True)]
    return [Guard(**parts, trusted=trusted) for parts, trusted in both if parts], broken


def _in_spark_sql(metric: Metric) -> Metric:
    """Its SQL was found harmless as Spark SQL, before the code gave the dataset another dialect."""
    changes: dict[str, Any] = {key: _in_spark_sql(own) for key, own in vars(metric).items() if isinstance(own, Metric)}
    if any(getattr(metric, key, None) for key in metric.sql_fields):
        changes["dialect"] = "spark"
    return changed(metric, **changes)


def _kept_apart(check: Check, in_code: Sequence[Check]) -> Check:
    """Two checks of one name would give one result, unless they are the same check."""
    if check in in_code or not shared_name(names_of([check]), names_of(in_code)):
        return check
    return changed(check, name=MARK + (check.name or (check.metric.type if check.each_column else check.label)))
