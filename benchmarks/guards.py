"""What a guard costs, against the same DAG without one, and how soon a block stops running work.

    python benchmarks/guards.py [parse] [task] [stop] [--repeats 15]

It starts a real Airflow, and needs PostgreSQL's programs as the tests do.
"""

import argparse
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.airflow import run_airflow, until
from tests.support.servers import run_postgres

PARSED = """
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain
{imports}
with DAG("{name}", schedule="@daily"):
    tasks = [BashOperator(task_id=f"load_{{n}}", bash_command="echo {{{{ ds }}}}") for n in range(200)]
    chain(*tasks)
{guards}
"""
IMPORTS = "from airflow_dq import Check, Dataset, Suite, guard, metrics as m, rules as r"
GUARDS = """
    in_time = Check(m.RunDuration(), max=1800)
    checks = [
        Check(m.NullRate("id"), max=0, action="block"),
        Check(m.RowCount(), rule=r.PeriodOnPeriod("7d"), min=-0.2, max=0.2),
    ]
    suites = [
        Suite(Dataset(f"t{n}", table=f"dw.t{n}", conn_id="warehouse", partition={"dt": "{{ ds }}"}), checks=checks)
        for n in range(TABLES)
    ]
    for n, load in enumerate(tasks):
        guard(load, mid=[in_time], post=[suites[n % TABLES]])
"""
TIMED = """
import time
from airflow.sdk import DAG, task
{imports}
def spent(context, result):
    context["ti"].xcom_push("cpu", time.process_time())
with DAG("{name}"):
    work = task(lambda: 1, task_id="work", post_execute=spent)()
{guards}
"""
TIMING = """
    delays = [Check(m.StartDelay(), max=600), Check(m.EndDelay(), max=3600)]
    guard(work, mid=[Check(m.RunDuration(), max=1800, action="block"), *delays])
"""


def compare(what, plain, guarded):
    base, ours = median(plain), median(guarded)
    print(f"{what}: {base:.3f} s plain, {ours:.3f} s guarded: {ours - base:+.3f} s, {ours / base:.2f} times")


def parse(airflow, repeats):
    """The DAG processor parses each file in a child process, whose CPU time it is charged once the child has ended."""
    processor = airflow.processes["dag-processor"]

    def spent():
        until(lambda: not processor.children(), "the parse to end")
        return processor.cpu_times().children_user + processor.cpu_times().children_system

    def once(name):
        before = spent()
        assert not airflow.parse(name)
        return spent() - before, airflow.query("SELECT last_parse_duration FROM dag WHERE dag_id = :id", id=name)[0][0]

    tables = (1, 200)
    sources = {"plain_200": ("", "")} | {f"on_{n}": (IMPORTS, GUARDS.replace("TABLES", str(n))) for n in tables}
    for name, (imports, guards) in sources.items():
        airflow.add_dags(name, PARSED.format(name=name, imports=imports, guards=guards))
    rounds = [[once(name) for name in sources] for _ in range(repeats)]
    for guarded, count in enumerate(tables, start=1):
        for position, what in enumerate(("CPU", "as Airflow reports it")):
            sides = ([each[side][position] for each in rounds] for side in (0, guarded))
            compare(f"Parsing 200 tasks with {count} suites, {what}", *sides)


def task(airflow, repeats):
    sources = {"plain": ("", ""), "guarded": (IMPORTS, TIMING)}
    for name, (imports, guards) in sources.items():
        airflow.add_dags(name, TIMED.format(name=name, imports=imports, guards=guards))
    airflow.run("guarded")  # The first one makes the store's tables.
    runs = [{name: airflow.run(name) for name in sources} for _ in range(repeats)]
    assert all(pair["guarded"].xcom("work", "dq_mid")["counts"] == {"passed": 3} for pair in runs)
    for what, read in (
        ("duration", lambda run: run.tasks["work"].duration),
        ("CPU", lambda run: run.xcom("work", "cpu")),
    ):
        compare(f"One task with timing checks, {what}", *([read(pair[name]) for pair in runs] for name in sources))


def stop(airflow):
    from tests.support.guarded import LIMIT, add_dags, results

    airflow.query("UPDATE slot_pool SET slots = 1")
    add_dags(airflow, "stops")
    run = airflow.run("stops")
    for name, row in sorted(run.tasks.items()):
        if not name.startswith("after_"):
            [stored] = results(run, name)
            breach = stored.recorded_at - timedelta(seconds=float(stored.result.value) - LIMIT)
            print(f"From the breach to {row.state}, {name}: {(row.end_date - breach).total_seconds():.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["parse", "task", "stop"])
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        run_postgres() as postgres,
        run_airflow(postgres, Path(folder)) as airflow,
    ):
        for part in (parse, task):
            if part.__name__ in options.parts:
                part(airflow, options.repeats)
        if "stop" in options.parts:
            stop(airflow)


if __name__ == "__main__":
    main()
