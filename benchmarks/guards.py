"""What a guard costs, against the same DAG without one, and how soon a block stops running work.

    python benchmarks/guards.py [parse] [task] [stop] [--repeats 15]

`task` and `stop` start a real scheduler, and need PostgreSQL's programs as the tests do.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.airflow import environment, run_airflow
from tests.support.servers import run_postgres

PARSED = """
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain
{imports}
with DAG("parsed", schedule="@daily"):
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
    for n, load in enumerate(tasks):
        table = Dataset(f"t{n}", table=f"dw.t{n}", conn_id="warehouse", partition={"dt": "{{ ds }}"})
        guard(load, mid=[in_time], post=[Suite(table, checks=checks)])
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


def parse_once(path):
    import structlog
    from airflow.dag_processing.processor import DagFileParseRequest, _parse_file

    request = DagFileParseRequest(file=str(path), bundle_path=path.parent, bundle_name="dags-folder")
    began = time.process_time()
    result = _parse_file(request, structlog.get_logger())
    assert len(result.serialized_dags) == 1, result.import_errors
    return time.process_time() - began


def parse(home, repeats):
    """As Airflow's DAG processor does it: in a new fork of a process that has imported Airflow and its operators."""
    os.environ.update(environment(home, f"sqlite:///{home}/airflow.db", logging__logging_level="ERROR"))
    import airflow.dag_processing.processor
    import airflow.providers.standard.operators.bash  # noqa: F401

    sources = {"plain": ("", ""), "imported": (IMPORTS, ""), "guarded": (IMPORTS, GUARDS)}
    for name, (imports, guards) in sources.items():
        (home / "dags" / f"{name}.py").write_text(PARSED.format(imports=imports, guards=guards))
    seconds = {name: [] for name in sources}
    for _ in range(repeats):
        for name in sources:
            with multiprocessing.get_context("fork").Pool(1) as child:
                seconds[name].append(child.apply(parse_once, [home / "dags" / f"{name}.py"]))
    compare("Parsing 200 tasks, CPU", seconds["plain"], seconds["guarded"])
    print(f"  of which the import line: {median(seconds['imported']) - median(seconds['plain']):.3f} s")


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
    with tempfile.TemporaryDirectory() as folder:
        if "parse" in options.parts:
            parse(Path(folder, "parse"), options.repeats)
        if {"task", "stop"} & set(options.parts):
            with run_postgres() as postgres, run_airflow(postgres, Path(folder, "airflow")) as airflow:
                if "task" in options.parts:
                    task(airflow, options.repeats)
                if "stop" in options.parts:
                    stop(airflow)


if __name__ == "__main__":
    main()
