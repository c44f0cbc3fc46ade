"""The keys under which results are stored. Changing how one is made orphans every user's history."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec

from airflow_dq.model.dataset import Dataset
from airflow_dq.model.definition import arguments, document
from airflow_dq.model.formatting import one_line
from airflow_dq.model.metric import Metric
from airflow_dq.model.numbers import simplest
from airflow_dq.model.period import Period

WHERE = "(where)"
"""The segment's entry for a dataset's filter."""
ROWS, VALUES = "(rows)", "(values)"
"""The entries that set apart a suite which reads other rows under the same name, and a metric with other variables."""
# Airflow names a DAG file's module after the hash of its path.
_DAG_MODULE = re.compile(r"^unusual_prefix_[0-9a-f]{40}_")
_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str)
_encode_sorted = msgspec.json.Encoder(order="deterministic").encode


def digest(*parts: Any) -> str:
    return hashlib.sha256(_JSON.encode(parts).encode()).hexdigest()[:32]


def text_digest(*parts: str | dict[str, str | bool] | tuple[()] | None) -> str:
    """`digest`, in a third of the time. The two encoders write such parts alike, as long as they are plain ASCII."""
    try:
        text = _encode_sorted(parts)
    except (UnicodeEncodeError, TypeError):
        return digest(*parts)
    return hashlib.sha256(text).hexdigest()[:32] if text.isascii() and 0x7F not in text else digest(*parts)


@dataclass(frozen=True)
class Subject:
    """What a result is about: a dataset with its segment or, with no `dataset`, a task."""

    dataset: str | None = None
    namespace: str | None = None
    segment: tuple[tuple[str, str | None], ...] = ()
    dag_id: str | None = None
    task_id: str | None = None
    map_index: int = -1

    def within(self, values: Mapping[str, str | None]) -> "Subject":
        return replace(self, segment=tuple(sorted({**dict(self.segment), **values}.items())))

    @cached_property
    def key(self) -> str:
        if self.dataset is None:
            return digest("task", self.dag_id, self.task_id, self.map_index)
        if self.segment == ():
            return text_digest("dataset", self.namespace, self.dataset, ())
        return digest("dataset", self.namespace, self.dataset, self.segment)

    def check_key(self, name: str) -> str:
        return text_digest("check", self.key, name)

    def series_key(self, metric: Metric | str, period: Period) -> str:
        """A metric that has no class, such as those of the health monitor, is given by its type name."""
        parts = "series", self.key, period.grain, period.timezone
        return text_digest(*parts, {"type": metric}) if isinstance(metric, str) else digest(*parts, _as_written(metric))

    def __str__(self) -> str:
        if self.dataset is None:
            return f"{self.dag_id}.{self.task_id}" + (f"[{self.map_index}]" if self.map_index >= 0 else "")
        name = f"{self.namespace}/{self.dataset}" if self.namespace else self.dataset
        values = [
            str(value) if key in (ROWS, VALUES) else f"{key}={'NULL' if value is None else value}"
            for key, value in self.segment
            if key != WHERE
        ]
        return f"{name}[{one_line(', '.join(values))}]" if values else name


def _as_written(metric: Metric) -> dict[str, Any]:
    """The metric's arguments. A dataset among them counts by name only, as its connection and location may change."""
    return {"type": metric.type} | {
        key: [value.namespace, value.name] if isinstance(value, Dataset) else _normalised(document(value))
        for key, value in arguments(metric).items()
    }


def _normalised(value: Any) -> Any:
    """Normalise values that differ between Python and YAML, or between two checkouts of a DAG."""
    if isinstance(value, Mapping):
        return {key: _normalised(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalised(item) for item in value]
    if isinstance(value, float | Decimal):
        return simplest(Decimal(str(value)))
    return _DAG_MODULE.sub("", value) if isinstance(value, str) else value
