"""The queries behind the pages. Each takes `dags`, the DAGs that the reader may see, or None for all."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa


def visible(dag_id: sa.ColumnElement[Any], dags: Collection[str] | None) -> sa.ColumnElement[bool]:
    """What belongs to no DAG is only for those who may read every DAG."""
    return sa.true() if dags is None else dag_id.in_(sorted(dags))
