"""From Airflow's connections and options to engines, the store and alert channels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_dq.alerts.channels import DeliveryError
    from airflow_dq.hooks.alert import AlertHook
    from airflow_dq.hooks.engine import EngineHook
    from airflow_dq.hooks.store import StoreHook

__all__ = ["AlertHook", "DeliveryError", "EngineHook", "StoreHook"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "alert" if name == "DeliveryError" else name.removesuffix("Hook").lower()
    return getattr(import_module(f"{__name__}.{home}"), name)
