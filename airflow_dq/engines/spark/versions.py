"""What PySpark 3.5 does differently from 4, and what each kind of installation lacks."""

import re
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from airflow_dq.model.errors import MeasurementError


def pyspark_version() -> tuple[int, ...]:
    import pyspark

    return tuple(map(int, re.findall(r"\d+", pyspark.__version__)[:2]))


def require_connect(is_users_session: bool) -> None:
    # A client before 4.1 cannot copy a session, and the checks' settings must not reach the user's.
    what, needed = ("the task's own Spark Connect session", (4, 1)) if is_users_session else ("Spark Connect", (4, 0))
    if pyspark_version() < needed:
        raise MeasurementError(
            f"{what} needs PySpark {needed[0]}.{needed[1]} or later: upgrade it, or replace it with"
            " pip install 'airflow-provider-dq[spark-client]'"
        )


def require_classic() -> None:
    import pyspark

    if not hasattr(pyspark, "SparkContext"):
        raise MeasurementError(
            "pyspark-client cannot start Spark: use a spark_connect connection, or replace it with"
            " pip install 'airflow-provider-dq[spark]'"
        )


def in_session(frame: Any, session: Any) -> Any:
    """The JVM's DataFrame for the same resolved plan, in another classic session."""
    sql = session._jvm.org.apache.spark.sql
    datasets = sql.Dataset if pyspark_version() < (4,) else sql.classic.Dataset
    return datasets.ofRows(session._jsparkSession, frame._jdf.queryExecution().analyzed())


def from_pandas(spark: Any, frame: Any) -> Any:
    """Through Arrow, pandas' missing values are NULL, as they are to DuckDB."""
    if pyspark_version() < (4,):
        spark.conf.set("spark.sql.execution.arrow.pyspark.enabled", "true")
        # The fallback would keep NaN as a value.
        spark.conf.set("spark.sql.execution.arrow.pyspark.fallback.enabled", "false")
        return spark.createDataFrame(frame)
    import pyarrow

    return spark.createDataFrame(pyarrow.Table.from_pandas(frame, preserve_index=False))


def arrow_batches(frame: Any) -> Any:
    return frame._collect_as_arrow() if pyspark_version() < (4,) else frame.toArrow().to_batches()


def interrupter(spark: Any) -> Callable[[], Any]:
    """Gives a function that stops this session's jobs, and none of the user's. It marks the calling thread's jobs."""
    if pyspark_version() >= (4,):
        return lambda: spark.interruptAll()
    context, tag = spark.sparkContext, f"airflow-dq-{uuid4().hex}"
    context.addJobTag(tag)
    context.setInterruptOnCancel(True)
    return lambda: context.cancelJobsWithTag(tag)
