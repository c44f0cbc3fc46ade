"""Three teams' DAGs on one DuckDB file, each started by the Asset that the one before it writes.

Trigger dq_shop_ingest with `in_cents` set, and the amounts come in a hundred times too large. Its check only alarms,
so the fault flows on and all three DAGs' checks fail. With catalog.yaml in the configuration folder, that is one
incident of a high level, and one message to each team downstream.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from airflow.configuration import AIRFLOW_HOME
from airflow.sdk import DAG, Asset, BaseHook, BaseOperator

from airflow_dq import About, Check, Dataset, Suite, describe, guard
from airflow_dq import metrics as m

# So that the example needs no setting up.
SHOP = {"conn_type": "duckdb", "host": str(Path(AIRFLOW_HOME, "data", "shop.duckdb"))}
os.environ.setdefault("AIRFLOW_CONN_DQ_SHOP", json.dumps(SHOP))


class DuckDbOperator(BaseOperator):
    """Lineage is read from the `sql` and `conn_id` of any guarded operator that has them."""

    template_fields = ("sql",)

    def __init__(self, *, sql, conn_id="dq_shop", **kwargs):
        super().__init__(**kwargs)
        self.sql, self.conn_id = sql, conn_id

    def execute(self, context):
        import duckdb

        file = Path(BaseHook.get_connection(self.conn_id).host)
        file.parent.mkdir(parents=True, exist_ok=True)
        with duckdb.connect(file) as connection:
            connection.execute(self.sql)


@dataclass
class DailySales:
    region: str
    """Where the customer lives."""
    revenue: float
    """The sum of the day's orders, in euros."""


# Described in datasets/shop_orders.md.
orders = Suite(
    Dataset("shop_orders", table="orders", conn_id="dq_shop"),
    checks=[Check(m.RowCount(), min=1, action="block"), Check(m.Max("amount"), max=500)],
)

sales = Suite(
    Dataset(
        "shop_sales",
        table="daily_sales",
        conn_id="dq_shop",
        about=About(
            display_name="Daily sales", layer="model", subject_area="Sales", owner="analytics", model=DailySales
        ),
    ),
    checks=[Check(m.Max("revenue"), max=50_000)],
)

report = Suite(
    Dataset(
        "shop_report",
        table="tax_report",
        conn_id="dq_shop",
        about=About(
            display_name="Tax report",
            description="What is filed with the tax office.",
            layer="report",
            subject_area="Finance",
            owner="finance",
            columns={"vat": "Value added tax that is owed, at 21%."},
        ),
    ),
    checks=[Check(m.Sum("vat"), max=20_000)],
)

with DAG("dq_shop_ingest", schedule=None, params={"in_cents": False}, default_args={"owner": "platform"}):
    load = DuckDbOperator(
        task_id="load_orders",
        sql="""
            CREATE OR REPLACE TABLE orders AS
            SELECT i AS id, ['north', 'south', 'west'][i % 3 + 1] AS region,
                   (10 + i % 90) * {{ 100 if params.in_cents else 1 }} AS amount
            FROM range(300) AS numbers(i)""",
        outlets=[Asset("shop_orders")],
    )
    guard(load, post=[orders])

with DAG("dq_shop_model", schedule=[Asset("shop_orders")], default_args={"owner": "analytics"}):
    total = DuckDbOperator(
        task_id="total_sales",
        sql="CREATE OR REPLACE TABLE daily_sales AS SELECT region, sum(amount) AS revenue FROM orders GROUP BY region",
        outlets=[Asset("shop_sales")],
        doc_md="Adds up the orders of each region.",
    )
    guard(total, post=[sales])

with DAG("dq_shop_report", schedule=[Asset("shop_sales")], default_args={"owner": "finance"}):
    file_tax = DuckDbOperator(
        task_id="file_tax",
        sql="CREATE OR REPLACE TABLE tax_report AS SELECT region, revenue * 0.21 AS vat FROM daily_sales",
    )
    describe(guard(file_tax, post=[report]), About(display_name="File the tax", tags=["regulated"]))
