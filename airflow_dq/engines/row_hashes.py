"""Rows are all different if their 64-bit hashes are, which is far cheaper to find out than by grouping the rows."""

from typing import Any

from sqlglot import exp

MOST_SORTED = 25_000_000
"""How many hashes the worker takes in and sorts: 200 MB, and twice that while Spark's batches are joined.

An engine's own grouping is slower, but can spill to disk.
"""


def hashes(rows: exp.Select, call: str) -> exp.Select:
    """The hash `h` of each row, by a call in the engine's own SQL. It must give equal rows equal hashes."""
    hashed = exp.Var(this=call.format(", ".join(rows.named_selects)))
    return exp.select(hashed.as_("h")).from_(rows.subquery("keyed"), copy=False)


def is_compound(rows: exp.Select) -> bool:
    """An engine groups one column as quickly as its hash, so only the worker's sorting is faster for that."""
    return len(rows.selects) > 1


def repeats(hashed: exp.Select) -> exp.Select:
    """One hash that repeats, if any does."""
    return exp.select("h").from_(hashed.subquery("hashes"), copy=False).group_by("h").having("count(*) > 1").limit(1)


def all_differ(found: Any) -> bool:
    """Of a NumPy array, which is sorted in place."""
    found.sort()
    return not (found[1:] == found[:-1]).any()
