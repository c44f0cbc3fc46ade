"""Airflow 3.1.0 masks a secret from its database only in a task's supervisor, which sees the log and nothing else."""

import re
from functools import cache, wraps
from typing import Any

import airflow

from airflow_dq.airflow_compat import names


@cache
def mask_in_tasks_too() -> None:
    """Have the task's process mask each connection and Variable that it is given, as later releases do."""
    if not (re.match(r"3\.1\.0\b", airflow.__version__) and names.has("CommsDecoder.send")):
        return
    from airflow.sdk.log import mask_secret

    comms = names.find("CommsDecoder")
    send = comms.send

    @wraps(send)
    def masking(*args: Any, **kwargs: Any) -> Any:
        answer = send(*args, **kwargs)
        kind = getattr(answer, "type", None)
        if kind == "ConnectionResult":
            for secret in filter(None, (answer.password, answer.extra)):
                mask_secret(secret)
        elif kind == "VariableResult" and answer.value:
            mask_secret(answer.value, answer.key)  # Airflow decides by the key whether it is a secret.
        return answer

    comms.send = masking
