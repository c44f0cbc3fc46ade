"""One task for each way in which guards depend on Airflow's version."""

import os
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, AssetAlias, BaseHook, Variable, task

from airflow_dq import Check, Dataset, Suite, guard
from airflow_dq import metrics as m
from airflow_dq.airflow_compat import names
from airflow_dq.operators import MidCheckOperator, PostCheckOperator
from airflow_dq.sensors import ResultSensor
from tests.support.guarded import CancellableWait, Deferring, note, suite

HOME = Path(os.environ["AIRFLOW_HOME"])
LOADED, ALIAS = Asset("versions_loaded"), AssetAlias("versions_alias")
TOO_LONG = Check(m.RunDuration(), max=2, action="block")


def complete(name):
    dataset = Dataset(f"versions_{name}", path=str(HOME / "versions.csv"))
    return Suite(dataset, checks=[Check(m.NullCount("x"), max=0, action="block")])


def lose_private_names(context):
    """A check operator must need none of them."""
    names.OPTIONAL.update(dict.fromkeys(names.OPTIONAL, ()))


@task
def work(value=None):
    note("work")
    return value


with DAG("versions_resume", default_args={"retries": 1, "retry_delay": timedelta(0)}):

    @task(outlets=[LOADED, ALIAS], pre_execute=lambda context: note("truncate", context))
    def load(day, ti=None, outlet_events=None):
        note("work")
        ti.xcom_push("batch", "a")
        outlet_events[LOADED].extra = {"rows": 2}
        outlet_events[ALIAS].add(Asset("versions_aliased"), extra={"rows": 3})
        return day

    loaded = guard(load("{{ ds }}"), pre=suite("versions_raw"), post=complete("load"))
    loaded >> EmptyOperator(task_id="publish")

    guard(work.override(task_id="mapped").expand(value=[7]), post=complete("mapped"))
    branch = guard(task.branch(work.function, task_id="branch")("taken"), post=complete("branch"))
    branch >> [EmptyOperator(task_id="taken"), EmptyOperator(task_id="not_taken")]
    PostCheckOperator(
        task_id="operator", suites=suite("versions_operator", passes=False), pre_execute=lose_private_names
    )
    work.override(task_id="from_file")()


with DAG("versions_pair"):
    pair = guard(work.override(task_id="pair").expand(value=[1, 2]), post=suite("versions_pair", passes=False))
    pair >> EmptyOperator(task_id="after")


def refused(*args, **kwargs):
    raise OSError(f"no login with {BaseHook.get_connection('versions').password} or {Variable.get('versions_secret')}")


with DAG("versions_secrets"):
    guard(work(), pre=Suite(Dataset("versions_frame", frame=refused), checks=[Check(m.RowCount(), min=1)]))


with DAG("versions_watch", default_args={"retries": 1, "retry_delay": timedelta(0)}):

    @task(on_failure_callback=lambda context: note("on_failure", context))
    def stubborn(ti=None):
        """It talks to its supervisor all the time, as the watchdog does, and ignores the request to stop."""
        while True:
            with suppress(BaseException):
                ti.xcom_push("at", time.time())
                time.sleep(0.05)

    guard(stubborn(), mid=TOO_LONG)
    # Woken to be checked, and then stopped; or deferred again, until the test has seen the alarm.
    guard(Deferring(task_id="deferred", seconds=900, trigger=CancellableWait), mid=TOO_LONG)
    released = Deferring(task_id="released", seconds=900, file=str(HOME / "versions_release"))
    guard(released, mid=Check(m.RunDuration(), max=2, action="alarm"), post=suite("versions_released"))
    MidCheckOperator(task_id="mid", wraps=BashOperator(task_id="watched", bash_command="sleep 900"), checks=TOO_LONG)
    ResultSensor(task_id="sensor", dataset="versions_released", deferrable=True, poke_interval=10)


with DAG("managed_versions"):
    work()
