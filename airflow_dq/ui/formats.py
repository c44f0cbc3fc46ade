"""Values as people read them on a page, and as a spreadsheet should."""

import math
from datetime import UTC, datetime
from decimal import Decimal

Number = int | float | Decimal


def number(value: Number | None) -> str:
    """Integers and decimals in full; a float to six digits, or to the unit when it has more."""
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, Decimal):
        return f"{value:,f}"
    if isinstance(value, int):
        return f"{value:,}"
    if math.isinf(value):
        return "\N{INFINITY}" if value > 0 else "-\N{INFINITY}"
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"


def percent(share: Number | None) -> str:
    """Never shows a share just short of all, or just above none, as 100% or 0%."""
    if share is None:
        return number(None)
    if 0.999 < share < 1:
        return ">99.9%"
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share * 100:,.1f}".removesuffix(".0") + "%"


def duration(seconds: Number | None) -> str:
    if seconds is None:
        return number(None)
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if abs(seconds) >= size:
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds * 1000:.0f} ms"


def utc(moment: datetime) -> datetime:
    """The store's naive times are UTC."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def cell(value: object) -> object:
    """A CSV cell that a spreadsheet will not run as a formula. Numbers stay numbers."""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, str) and (value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(tuple("=+-@"))):
        return f"'{value}"
    return value
