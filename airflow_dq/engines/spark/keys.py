"""Two ways to bring equal hashes together on Spark: in this process if they are few enough, and else by a shuffle."""

from importlib.util import find_spec
from typing import Any

from airflow_dq.engines.row_hashes import MOST_SORTED
from airflow_dq.engines.spark.sessions import is_connect
from airflow_dq.engines.spark.versions import arrow_batches

# The driver holds a partition's 8-byte hashes about three times over. That may take a quarter of its heap.
_HEAP_FOR_EACH = 8 * 3 * 4


def most_collected(spark: Any) -> int:
    """How many hashes may pass through the driver. A Connect server does not tell the size of its heap."""
    if is_connect(spark) or not find_spec("pyarrow"):
        return 0
    heap: int = spark._jvm.java.lang.Runtime.getRuntime().maxMemory()
    return min(heap // _HEAP_FOR_EACH, MOST_SORTED)


def collect_hashes(frame: Any) -> Any:
    """As a NumPy array. This costs a third of what a shuffle does."""
    import numpy as np

    return np.concatenate([np.empty(0, np.int64), *(batch.column(0).to_numpy() for batch in arrow_batches(frame))])


def by_hash(spark: Any) -> str:
    """Without this hint each task would group its rows before the shuffle too, which for a unique key saves nothing."""
    if is_connect(spark) or not spark.sparkContext.master.startswith("local"):
        return "REPARTITION(h)"
    # Left to itself, it writes 200 partitions and then merges them into one large hash table for each core.
    return f"REPARTITION({min(24 * spark.sparkContext.defaultParallelism, 200)}, h)"
