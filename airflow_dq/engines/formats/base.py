"""The interface of a file format, and what each engine gives it to read with."""

import codecs
import re
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

from sqlglot import exp

from airflow_dq.engines.formats.partitions import FOLDER
from airflow_dq.model.dataset import FileOptions
from airflow_dq.model.errors import Cancelled, MeasurementError
from airflow_dq.sql.transpiler import render

Fetch = Callable[[str], list[tuple[Any, ...]]]
_UNCOMPRESSED = (".csv", ".tsv", ".txt", ".psv")


@dataclass(frozen=True)
class DuckDbAccess:
    fetch: Fetch
    folder: Path
    """For temporary files. It may not exist yet, and is deleted when the engine is closed."""
    stopped: threading.Event
    """Set when the check is cancelled or has timed out."""
    filesystem: Any = None
    """An fsspec file system, for files that are not on the local disk."""

    def lines(self, path: str, encoding: str) -> Iterator[str]:
        """The lines of a file, with their line ends and without a byte order mark."""
        with self._open(path, encoding) as file, decoding(path, encoding):
            yield file.readline().removeprefix("\ufeff")
            for line in file:
                if self.stopped.is_set():
                    raise Cancelled("the check was cancelled")
                yield line

    def _open(self, path: str, encoding: str) -> Any:
        if not self.filesystem and path.endswith(_UNCOMPRESSED):  # fsspec is slow to import.
            return Path(path).open(encoding=encoding, newline="")

        from fsspec.implementations.local import LocalFileSystem

        filesystem = self.filesystem or LocalFileSystem()
        return filesystem.open(path, "rt", compression="infer", encoding=encoding, newline="")

    def temporary_copy(self, path: str) -> Path:
        """A place for a rewritten file, in partition folders of the same names."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        folder = self.folder.joinpath(uuid4().hex, *map("=".join, FOLDER.findall(path)))
        folder.mkdir(parents=True)
        return folder / "rows"

    @staticmethod
    def source(paths: Sequence[str], partitions: bool = True) -> str:
        """The first arguments of a function like `read_csv`."""
        return f"{DuckDbAccess.paths(paths)}, hive_partitioning = {partitions and any(map(FOLDER.search, paths))}"

    @staticmethod
    def paths(paths: Sequence[str]) -> str:
        """As a list for DuckDB, which takes each path for a glob."""
        return "[" + ", ".join(quoted(re.sub(r"([*?\[])", r"[\1]", path)) for path in paths) + "]"


@dataclass(frozen=True)
class SparkAccess:
    session: Any
    duckdb: DuckDbAccess
    """For a format that has DuckDB work out how the files are written."""
    local: bool
    """Whether this process can open the files too."""

    def load(self, paths: Sequence[str], kind: str, schema: str | None = None, **settings: Any) -> list[Any]:
        """DataFrames that together hold the files' rows, and the columns of their partition folders."""
        # Spark finds partition folders only below a base, and takes one base at a time.
        bases = defaultdict(list)
        for path in paths:
            bases[path[: folder.start()] if (folder := FOLDER.search(path)) else None].append(unglobbed(path))
        frames = []
        for base, alike in bases.items():
            # PySpark 3.5 would pass None on as an option's value.
            given = {key: value for key, value in {"basePath": base, **settings}.items() if value is not None}
            frames.append(self.session.read.load(alike, kind, schema, **given))
        return frames


@dataclass(frozen=True)
class Reader(ABC):
    """Reads some files of one format, so that DuckDB and Spark see the same columns, types and NULLs."""

    suffixes: ClassVar[tuple[str, ...]]
    paths: tuple[str, ...]
    options: FileOptions

    @abstractmethod
    def on_duckdb(self, duckdb: DuckDbAccess) -> str | None:
        """A query of the rows. None if the files do not even name a column."""

    @abstractmethod
    def on_spark(self, spark: SparkAccess) -> Any:
        """A DataFrame of the rows. None if the files do not even name a column."""


def unglobbed(path: str) -> str:
    """Spark takes each path for a glob, and Spark Connect ignores the option that turns that off."""
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", path)


def union_by_name(frames: Sequence[Any]) -> Any:
    return reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)


@contextmanager
def decoding(path: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise MeasurementError(f"{path} is not {encoding}: give the option 'encoding', like cp1252") from None


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def spark_name(name: str) -> str:
    return render(exp.to_identifier(name, quoted=True), "spark")


def with_casts(frame: Any, casts: dict[str, str]) -> Any:
    """`casts` has the SQL that replaces some of the columns. In it, `{}` stands for the column."""
    names = {name: spark_name(name) for name in frame.columns}
    return frame.selectExpr(*(f"{casts.get(name, '{}').format(sql)} AS {sql}" for name, sql in names.items()))


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
