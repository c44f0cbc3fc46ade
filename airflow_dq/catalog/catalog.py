"""The catalog as one reader may see it. Each part is read from the documents when it is first asked for."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any, Literal

from airflow_dq.catalog import entries, nodes
from airflow_dq.catalog.columns import Flow, column_graph
from airflow_dq.catalog.entries import Entry
from airflow_dq.catalog.graph import Graph
from airflow_dq.catalog.names import Names
from airflow_dq.store import catalog as stored
from airflow_dq.store.catalog import Document, Type
from airflow_dq.store.store import Store

Quality = Literal["unchecked", "fine", "alarm", "blocked"]
QUALITIES: tuple[Quality, ...] = ("unchecked", "fine", "alarm", "blocked")
_TEMPLATE = re.compile(r"\{\{.*?\}\}", re.DOTALL)


class Catalog:
    def __init__(
        self,
        read: Callable[[Type], Sequence[Document]],
        checked: Sequence[Any] = (),
        dags: Collection[str] | None = None,
    ) -> None:
        """`read` gives the documents of a type, newest first, and `checked` is what `store.catalog.checked` gives."""
        self._read, self._checked, self._dags = cache(read), checked, dags

    @classmethod
    def of(cls, store: Store, dags: Collection[str] | None = None) -> "Catalog":
        """With `dags`, it holds only their tasks, what they say, and the datasets that they touch."""
        return cls(partial(stored.find, store, dags=dags), stored.checked(store, dags), dags)

    @cached_property
    def places(self) -> dict[str, Mapping[str, Any]]:
        """The definition of each declared dataset, as YAML would hold it."""
        places: dict[str, Mapping[str, Any]] = {}
        for document in reversed(self._read("lineage")):
            for node, place in document.body.get("datasets", {}).items():
                aliases = [*places.get(node, {}).get("aliases", ()), *place.get("aliases", ())]
                places[node] = {**place, "aliases": aliases}
        return places

    @cached_property
    def names(self) -> Names:
        lineage = self._read("lineage")
        return Names(
            self.places,
            {part: tasks for document in lineage for part, tasks in document.body.get("parts", {}).items()},
            (node for document in lineage for node in document.body["edges"] if node.startswith("asset:")),
            (nodes.dataset(row.namespace, row.dataset) for row in self._checked if row.monitored),
        )

    @cached_property
    def graph(self) -> Graph:
        down: dict[str, list[str]] = {node: [] for node in self.quality}
        resolve = self.names if self._dags is None else self._resolve_readable
        for document in self._read("lineage"):
            if document.dag_id is None and self._dags is not None:
                continue
            for reference, references in document.body["edges"].items():
                targets = [node for each in references for node in resolve(each)]
                for node in resolve(reference):
                    down.setdefault(node, []).extend(targets)
        for table, node in self._queried(down):
            down.setdefault(table, []).append(node)
        if self._dags is None:
            for node in self._said:
                down.setdefault(node, [])
        return Graph(down)

    @cached_property
    def columns(self) -> Graph:
        """Its nodes are `columns.column_id`s."""
        flows = (Flow(*flow) for document in self._read("lineage") for flow in document.body.get("flows", ()))
        schema = cache(lambda node: [column["name"] for column in self._schemas.get(node, {}).get("columns", ())])
        return column_graph(flows, self.names, schema)

    @cached_property
    def quality(self) -> dict[str, Quality]:
        """Of each dataset that has results, or that the monitor watches."""
        quality: dict[str, Quality] = {}
        for row in self._checked:
            own: Quality = "blocked" if row.blocks else "alarm" if row.alarms else "fine" if row.checks else "unchecked"
            for node in self.names(nodes.dataset(row.namespace, row.dataset)):
                quality[node] = max(own, quality.get(node, own), key=QUALITIES.index)
        return quality

    def entry(self, node: str) -> Entry:
        return entries.merge(node, self.said(node), self._schemas.get(node))

    def entries(self) -> list[Entry]:
        return [self.entry(node) for node in sorted(self.graph.nodes)]

    def said(self, node: str) -> entries.Said:
        voices = self._said.get(node, {})
        return [(voice, voices[voice]) for voice in entries.VOICES if voice in voices]

    def images(self, node: str) -> Mapping[str, str]:
        return self._images.get(node, {})

    def _resolve_readable(self, reference: str) -> list[str]:
        dags = self._dags or ()
        return [node for node in self.names(reference) if not nodes.is_task(node) or nodes.split(node)[1] in dags]

    def _queried(self, known: Collection[str]) -> Iterator[tuple[str, str]]:
        """A dataset that is a query lies downstream of its tables."""
        for node, place in self.places.items():
            if "query" in place and node in known:
                from airflow_dq.catalog.sql import analyse

                for name in sorted(analyse(_TEMPLATE.sub("__", place["query"]), place.get("dialect", "spark")).reads):
                    if not name.endswith("__"):
                        yield from ((table, node) for table in self.names(nodes.table(place.get("conn_id"), name)))

    @cached_property
    def _said(self) -> dict[str, dict[str, Mapping[str, Any]]]:
        """Where two sources speak with one voice, the newer wins field by field."""
        said: dict[str, dict[str, Mapping[str, Any]]] = {}
        for document in self._read("descriptions"):
            for reference, voices in document.body.items():
                for node in self.names(reference):
                    newer = said.get(node)
                    said[node] = (
                        {v: {**voices.get(v, {}), **newer.get(v, {})} for v in {*voices, *newer}} if newer else voices
                    )
        return said

    @cached_property
    def _images(self) -> dict[str, dict[str, str]]:
        images: dict[str, dict[str, str]] = defaultdict(dict)
        for document in reversed(self._read("images")):
            for reference, found in document.body.items():
                for node in self.names(reference):
                    images[node] |= found
        return images

    @cached_property
    def _schemas(self) -> dict[str, Mapping[str, Any]]:
        return {node: each.body for each in reversed(self._read("schemas")) for node in self.names(each.name)}
