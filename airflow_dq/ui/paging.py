"""Paging without a total, because counting is what makes a long list slow."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    limit: int
    offset: int
    more: bool


@dataclass(frozen=True)
class Paging:
    limit: Annotated[int, Query(ge=1, le=1000)] = 50
    offset: Annotated[int, Query(ge=0, le=1_000_000_000)] = 0

    def of(self, fetch: Callable[..., Iterable[T]]) -> Page[T]:
        """Calls `fetch(limit=, offset=)`, for one row too many, which tells whether there is a next page."""
        rows = list(fetch(limit=self.limit + 1, offset=self.offset))
        return Page(rows[: self.limit], self.limit, self.offset, len(rows) > self.limit)

    def cut(self, rows: Sequence[T]) -> Page[T]:
        return self.of(lambda limit, offset: rows[offset : offset + limit])


PagingDep = Annotated[Paging, Depends()]
