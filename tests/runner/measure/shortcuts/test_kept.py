"""What is kept of each file, and when it is not used."""

import os
from datetime import timedelta
from hashlib import sha256

import pyarrow as pa
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from pyarrow import parquet

from airflow_dq import Dataset
from airflow_dq import metrics as m
from airflow_dq.engines import file_versions
from airflow_dq.engines.duckdb import DuckDbEngine
from airflow_dq.model import secrets
from airflow_dq.model.definition import changed
from airflow_dq.model.result import now
from airflow_dq.runner.measure.measurer import _method
from airflow_dq.store.database import Store
from airflow_dq.store.features.partials import KEPT, partials
from tests.support.shortcuts import measure, same_as_a_scan, settle

TOTAL = [m.Sum("x")]


def write(path, x, **more):
    rows = pa.table({"x": x, **more})
    parquet.write_table(rows, path, compression="none", use_dictionary=False)


@pytest.fixture
def files(tmp_path):
    (folder := tmp_path / "t").mkdir()
    for at in range(2):
        write(folder / f"{at}.parquet", [1, 4321 + at, 9999], s=["north", "south", "north"])
    settle()
    return folder


def kept(store):
    return store.read(partials.select()).all()


def method(dataset, store, metrics=TOTAL, **how):
    """Without what the footers give."""
    return (same_as_a_scan(dataset, metrics, store, **how)[0] or "").removeprefix("Parquet footers; ")


def test_only_new_and_rewritten_files_are_read(store, files):
    dataset, metrics = Dataset("t", path=files), [m.Stddev("x"), m.Mean("x"), m.InvalidCount("s", pattern="^n")]
    assert method(dataset, store, metrics) == ""
    assert method(dataset, store, metrics) == "kept results of 2 files"
    write(files / "2.parquet", [5], s=["east"])
    settle()
    assert method(dataset, store, metrics) == "kept results of 2 files and a scan of 1"
    # The same name, inode, size, modification time and footer.
    before = (files / "0.parquet").stat()
    write(files / "0.parquet", [1, 77, 9999], s=["north", "south", "north"])
    os.utime(files / "0.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))
    after = (files / "0.parquet").stat()
    assert (after.st_ino, after.st_size, after.st_mtime_ns) == (before.st_ino, before.st_size, before.st_mtime_ns)
    assert method(dataset, store, metrics) == "kept results of 2 files and a scan of 1"


def test_a_method_names_each_source_once():
    kept, scan = "kept results of 2 files", "Parquet footers and a scan of 1 of 9 row groups"
    assert _method(["Parquet footers", f"Parquet footers; {kept}", kept]) == f"Parquet footers; {kept}"
    assert _method([f"Parquet footers; {kept}", scan]) == f"{kept}; {scan}"


@pytest.mark.slow
def test_a_filter_counts_only_for_the_files_that_it_splits(store, files):
    write(files / "2.parquet", [20_000, 30_000, 40_000], s=["east"] * 3)
    settle()
    dataset = Dataset("t", path=files, where="x < {{ 25000 if ds < '2013-02-09' else 35000 }}")
    assert measure(dataset, TOTAL, store, on="2013-02-08")[0][()].value == 48_643
    assert "kept results of 2 files and a scan of 1" in method(dataset, store)


@pytest.mark.slow
def test_segments_are_kept_unless_they_are_hidden_or_secret(store, files, monkeypatch):
    hidden = Dataset("t", path=files, samples={"mask": ["s", "x"]})
    same_as_a_scan(hidden, TOTAL, store, by=("s",))
    same_as_a_scan(hidden, TOTAL, store)
    with monkeypatch.context() as patch:
        patch.setattr(secrets, "_maskers", [lambda text: text.replace("south", "***")])
        same_as_a_scan(Dataset("t", path=files), TOTAL, store, by=("s",))
    assert not kept(store)
    methods = [method(Dataset("t", path=files), store, by=("s",)) for _ in range(2)]
    assert methods == ["", "kept results of 2 files"]


@pytest.mark.slow
def test_nothing_is_kept_that_depends_on_the_time_or_on_chance(store, files):
    metrics = [m.ViolationCount(each) for each in ("x > rand()", "x > day(current_date)", "x IN (SELECT 1)")]
    measure(Dataset("t", path=files), [*metrics, m.Freshness("s"), m.Freshness("x", epoch_unit="seconds")], store)
    measure(Dataset("t", path=files, where="x < unix_timestamp(now())"), TOTAL, store)
    measure(Dataset("t", path=files, shortcuts=False), TOTAL, store)
    assert not kept(store)


@pytest.mark.parametrize("doubt", [("_TICK", 10**12), ("_WITH_CHANGE_TIME", ())])
def test_a_file_whose_change_might_not_show_is_not_kept(store, files, monkeypatch, doubt):
    monkeypatch.setattr(file_versions, *doubt)
    assert measure(Dataset("t", path=files), TOTAL, store)[0][()].value == 28_643
    assert not kept(store)


@pytest.mark.slow
def test_a_file_that_is_rewritten_during_the_scan_is_not_kept(store, files):
    class Overtaken(DuckDbEngine):
        def _fetch(self, sql, limit=None):
            rows = super()._fetch(sql, limit)
            if "SUM(" in sql:
                write(files / "0.parquet", [0], s=["west"])
            return rows

    measure(Dataset("t", path=files), TOTAL, store, engine_for=lambda _: Overtaken())
    assert [each.document.count(":") for each in kept(store)] == [1]


@pytest.mark.slow
def test_damage_and_an_outage_only_cost_a_scan(store, files, tmp_path):
    dataset = Dataset("t", path=files)
    measure(dataset, TOTAL, store)
    [row] = kept(store)
    with store.begin() as connection:
        connection.execute(partials.update().values(document=row.document.replace("14321", "14320")))
    assert [method(dataset, store) for _ in range(2)] == ["", "kept results of 2 files"]
    assert method(dataset, Store(f"sqlite:///{files}/0.parquet/dq.db")) == ""


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_what_is_gone_or_old_is_pruned(store, files, kind, request):
    if kind == "postgres":
        store = Store(request.getfixturevalue("empty_postgres").url)
        request.addfinalizer(store.close)
    dataset = Dataset("t", path=files)
    measure(dataset, TOTAL, store)
    (files / "0.parquet").rename(files / "2.parquet")
    settle()
    measure(dataset, TOTAL, store)
    assert [each.document.count(":") for each in kept(store)] == [2]
    with store.begin() as connection:
        connection.execute(partials.update().values(at=now() - KEPT - timedelta(hours=1)))
    measure(changed(dataset, name="another"), TOTAL, store)
    assert [each.at > now() - KEPT for each in kept(store)] == [True]


@pytest.mark.parametrize("has_tags", [True, False])
@pytest.mark.slow
def test_a_remote_file_is_known_by_its_tag(store, files, has_tags):
    class Bucket(MemoryFileSystem):
        def ls(self, path, detail=True, **more):
            found = super().ls(path, detail, **more)
            if not (detail and has_tags):
                return found
            return [each | {"ETag": sha256(self.cat_file(each["name"])).hexdigest()} for each in found]

    bucket, folder = Bucket(), f"memory://{files.parent.name}"
    dataset, how = Dataset("t", path=folder), {"engine_for": lambda _: DuckDbEngine(None, bucket)}
    for name in ("0", "1"):
        bucket.put_file(files / f"{name}.parquet", f"{folder}/{name}.parquet")
    assert same_as_a_scan(dataset, [m.Max("x"), *TOTAL], store, **how) == ["Parquet footers", None]
    bucket.put_file(files / "0.parquet", f"{folder}/1.parquet")
    assert method(dataset, store, **how) == ("kept results of 1 file and a scan of 1" if has_tags else "")
    bucket.rm(folder, recursive=True)
