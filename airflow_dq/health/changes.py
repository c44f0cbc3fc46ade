"""Which datasets a cycle has to read, if their source keeps a log of its changes."""

import zlib
from collections.abc import Container, Mapping
from dataclasses import dataclass

from airflow_dq.health.definitions import SourceDefinition
from airflow_dq.health.header import Header
from airflow_dq.health.metadata import DAY, HOUR, LoggedSource, MetadataSource, Shard
from airflow_dq.model.definition import document
from airflow_dq.model.identity import digest

# Not every change is logged, so each dataset is read this often whatever the log says.
READ_EVERY = HOUR
# A warehouse has thousands of abandoned datasets, which stay late for ever.
_AWAITED = 3 * DAY


@dataclass(frozen=True)
class Changes:
    """The names that the log has between the start of the last whole cycle and the start of this one."""

    names: Container[str]
    since: int
    until: int

    def can_skip(self, name: str, dataset: Header, now: float) -> bool:
        """Whether the stored state of a dataset will do in place of reading it."""
        if name in self.names or dataset.error or not dataset.listed or not dataset.newest:
            return False
        # A commit to a Delta table does not pass through the metastore.
        if dataset.newest[-1].from_commits:
            return False
        # Each dataset has a minute of its own, so that they are not all read in the same cycle.
        offset = zlib.crc32(name.encode())
        if (self.since + offset) // READ_EVERY != (self.until + offset) // READ_EVERY:
            return False
        # The log's silence is never the only ground for an alarm: of lateness, or of a volume that was still growing.
        deadline = dataset.deadline
        is_awaited = deadline is not None and deadline - 1 <= now < deadline + _AWAITED
        return not dataset.pending and not is_awaited


def read_log(
    source: MetadataSource, spec: SourceDefinition, shard: Shard, cursor: Mapping[str, int], now: float
) -> tuple[Changes | None, dict[str, int]]:
    """What has changed since `cursor`, or None if every dataset has to be read, and the cursor for the next cycle."""
    if not isinstance(source, LoggedSource):
        return None, {}
    # With other shards or another filter, a dataset that was not read at the cursor may now be among this task's.
    scope = int(digest(document(spec), shard.count)[:12], 16)
    names, position = source.changes(cursor if cursor.get("scope") == scope else {})
    changes = None if names is None else Changes(names, cursor["at"], int(now))
    return changes, {**position, "scope": scope, "at": int(now)} if position else {}
