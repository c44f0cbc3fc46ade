"""Where each of Airflow's names is found that is private, or is not in one place in every supported version."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

_RUNNER = "airflow.sdk.execution_time.task_runner"
_COMMS = "airflow.sdk.execution_time.comms"
_EXCEPTIONS = (
    "AirflowFailException",
    "AirflowNotFoundException",
    "AirflowRescheduleException",
    "AirflowSensorTimeout",
    "AirflowSkipException",
    "AirflowTaskTerminated",
    "DownstreamTasksSkipped",
    "TaskDeferred",
)


def _in(name: str, *modules: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(f"{module}:{name}" for module in modules)}


# The newest place comes first, as an older one may warn that it is deprecated. The compat provider, which Airflow
# keeps working across its versions, is slow to import, so it comes last.
PUBLIC = {
    **{name: (f"airflow.sdk.exceptions:{name}", f"airflow.exceptions:{name}") for name in _EXCEPTIONS},
    **_in("conf", "airflow.sdk.configuration", "airflow.configuration"),
    **_in("AirflowPlugin", "airflow.sdk.plugins_manager", "airflow.plugins_manager"),
    **_in("redact", "airflow.sdk._shared.secrets_masker", "airflow.providers.common.compat.sdk"),
}
"""Public names, which every supported version has in one of these places. The package cannot do without them."""

OPTIONAL = {
    **_in("BaseOperator.prepare_for_execution", "airflow.sdk"),
    **_in("BaseOperator.resume_execution", "airflow.sdk"),
    **_in("BaseOperator._pre_execute_hook", "airflow.sdk"),
    **_in("MappedOperator.unmap", "airflow.sdk.definitions.mappedoperator"),
    **_in("TRIGGER_FAIL_REPR", "airflow.sdk.bases.operator"),
    **_in("TriggerFailureReason.TRIGGER_TIMEOUT", "airflow.sdk.bases.operator"),
    **_in("BaseTrigger.on_kill", "airflow.triggers.base"),
    "task_runner": (f"{_RUNNER}:",),
    **_in("finalize", _RUNNER),
    **_in("RuntimeTaskInstance.get_task_states", _RUNNER),
    **_in("RuntimeTaskInstance.get_dag", _RUNNER),
    **_in("CommsDecoder", _COMMS),
    **_in("CommsDecoder.send", _COMMS),
    **_in("TaskState", _COMMS),
    **_in("TriggerDagRun", _COMMS),
    "TriggerDagRun.run_after": (f"{_COMMS}:TriggerDagRun.model_fields.run_after",),
    **_in("XCom", "airflow.sdk.execution_time.xcom"),
    **_in("XCOM_SKIPMIXIN_KEY", "airflow.sdk.bases.skipmixin", "airflow.providers.standard.utils.skipmixin"),
    **_in("serialize", "airflow.sdk.serde", "airflow.serialization.serde"),
    **_in("deserialize", "airflow.sdk.serde", "airflow.serialization.serde"),
    **_in("get_fernet", "airflow.sdk.crypto", "airflow.models.crypto"),
    **_in("MacrosAccessor", "airflow.sdk.execution_time.context"),
    **_in("VariableAccessor", "airflow.sdk.execution_time.context"),
    **_in("get_hook_lineage_collector", "airflow.sdk.lineage"),
    **_in("TaskAwaitingInput", "airflow.sdk.exceptions"),
    **_in("DagBag", "airflow.dag_processing.dagbag", "airflow.models.dagbag"),
    **_in("BundleDagBag", "airflow.dag_processing.dagbag", "airflow.models.dagbag"),
    **_in("DagBundlesManager", "airflow.dag_processing.bundles.manager"),
    **_in("ProvidersManager", "airflow.providers_manager"),
    **_in("get_bagged_dag", "airflow.utils.cli"),
    "policy manager": ("airflow.settings:get_policy_plugin_manager", "airflow.settings:POLICY_PLUGIN_MANAGER"),
    **{
        name: (
            f"airflow.sdk.observability.stats:{name}",
            f"airflow.sdk.observability.stats:Stats.{name}",
            f"airflow.stats:Stats.{name}",
        )
        for name in ("incr", "timing")
    },
}
"""Names that are looked up at their use, so that a missing one costs only the features that need it."""


class MissingNameError(ImportError):
    """This Airflow has none of the places where a name was."""


def find(name: str) -> Any:
    for path in PUBLIC.get(name) or OPTIONAL[name]:
        module, _, attributes = path.partition(":")
        try:
            found: Any = import_module(module)
            for attribute in filter(None, attributes.split(".")):
                found = found[attribute] if isinstance(found, Mapping) else getattr(found, attribute)
        except (ImportError, AttributeError, KeyError):
            continue
        return found
    raise MissingNameError(f"this Airflow has no {name}")


def has(name: str) -> bool:
    try:
        find(name)
    except MissingNameError:
        return False
    return True
