"""Metadata from a Delta table's log or an Iceberg table's manifests. No data file is opened."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import islice
from typing import Any

from msgspec.structs import replace

from airflow_dq.engines.lakehouse.base import LakehouseTable
from airflow_dq.engines.lakehouse.iceberg import IcebergTable
from airflow_dq.health.metadata import (
    FEWEST_KEPT,
    Arrival,
    DatasetFilter,
    DatasetMetadata,
    Group,
    Key,
    combine,
    groups_to_read,
    partition_dates,
    snapshot_key,
)
from airflow_dq.model.secrets import describe

log = logging.getLogger(__name__)


def table_metadata(
    name: str, open_table: Callable[[], LakehouseTable], known: Sequence[Arrival], zone: tzinfo
) -> DatasetMetadata | None:
    """None if the table has been watched through its files or the metastore, and its commits cannot replace that."""
    if not known or known[-1].from_commits:
        return _metadata(open_table(), known, zone)
    try:
        found = _metadata(open_table(), (), zone)
    except Exception as error:  # The worker may lack the format's extra, or the keys of the object store.
        log.warning("%s is not watched through its commits, as they cannot be read: %s", name, describe(error))
        return None
    return found if found.arrivals else None


def _metadata(table: LakehouseTable, known: Sequence[Arrival], zone: tzinfo) -> DatasetMetadata:
    columns = {field.name: str(field.type).replace("large_", "") for field in table.schema}
    return DatasetMetadata([replace(each, from_commits=True) for each in _arrivals(table, known, zone)], columns)


def _arrivals(table: LakehouseTable, known: Sequence[Arrival], zone: tzinfo) -> list[Arrival]:
    """An arrival is a dated partition, as in Hive. In a table that has none, it is a commit that changed rows."""
    # The earlier commits of a new dataset tell how often it is written.
    times = list(islice(table.write_times(), 1 if known else FEWEST_KEPT))
    if not times or (known and max(arrival.changed for arrival in known) >= times[0]):
        return []
    files = defaultdict(list)
    for file in table.files():
        files[file.partition].append(Arrival("", file.at, file.at, size=file.size, files=1, rows=file.rows))
    if dates := partition_dates(files, known, zone).found:
        groups = groups_to_read(files, dates, known)
        return [combine(group, [each for name in group.partitions for each in files[name]]) for group in groups]
    nothing = Arrival("", times[0], times[0], size=0, files=0, rows=0)
    total = combine(Group(None, None, []), [nothing, *(each for pieces in files.values() for each in pieces)])
    newest = Arrival(snapshot_key(times[0]), times[0], times[0], size=total.size, files=total.files, rows=total.rows)
    return [*(Arrival(snapshot_key(at), at, at) for at in reversed(times[1:])), newest]


@dataclass(frozen=True)
class IcebergCatalogSource:
    """`catalog` is a pyiceberg catalog. `name` is the namespace of its tables."""

    name: str
    catalog: Any
    selection: DatasetFilter = DatasetFilter()  # noqa: RUF009
    zone: tzinfo = UTC

    def datasets(self) -> Iterator[Key]:
        names = (".".join(table) for each in self._namespaces() for table in self.catalog.list_tables(each))
        return ((self.name, name) for name in names if self.selection.takes(name))

    def _namespaces(self, parent: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
        for each in self.catalog.list_namespaces(parent):
            if len(each) > len(parent):  # A server that has only one level may ignore the parent.
                yield each
                yield from self._namespaces(each)

    def observe(self, known: dict[Key, Sequence[Arrival]]) -> Iterator[tuple[Key, DatasetMetadata]]:
        for key, arrivals in known.items():
            try:
                metadata = _metadata(IcebergTable(self.catalog.load_table(key[1])), arrivals, self.zone)
            except Exception as error:  # Each catalog and file system has exceptions of its own.
                self.catalog.list_namespaces()  # If this raises too, the fault is the source's, not the dataset's.
                metadata = DatasetMetadata(error=describe(error))
            yield key, metadata
