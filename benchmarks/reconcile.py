"""What it costs to name 100 differences between 10 million rows in PostgreSQL and their copy in Parquet, on DuckDB.

    python -m benchmarks.reconcile [--rows 10000000]

The copy has 25 rows dropped, 25 doubled, 25 altered and 25 added. Every row that either engine hands to Python is
counted, checksums too. The memory is this process's peak, with DuckDB in it and PostgreSQL outside.
The baseline is the least that comparing in Python costs: fetching both sides, and throwing the rows away.
The times are CPU time, with the server's.
"""

import argparse
import os
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date

import duckdb

from airflow_dq import Check, Dataset, Suite
from airflow_dq import metrics as m
from airflow_dq.model.run import Run
from airflow_dq.runner.pipeline import Runner
from airflow_dq.store.database import Store
from benchmarks.health_scale import server_seconds
from tests.support.servers import run_postgres

EACH = 25
# Both engines read this alike.
ORDERS = """
    SELECT id, 'customer ' || id % 100003 AS customer, CAST(id % 99991 * 0.01 AS DECIMAL(12, 2)) AS amount,
           DATE '2013-01-01' + CAST(id % 365 AS INT) AS ordered_on, NULLIF(id % 7, 0) AS channel
    FROM generate_series(1, CAST({rows} AS BIGINT)) AS ids (id)"""


def damage(rows):
    chosen = random.Random(1).sample(range(1, rows + 1), 3 * EACH)
    faults = {kind: chosen[at::3] for at, kind in enumerate(("missing", "repeated", "changed"))}
    return faults | {"extra": [rows + 1 + n for n in range(EACH)]}


def write_copy(path, rows, faults):
    missing, repeated, changed = (tuple(faults[kind]) for kind in ("missing", "repeated", "changed"))
    orders = ORDERS.format(rows=rows + EACH)
    copy = f"""
        SELECT * REPLACE (CAST(amount + IF(id IN {changed}, 0.01, 0) AS DECIMAL(12, 2)) AS amount)
        FROM ({orders}) WHERE id NOT IN {missing}
        UNION ALL SELECT * FROM ({orders}) WHERE id IN {repeated}"""
    duckdb.connect().execute(f"COPY ({copy}) TO '{path}'")


def reconcile(folder, path):
    from airflow_dq.hooks.connections import engine_for

    fetched = []

    def counting(dataset):
        engine = engine_for(dataset)
        fetch = engine.fetch
        engine.fetch = lambda *arguments: fetched.append(len(rows := fetch(*arguments))) or rows
        return engine

    source = Dataset("orders", table="orders", conn_id="shop")
    suite = Suite(Dataset("copy", path=path), [Check(m.MismatchCount(source, "id"), max=0)])
    with Runner(Store(f"sqlite:///{folder}/dq.db"), counting) as runner:
        (result,) = runner.run(Run.at(date(2013, 12, 31)), "post", [suite]).results
    return result, sum(fetched)


def fetch_everything(server, path):
    with server.connect() as connection, connection.transaction(), connection.cursor("everything") as cursor:
        for rows in (cursor.execute("SELECT * FROM orders"), duckdb.connect().execute(f"FROM '{path}'")):
            while rows.fetchmany(50_000):
                pass


def timed(server, work, *arguments):
    """What the work returns, and the CPU seconds that it takes here and in the server."""
    own, theirs = time.process_time(), server_seconds(server.process.pid)
    found = work(*arguments)
    return found, time.process_time() - own, server_seconds(server.process.pid) - theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    faults = damage(rows)
    with tempfile.TemporaryDirectory() as folder, run_postgres() as server:
        os.environ |= {"AIRFLOW_HOME": folder, "AIRFLOW_CONN_SHOP": server.uri}
        path = f"{folder}/orders.parquet"
        with ProcessPoolExecutor(1) as apart:  # Its memory is not the comparison's.
            written = apart.submit(write_copy, path, rows, faults)
            server.execute(f"CREATE UNLOGGED TABLE orders AS {ORDERS.format(rows=rows)}", "VACUUM ANALYZE orders")
            written.result()
        (result, fetched), *seconds = timed(server, reconcile, folder, path)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(result.message, flush=True)
        named = {(int(fault.key[0]), fault.kind) for fault in result.evidence.found}
        assert named == {(key, kind) for kind, keys in faults.items() for key in keys}, "other keys were named"
        _, *baseline = timed(server, fetch_everything, server, path)
    print(f"Fetched from both sides together: {fetched:,} rows, {fetched / rows:.2%} of {rows:,}.")
    print(f"Peak memory: {peak / 1e6:,.0f} MB.")
    for name, (own, theirs) in {"Comparing": seconds, "Fetching every row over loopback": baseline}.items():
        print(f"{name}: {own + theirs:.1f} s, of which {theirs:.1f} s in the server.")
    print(f"Ratio: {sum(seconds) / sum(baseline):.2f}")
    return 0 if fetched < rows / 100 and peak < 1e9 else 1


if __name__ == "__main__":
    sys.exit(main())
