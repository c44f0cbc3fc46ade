"""The CPU time of thirty checks, against hand-written SQL, Soda, Deequ, common.sql's operators and Great Expectations.

    python -m benchmarks.speed [--engines duckdb postgres spark spark-3.5] [--copies 30] [--rounds 3] [--only NAME ...]

Each contender runs in a process of its own. `whole` is that process from its start to the end of a first round, and
`warm` is the median of the rounds after it, which end early once they have taken 100 s. Both include the JVM or the
database server. Ours includes planning, evaluating and recording in SQLite, with nothing kept from an earlier round.
An answer that differs from the hand-written SQL's ends the run. `benchmarks.peers` installs what is missing.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from statistics import median

import psutil

from airflow_dq.store.database import Store
from benchmarks import peers, workload
from benchmarks.contenders import CONTENDERS, REFERENCE

ENGINES = ["duckdb", "postgres", "spark", "spark-3.5"]
ENOUGH_SECONDS = 100


def runs_on(name, engine):
    """Soda 3.5 and Deequ 2.0.7 are made for Spark 3."""
    return {"soda": engine != "spark", "deequ": engine == "spark-3.5"}.get(name, True)


def cpu_seconds(*pids):
    """Of these processes and all their children, running or ended."""
    seconds = 0.0
    for root in map(psutil.Process, pids):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])
    return seconds


def server_seconds(server):
    """Once its sessions have ended, so that none is missed or counted twice while it does."""
    if server is None:
        return 0.0
    children = psutil.Process(server.process.pid).children()
    psutil.wait_procs([each for each in children if _is_session(each)], timeout=1)
    return cpu_seconds(server.process.pid)


def _is_session(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE or " dq postgres " in " ".join(process.cmdline())
    return False


def rounds_of(name, engine, place, expected, folder, server):
    """The CPU time and the answers of one round after another."""
    path = [peers.ROOT, *([peers.older_spark()] if engine == "spark-3.5" else [])]
    env = {key: value for key, value in os.environ.items() if not key.startswith("AIRFLOW")}
    env |= {"GX_ANALYTICS_ENABLED": "false", "SPARK_LOCAL_IP": "127.0.0.1", "HOME": peers.soda_home(folder)}
    env |= {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR", "PYTHONPATH": os.pathsep.join(map(str, path))}
    env |= {"PYTHONWARNINGS": "ignore"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    python = peers.soda() / "python" if name == "soda" else sys.executable
    command = [python, "-m", "benchmarks.contenders", name, engine.partition("-")[0], place, json.dumps(expected)]
    before = server_seconds(server)
    with subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        while True:
            process.stdin.write(b"\n")
            process.stdin.flush()
            if not (answers := process.stdout.readline()):
                sys.exit(f"{name} failed")
            now = cpu_seconds(process.pid) + server_seconds(server)
            yield now - before, json.loads(answers)
            before = now


def race(engine, place, names, rounds, folder, server=None):
    expected, reference = None, None
    for name in [REFERENCE, *(each for each in names if each != REFERENCE and runs_on(each, engine))]:
        spent = []
        with closing(rounds_of(name, engine, place, expected, folder, server)) as each_round:
            while len(spent) <= rounds and sum(spent[1:]) < ENOUGH_SECONDS:
                seconds, answers = next(each_round)
                expected = expected or answers
                wrong = {key: answers[key] for key in expected if not math.isclose(answers[key], expected[key])}
                assert not wrong, f"{name} differs: {wrong}"
                spent.append(seconds)
        whole, warm = spent[0], median(spent[1:])
        reference = reference or (whole, warm)
        print(
            f"  {name:<18}whole {whole:6.1f} s, {whole / reference[0]:.2f} times;"
            f"  warm {warm:6.2f} s ({min(spent[1:]):.2f} to {max(spent[1:]):.2f}), {warm / reference[1]:.2f} times",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--copies", type=int, default=30, help="Of the year's 336,776 flights.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--keep", type=Path, help="A folder in which to keep the data for later runs.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as made:
        folder = Path(made)
        with Store(f"sqlite:///{folder}/dq.db").connect() as store:
            store.exec_driver_sql(f"VACUUM INTO '{folder}/empty.db'")
        path = (options.keep or folder).absolute() / f"flights_{options.copies}.parquet"
        if not path.exists():
            workload.write_flights(path, options.copies)
        if "deequ" in options.only and "spark-3.5" in options.engines:
            peers.deequ()  # Or its process would be charged for the download.
        for engine in options.engines:
            print(f"{engine}, {options.copies * 336_776:,} rows", flush=True)
            with ExitStack() as stack:
                server = stack.enter_context(workload.in_postgres(options.copies)) if engine == "postgres" else None
                race(engine, server.uri if server else str(path), options.only, options.rounds, folder, server)


if __name__ == "__main__":
    main()
