"""From Airflow's connections and options to engines, the store and alert channels."""

from typing import TYPE_CHECKING

from airflow_dq.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dq.alerts.channels import DeliveryError as DeliveryError
    from airflow_dq.hooks.alert import AlertHook as AlertHook
    from airflow_dq.hooks.engine import EngineHook as EngineHook
    from airflow_dq.hooks.store import StoreHook as StoreHook
else:
    _EXPORTS = {"alert": ["AlertHook", "DeliveryError"], "engine": ["EngineHook"], "store": ["StoreHook"]}
    __all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)
