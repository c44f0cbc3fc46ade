"""Balance, Control, watermarks, quarantine and the audit, on a real scheduler."""

from contextlib import closing
from pathlib import Path

import pytest

from airflow_dq.airflow_compat import features
from airflow_dq.store.database import Store
from airflow_dq.store.features import audit, profiles, queue
from tests.support.airflow import ROOT, DagRun
from tests.support.channels import Webhook
from tests.support.guarded import journal, results

pytestmark = pytest.mark.slow

# The example, with a Control that notes each replay and is killed in its second.
WATCHED = """
from airflow_dq import Alert

OWNER = Alert(conn_id="reconcile_owner")


def watched(replay):
    import os, signal
    from tests.support.guarded import note

    note([replay.idempotency_key, sorted([row.fault, *row.key.values()] for row in replay.rows)])
    fix(replay) if len(calls := [*FOLDER.glob(".call*")]) != 1 else None
    (FOLDER / f".call{len(calls)}").touch()
    if len(calls) == 1:
        os.kill(os.getpid(), signal.SIGKILL)


with DAG("""


@pytest.fixture(scope="module")
def kept(airflow):
    with closing(Store(airflow.store_url)) as store:
        yield store


@pytest.fixture(scope="module")
def database(airflow, postgres):
    with postgres.new_database() as made:
        login = {name: getattr(made, name) for name in ("host", "port", "login", "password")}
        airflow.add_connection("dq_flights_db", "postgres", schema=made.database, **login)
        text = (ROOT / "example_dags" / "reconcile.py").read_text().replace("\nwith DAG(", WATCHED)
        airflow.add_dags("reconcile", text.replace("replay=fix", "replay=watched, batch_size=4, alert=OWNER"))
        yield made


def test_the_example_names_the_damage_and_mends_it_though_control_is_killed(airflow, database, kept):
    run = airflow.run("dq_reconcile", "2013-02-01", {"damage": True})
    assert set(run.states.values()) == {"success"}, run.log("control") + run.log("balance")
    first = database.execute("SELECT carrier, flight FROM dq_example_flights ORDER BY 1, 2 LIMIT 7")
    kinds = ["missing"] * 3 + ["repeated"] * 2 + ["changed"] * 2
    damage = sorted([kind, *key] for kind, key in zip(kinds, first, strict=True))

    named = queue.entries(kept, dataset="copied_flights")
    assert sorted((each.kind, each.label) for each in named) == sorted(
        (kind, f"carrier={carrier}, flight={flight}") for kind, carrier, flight in damage
    )
    assert {each.state for each in named} == {"resolved"}
    done, killed, again = journal(run, "control")
    assert run.tasks["control"].try_number == 2
    assert killed == again
    assert done[0] != again[0]
    assert sorted(done[1] + again[1]) == damage
    assert [each.result.value for each in results(run, "balance_again")] == [0, 0]


def test_a_row_that_cannot_be_mended_needs_a_person_who_is_told_once(airflow, database, kept):
    database.execute("INSERT INTO dq_example_flights VALUES ('2013-02-02', 'AA', 1, 'JFK', 'LAX', 2.5)")
    with Webhook() as owner:
        airflow.add_connection("reconcile_owner", "apprise", extra={"config": {"path": owner.url}})
        run = airflow.run("dq_reconcile", "2013-02-02")
        assert (run.states["control"], run.states["balance_again"]) == ("success", "failed"), run.log("control")
        (entry,) = queue.entries(kept, dataset="copied_flights", period="2013-02-02")
        assert (entry.state, entry.tries, entry.reasons) == ("needs_person", 2, ["dep_delay"])
        airflow.api("POST", "/dags/dq_reconcile/clearTaskInstances", **cleared(run, "control"))
        run.wait_for("control", "success")
        assert run.xcom("control") == {"replayed": 0, "resolved": 0, "needs_person": 0}
    assert owner.titles == ["copied_flights: 1 row could not be fixed"]
    assert "For platform, the owner of dq_reconcile.copy." in owner.messages[0]["message"]


def cleared(run, task_id):
    return {"dag_run_id": run.run_id, "task_ids": [task_id], "only_failed": False, "dry_run": False}


@pytest.fixture(scope="module")
def cycles(airflow):
    if refusal := features.REPLAY_JOBS.refusal():
        pytest.skip(refusal)
    folder = airflow.home / "cycles"
    folder.mkdir()
    (folder / "source.csv").write_text("id,amount\n1,5\n2,6\n3,7\n4,-8\n")
    (folder / "target.csv").write_text("id,amount\n1,5\n")
    airflow.add_dags("cycles", Path(__file__).with_name("dags") / "cycles.py")
    return folder


def test_a_slice_is_mended_by_its_job_with_the_audited_parameters_and_then_settled(airflow, cycles, kept):
    job = airflow.run("cycle_job", "2013-02-08", {"region": "eu", "api_token": "s3cret-token"})
    (entry,) = audit.find(kept, dag_id="cycle_job")
    assert (entry.owner, entry.outcome, entry.run_id) == ("billing", "succeeded", job.run_id)
    assert entry.params == {"region": "eu", "api_token": "***"}
    assert [(each.name, each.rows) for each in entry.sources + entry.targets] == [
        ("cycle_source", 4),
        ("cycle_target", 1),
    ]
    assert entry.seconds > 0

    run = airflow.run("cycle_load", "2013-02-08")
    assert set(run.states.values()) == {"success"}, run.log("control") + run.log("lossy")
    (replayed,) = airflow.query("SELECT run_id FROM dag_run WHERE dag_id = 'cycle_job' AND run_id LIKE 'dq_replay%'")
    assert journal(DagRun(airflow, "cycle_job", replayed.run_id), "job") == [["eu", "default", [{"id": 3}]]]

    with (cycles / "source.csv").open("a") as file:
        file.write("5,9\n")
    later = airflow.trigger("cycle_load", "2013-02-09").wait()
    assert [later.xcom("slice")[end] for end in ("low", "high")] == [4, 5]
    assert later.states["settle"] == "success"


def test_quarantine_blocks_below_its_valid_share_and_a_profile_is_kept(airflow, cycles, kept):
    rows = len((cycles / "source.csv").read_text().splitlines()) - 1
    run = airflow.run("cycle_quarantine", "2013-02-08")
    assert run.states == {"loose": "success", "strict": "failed", "profile": "success"}, run.log("loose")
    assert [run.xcom("loose")[name] for name in ("rows", "valid", "invalid")] == [rows, rows - 1, 1]
    assert list((cycles / "strict" / "bad").rglob("*.parquet"))
    assert profiles.newest(kept, "", "cycle_source").columns[1].min == -8
