import os
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hmsclient.genthrift.hive_metastore.ttypes import MetaException
from thrift.Thrift import TApplicationException

from airflow_dq.health.dates import dated
from airflow_dq.health.metadata import HOUR, KEPT_ARRIVALS, REREAD, Arrival, DatasetFilter, Shard, merge
from airflow_dq.health.schema import compare
from airflow_dq.health.sources.audit import AuditLogSource
from airflow_dq.health.sources.files import FileSource
from airflow_dq.health.sources.metastore import MetastoreSource

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp()
LOCAL = fsspec.filesystem("file")


def look(source, known=()):
    return {key[1]: signs for key, signs in source.observe(dict.fromkeys(source.datasets(), known))}


@pytest.mark.parametrize(
    ("partition", "key", "time"),
    [
        ("dt=2024-03-01", "dt=2024-03-01", "2024-03-01 00:00"),
        ("region=eu/dt=20240301/hour=7/bucket=3", "dt=20240301/hour=7", "2024-03-01 07:00"),
        ("year=2024/month=3/day=2", "year=2024/month=3/day=2", "2024-03-02 00:00"),
        ("2024/03/02", "2024/03/02", "2024-03-02 00:00"),
        ("ts=2024-03-01 07%3A30%3A00", "ts=2024-03-01 07:30:00", "2024-03-01 07:30"),
        ("month=2024-03", "month=2024-03", "2024-03-01 00:00"),
        ("store=2017/dt=2024-03-01", "dt=2024-03-01", "2024-03-01 00:00"),
    ],
)
def test_the_date_in_a_partition(partition, key, time):
    assert dated(partition, UTC) == (key, datetime.fromisoformat(time).replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize("partition", ["country=nl", "dt=__HIVE_DEFAULT_PARTITION__", "dt=2024-13-01", "store=2017"])
def test_what_is_not_a_date(partition):
    assert dated(partition, UTC) is None


def test_a_rewrite_keeps_the_arrival_time_and_a_placeholder_date_is_left_out():
    merged = merge({"a": Arrival("a", 1, 1, 0, rows=5)}, [Arrival("a", 9, 9, 0, rows=7), Arrival("end", 9, 9, 4e9)])
    assert merged == [Arrival("a", 1, 9, 0, rows=7)]


def test_each_dataset_is_in_exactly_one_shard():
    shards = [[n for n in range(300) if Shard(index, 3).holds(f"db.t{n}")] for index in range(3)]
    assert sorted(n for shard in shards for n in shard) == list(range(300))
    assert min(map(len, shards)) > 70


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("int", "bigint", False),
        ("bigint", "int", True),
        ("int", "string", True),
        ("decimal(10,2)", "decimal(12,2)", False),
        ("decimal(10,2)", "decimal(10,4)", True),
        ("varchar(5)", "string", False),
    ],
)
def test_which_type_changes_break(old, new, breaks):
    changes = compare({"x": old}, {"x": new})
    assert (bool(changes.breaking), bool(changes.widened)) == (breaks, not breaks)


def write(path, at, rows=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"id": range(rows)}), path) if rows else path.touch()
    os.utime(path, (at, at))


def test_files_give_rows_and_columns_from_footers_and_arrive_with_their_mark(tmp_path):
    for region, rows in [("eu", 10), ("us", 5)]:
        write(tmp_path / f"orders/dt=2024-03-01/region={region}/0.parquet", NOON, rows)
    write(tmp_path / "orders/dt=2024-03-01/_SUCCESS", NOON + 60)
    write(tmp_path / "orders/dt=2024-03-01/_temporary/0/1.parquet", NOON, 99)
    write(tmp_path / "orders/dt=2024-03-02/region=eu/0.parquet", NOON + 999, 3)
    signs = look(FileSource("lake", LOCAL, str(tmp_path)))["orders"]
    assert [(a.key, a.at, a.rows, a.files) for a in signs.arrivals] == [("dt=2024-03-01", NOON + 60, 15, 2)]
    assert signs.columns == {"id": "int64"}


def test_snapshots_dated_files_and_a_corrupt_file_side_by_side(tmp_path):
    write(tmp_path / "db/countries/0.parquet", NOON, 4)
    write(tmp_path / "db/drops/orders_2024-03-01.csv", NOON)
    write(tmp_path / "db/broken/0.parquet", NOON)
    write(tmp_path / "db/tmp_x/0.parquet", NOON, 1)
    found = look(FileSource("lake", LOCAL, str(tmp_path), depth=2, selection=DatasetFilter(exclude=["*/tmp_*"])))
    assert found.keys() == {"db/countries", "db/drops", "db/broken"}
    assert [(a.at, a.rows) for a in found["db/countries"].arrivals] == [(NOON, 4)]
    assert [a.key for a in found["db/drops"].arrivals] == ["2024-03-01"]
    assert "Parquet" in found["db/broken"].error


def test_a_second_look_lists_only_the_newest_partitions_and_opens_no_file(tmp_path, monkeypatch):
    for day in range(100):
        date = datetime(2023, 11, 1) + timedelta(days=day)
        write(tmp_path / f"orders/dt={date:%F}/0.parquet", NOON + day * 24 * HOUR, 1)
    source = FileSource("lake", LOCAL, str(tmp_path))
    known = look(source)["orders"].arrivals
    assert len(known) == 70
    listed, real = [], LOCAL.ls
    monkeypatch.setattr(LOCAL, "ls", lambda path, **options: listed.append(path) or real(path, **options))
    monkeypatch.setattr(LOCAL, "open", None)
    assert look(source, known)["orders"].arrivals == known[-REREAD:]
    assert len(listed) == 2 + REREAD


def audit_line(minute, command, src, dst="null", allowed="true"):
    return (
        f"2024-03-01 11:{minute:02}:00,123 INFO FSNamesystem.audit: allowed={allowed}\tugi=etl (auth:SIMPLE)\t"
        f"ip=/127.0.0.1\tcmd={command}\tsrc={src}\tdst={dst}\tperm=null\tproto=rpc\n"
    )


def test_an_audit_log_tells_of_commits_only_and_is_read_once_across_rotation(tmp_path):
    log = tmp_path / "hdfs-audit.log"
    temporary = "/dw/orders/_temporary/0/part-0"
    log.write_text(
        audit_line(40, "create", temporary)
        + audit_line(41, "rename (options=[OVERWRITE])", temporary, "/dw/orders/dt=2024-02-29/part-0")
        + audit_line(41, "create", "/dw/orders/_SUCCESS")
        + audit_line(42, "create", "/dw/denied/part-0", allowed="false")
        + audit_line(42, "create", "/elsewhere/x/part-0")
        + audit_line(43, "open", "/dw/read/part-0")
        + audit_line(44, "create", "/dw/users/part-0")
        + audit_line(46, "create", "/dw/users/part-1")
    )
    source = AuditLogSource("hdfs", LOCAL, f"{log}*", "/dw", NOON)
    found = {name: [(a.at - NOON, a.changed - NOON) for a in merge({}, s.arrivals)] for name, s in look(source).items()}
    assert found == {"orders": [(-19 * 60, -19 * 60)], "users": [(-16 * 60, -14 * 60)]}

    with log.open("a") as file:
        file.write(audit_line(50, "create", "/dw/before/part-0"))
    log.rename(f"{log}.1")
    log.write_text(audit_line(51, "append", "/dw/after/part-0") + audit_line(52, "create", "/dw/half/part-0")[:-9])
    again = AuditLogSource("hdfs", LOCAL, f"{log}*", "/dw", NOON, cursor=source.cursor)
    assert look(again).keys() == {"before", "after"}

    with pytest.raises(TimeoutError, match="no new line"):
        look(AuditLogSource("hdfs", LOCAL, f"{log}*", "/dw", NOON + HOUR, cursor=again.cursor))


class WideMetastore:
    """Loading 40,000 partitions into a real metastore takes minutes: benchmarks/metastore.py does that."""

    def __init__(self):
        hours = (datetime(2020, 1, 1) + timedelta(hours=n) for n in range(40_000))
        self.names, self.fetched = [f"dt={hour:%Y%m%d%H}" for hour in hours], 0
        self.answers = []

    def get_all_databases(self):
        return ["dw"]

    def get_all_tables(self, database):
        return ["bad", "wide"]

    def get_table_req(self, request):
        """As a metastore before 2.3 answers."""
        raise TApplicationException(TApplicationException.UNKNOWN_METHOD)

    get_table_objects_by_name_req = get_table_req

    def get_table_objects_by_name(self, database, names):
        raise MetaException("no such SerDe")

    def get_table(self, database, name):
        if name == "bad":
            raise MetaException("no such SerDe")
        key = SimpleNamespace(name="dt", type="string")
        return SimpleNamespace(dbName=database, tableName=name, sd=None, partitionKeys=[key], tableType="MANAGED_TABLE")

    def send_get_partition_names(self, database, name, limit):
        self.answers.append(self.names if limit < 0 else self.names[:limit])

    def send_get_partitions_by_names(self, database, table, names):
        self.fetched += len(names)
        self.answers.append(
            [SimpleNamespace(values=[name[3:]], createTime=2e9, parameters={"numRows": "-1"}) for name in names]
        )

    def recv_get_partition_names(self):
        return self.answers.pop(0)

    recv_get_partitions_by_names = recv_get_partition_names


def test_a_very_wide_table_is_read_from_its_newest_end_and_a_bad_one_stops_nothing():
    client = WideMetastore()
    found = look(MetastoreSource("hive", client))
    assert found["dw.bad"].error == "no such SerDe"
    assert (found["dw.wide"].arrivals[-1].key, found["dw.wide"].arrivals[-1].rows) == (client.names[-1], None)
    look(MetastoreSource("hive", client), found["dw.wide"].arrivals)
    assert client.fetched == KEPT_ARRIVALS + REREAD
