"""Finds a dataset's files: one file, a folder, or a glob. Folders of other partitions are never listed."""

import glob
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from airflow_dq.engines.formats.base import Reader
from airflow_dq.engines.formats.csv import CsvReader
from airflow_dq.engines.formats.json import JsonReader
from airflow_dq.engines.formats.parquet import ParquetReader
from airflow_dq.engines.formats.partitions import is_other_partition
from airflow_dq.model.dataset import Dataset
from airflow_dq.model.errors import MeasurementError, Missing
from airflow_dq.model.snapshot import TABLE_FORMATS, TableFormat

READERS: dict[str, type[Reader]] = {"parquet": ParquetReader, "csv": CsvReader, "json": JsonReader}
_FORMATS = {suffix: name for name, reader in READERS.items() for suffix in reader.suffixes}
_TABLE_MARKERS = {"delta": "_delta_log", "iceberg": "metadata/*.metadata.json*", "hudi": ".hoodie"}


class TableFolder(MeasurementError):
    """The files belong to a table, and would also give the rows that were deleted or replaced."""

    def __init__(self, folder: str, kind: str) -> None:
        advice = "name it as a 'table' on an engine that reads it, like Spark"
        if kind in TABLE_FORMATS:
            advice = f"give that folder as the 'path', with 'format: {kind}', and select rows with 'partition'"
        super().__init__(
            f"{folder} is {'an' if kind == 'iceberg' else 'a'} {kind.title()} table. Its files also hold rows that were"
            f" deleted or replaced, so they cannot be checked as plain files: {advice}"
        )
        self._folder, self._kind = folder, kind

    def format_of(self, dataset: Dataset) -> TableFormat:
        """The table's format, if the dataset names the table's own folder and no format. Otherwise this is raised."""
        # A listing may spell the beginning of the path in another way.
        path = re.sub(r"^(\w+://[^/]*|file:|~|(\.+/)+)", "", dataset.path or "").strip("/")
        is_whole = f"/{self._folder.rstrip('/')}".endswith(f"/{path}" if path else "")
        if dataset.format or self._kind not in TABLE_FORMATS or not is_whole:
            raise self
        return self._kind


@dataclass(frozen=True)
class FileSet:
    format: str
    paths: tuple[str, ...]
    """None is empty. Where no partition matches there is one of another, so that the columns are known."""
    entries: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What the listing says of each path, under fsspec's keys. Spark's own listing gives none."""
    listed_at: int = 0
    """When the listing began, in nanoseconds since the epoch."""

    def is_large_parquet(self, least_bytes: int) -> bool:
        """Small files cost more to open than to read, so they must have a quarter of that size on average too."""
        size = sum(each["size"] for each in self.entries.values())
        return self.format == "parquet" and size > least_bytes * max(len(self.entries) / 4, 1)


def find_files(dataset: Dataset, filesystem: Any = None) -> FileSet:
    path, listed_at, entries = dataset.path or "", time.time_ns(), {}
    given = path if filesystem else str(Path(path.removeprefix("file://")).expanduser())
    if not filesystem and os.path.isfile(given):  # noqa: PTH113 - Path's would raise if permission is denied.
        return _one_file(dataset, Path(given).absolute(), listed_at)

    from fsspec.implementations.local import LocalFileSystem

    fs = filesystem or LocalFileSystem()
    fs.invalidate_cache()
    root = fs._strip_protocol(given)
    roots = [root] if fs.exists(root) else [each for each in fs.glob(root) if not _hidden(each)]
    if (folder := table_folder(root)) != root.rstrip("/") and not fs.isfile(root):
        with suppress(PermissionError):  # The folder is above the path, so the connection may have no right to it.
            refuse_tables(folder, lambda pattern: bool(fs.glob(f"{glob.escape(folder)}/{pattern}")))
    if not roots:
        raise Missing(f"there is no file or folder {path}")

    def listing(wanted: Mapping[str, str]) -> Iterator[str]:
        for entry in (each for root in roots for each in _walk(fs, fs.info(root), wanted)):
            entries[entry["name"]] = entry
            yield entry["name"]

    files = choose(dataset, listing)
    paths = tuple(map(fs.unstrip_protocol, files.paths)) if filesystem else files.paths
    return FileSet(files.format, paths, dict(zip(paths, map(entries.__getitem__, files.paths), strict=True)), listed_at)


def _one_file(dataset: Dataset, path: Path, listed_at: int) -> FileSet:
    """A local file needs no listing, and so no fsspec, which is slow to import."""
    status = path.stat()
    files = choose(dataset, lambda wanted: [str(path)] if status.st_size else [])
    entry = {"size": status.st_size, "ino": status.st_ino, "mtime": status.st_mtime, "created": status.st_ctime}
    return FileSet(files.format, files.paths, dict.fromkeys(files.paths, entry), listed_at)


def choose(dataset: Dataset, listing: Callable[[Mapping[str, str]], Iterable[str]]) -> FileSet:
    """`listing` gives the files under the dataset's path, less those that `is_other_partition` rules out."""
    found = list(listing({key.casefold(): str(value) for key, value in dataset.partition.items()}))
    found = found or list(islice((each for each in listing({}) if dataset.format or file_format(each)), 1))
    formats = {kind for each in found if (kind := file_format(each))}
    if not dataset.format and found and len(formats) != 1:
        held = " and ".join(sorted(formats)) if formats else "files of no known suffix"
        raise MeasurementError(
            f"{dataset.path} holds {held}: give 'format' (parquet, csv or json), or narrow it with a glob"
        )
    chosen = dataset.format or (formats.pop() if formats else "parquet")
    # Hive names its files 000000_0, so where none has the suffix, all are data.
    paths = [each for each in found if file_format(each) == chosen or not Path(each).suffix] or found
    return FileSet(chosen, tuple(sorted(paths)))


def table_folder(path: str) -> str:
    """Where the log of a table would be, if the path or glob named that table's data files."""
    return re.sub(r"((?<!/)/(meta)?data)?(/[^/]+=[^/]*)*(/[^/]*[*?\[].*)?$", "", path.rstrip("/"), count=1)


def refuse_tables(folder: str, holds: Callable[[str], bool]) -> None:
    """`holds` says whether a glob matches anything in the folder."""
    for kind, marker in _TABLE_MARKERS.items():
        if holds(marker):
            raise TableFolder(folder, kind)


def file_format(path: str) -> str | None:
    return _FORMATS.get(re.sub(r"\.(gz|zst)$", "", path.lower()).rpartition(".")[2])


def _hidden(path: str) -> bool:
    """Markers, checksums and unfinished writes, as Spark and Hive leave them."""
    name = path.rstrip("/").rpartition("/")[2]
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _walk(fs: Any, entry: Mapping[str, Any], wanted: Mapping[str, str]) -> Iterator[Mapping[str, Any]]:
    """fsspec's own walk skips a subfolder that it cannot list, and a check would pass on the rest."""
    name = entry["name"].rstrip("/")
    if entry["type"] != "directory":
        if entry["size"]:
            yield {**entry, "name": name}
        return
    if is_other_partition(name.rpartition("/")[2], wanted):
        return
    children = sorted(fs.ls(name, detail=True), key=lambda each: each["name"], reverse=True)
    held = {child["name"].rstrip("/").rpartition("/")[2] for child in children}
    refuse_tables(
        name, lambda pattern: pattern.split("/")[0] in held and bool(fs.glob(f"{glob.escape(name)}/{pattern}"))
    )
    for child in children:
        if child["name"].rstrip("/") != name and not _hidden(child["name"]):
            yield from _walk(fs, child, wanted)
