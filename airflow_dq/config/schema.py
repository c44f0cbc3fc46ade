"""The JSON Schema of a suite's file, for editors."""

from typing import Any

from airflow_dq.config.expectations import Expectations
from airflow_dq.config.loading import VERSION
from airflow_dq.model.check import Suite
from airflow_dq.model.registry import adapter


def suite_schema() -> dict[str, Any]:
    schema = adapter(Suite).json_schema()
    checks, group = schema["properties"]["checks"], adapter(Expectations).json_schema()
    schema["$defs"] |= group.pop("$defs")
    checks["items"] = {"anyOf": [checks["items"], group]}
    schema["properties"] = {"version": {"const": VERSION}, **schema["properties"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
