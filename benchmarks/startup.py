"""The CPU time of whole `airflow-dq` processes, with their imports, against an earlier version and `soda scan`.

    python -m benchmarks.startup --baseline DIR [--repeat 9]

Both versions are copied and compiled to bytecode, as an installation would have them. `first check` also creates the
store. The commands take turns for `--repeat` rounds. A time is the median of the rounds, and a ratio the median of the
rounds' own ratios, because a shared machine's speed drifts. Soda runs the same three checks on DuckDB, and records
nothing.
"""

import argparse
import compileall
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from operator import truediv
from pathlib import Path
from statistics import median

from benchmarks import peers

SUITE = """
dataset: {name: orders, path: orders.csv}
checks:
  - {metric: row_count, min: 1}
  - {metric: {type: null_count, column: id}, max: 0}
  - {metric: {type: mean, column: total}, min: 0}
"""
SODACL = "checks for orders: [row_count >= 1, missing_count(id) = 0, avg(total) >= 0]"
SODA_SOURCE = "data_source orders: {type: duckdb, path: orders.csv}"
OURS = [sys.executable, "-c", "from airflow_dq.cli import main; main()"]
THEIRS = ("Soda's", "the baseline's")
ROWS = "id,total\n" + "".join(f"{at},{at % 97}.5\n" for at in range(1000))


def install(checkout, folder):
    shutil.copytree(checkout / "airflow_dq", folder / "airflow_dq", ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(folder, quiet=1, workers=0)
    (folder / "orders.yaml").write_text(SUITE)
    (folder / "orders.csv").write_text(ROWS)
    return folder


def cpu_seconds(folder, command):
    env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    env |= {"AIRFLOW_HOME": str(folder / "home"), "PYTHONPATH": str(folder), "HOME": peers.soda_home(folder)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, required=True, help="A checkout of the earlier version.")
    parser.add_argument("--repeat", type=int, default=9)
    given = parser.parse_args()
    check, soda = ["check", "orders.yaml"], peers.soda() / "soda"
    scan = ["scan", "-d", "orders", "-c", "source.yml", "checks.yml"]
    cases = [("first check", check, scan), ("check", check, scan), ("--help", ["--help"], ["--help"])]
    with tempfile.TemporaryDirectory() as temporary:
        own, baseline = (
            install(peers.ROOT, Path(temporary, "own")),
            install(given.baseline, Path(temporary, "baseline")),
        )
        (own / "checks.yml").write_text(SODACL)
        (own / "source.yml").write_text(SODA_SOURCE)
        for folder, command in ((own, [soda, *scan]), (own, [*OURS, *check]), (baseline, [*OURS, *check])):
            cpu_seconds(folder, command)  # This compiles the bytecode of its libraries.
        for name, ours, sodas in cases:
            commands = [(own, [*OURS, *ours]), (own, [soda, *sodas]), (baseline, [*OURS, *ours])]
            rounds = []
            for _ in range(given.repeat):
                for folder in (own, baseline) if name == "first check" else ():
                    shutil.rmtree(folder / "home", ignore_errors=True)
                rounds.append([cpu_seconds(*command) for command in commands])
            seconds, *others = zip(*rounds, strict=True)
            ratios = (
                f"{median(map(truediv, seconds, each)):.2f} times {whose} {median(each):.2f} s"
                for whose, each in zip(THEIRS, others, strict=True)
            )
            print(f"{name}: {median(seconds):.2f} s, {', '.join(ratios)}", flush=True)


if __name__ == "__main__":
    main()
