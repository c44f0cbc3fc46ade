"""Finds a metric's or rule's class from its `type`, ours and third parties' alike."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import field
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, ClassVar, TypeVar, dataclass_transform

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler, TypeAdapter
from pydantic_core import core_schema

from airflow_dq.model.definition import Misplaced, definition
from airflow_dq.model.errors import DefinitionError, did_you_mean

T = TypeVar("T", bound="Registered")

# What Soda and dbt call our metrics.
_NAMES_ELSEWHERE = {
    "missing_count": "null_count",
    "missing_percent": "null_rate",
    "not_null": "null_count",
    "invalid_percent": "invalid_rate",
    "accepted_values": "invalid_count",
    "unique": "duplicate_count",
    "relationships": "orphan_count",
    "expression_is_true": "violation_count",
    "avg": "mean",
    "percentile": "quantile",
}


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


@cache
def adapter(cls: Any) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


class Registry:
    """The classes of one kind. As an annotation, it reads a field from an instance, a name or a mapping."""

    def __init__(self, noun: str, group: str) -> None:
        self.noun = noun
        self._group = group  # Both our own module and the entry point group of third parties.
        self._classes: dict[str, Any] = {}
        self._complete = False

    @cached_property
    def _exports(self) -> dict[str, str]:
        """The names that our own module exports, by the type that each would have."""
        return {snake_case(name): name for name in import_module(self._group).__all__}

    def _load(self, name: str) -> None:
        """Register our own class of this type, if there is one. Each is imported only when it is asked for."""
        if name in self._exports:
            getattr(import_module(self._group), self._exports[name])

    def add(self, cls: Any) -> None:
        if not cls.__module__.startswith("airflow_dq."):
            self._load(cls.type)
        other = self._classes.get(cls.type, cls)
        # A DAG file is imported again and again, under changing module names.
        if other.__module__ != cls.__module__ and other.__module__.startswith("airflow_dq."):
            raise DefinitionError(f"the {self.noun} type '{cls.type}' is built in: give {cls.__name__} another name")
        self._classes[cls.type] = cls

    def classes(self) -> Mapping[str, Any]:
        if not self._complete:
            for name in self._exports:
                self._load(name)
            for entry in entry_points(group=self._group):
                entry.load()
            self._complete = True
        return self._classes

    def find(self, name: str) -> Any:
        if name not in self._classes:
            self._load(name)
        if name in self._classes or name in self.classes():
            return self._classes[name]
        usual = _NAMES_ELSEWHERE.get(snake_case(name), snake_case(name))
        hint = did_you_mean(usual, self._classes) or f" There are: {', '.join(sorted(self._classes))}."
        raise Misplaced(f"unknown {self.noun} '{name}'.{hint}", "type")

    def read(self, value: Any) -> Any:
        if getattr(value, "registry", None) is self:
            if isinstance(value, type):
                raise Misplaced(f"{value.__name__} is a class. Did you mean {value.__name__}(), with parentheses?")
            if "type" not in vars(type(value)):
                raise Misplaced(f"{type(value).__name__} needs the @register decorator")
            return value
        if isinstance(value, str):
            value = {"type": value}
        if not isinstance(value, Mapping):
            raise ValueError(f"a {self.noun} is needed here, not {type(value).__name__}")
        if not isinstance(value.get("type"), str):
            raise ValueError(f"'type' is missing: write the {self.noun} as {{type: NAME, ...}}")
        cls = self.find(value["type"])
        return adapter(cls).validate_python({key: item for key, item in value.items() if key != "type"})

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self.read)

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        choices: list[dict[str, Any]] = []
        bare = []
        for name, cls in sorted(self.classes().items()):
            choice = handler(adapter(cls).core_schema)
            body = handler.resolve_ref_schema(choice)
            required = [key for key in body.get("required", ()) if key != "type"]
            body["properties"] = {"type": {"const": name}, **body.get("properties", {})}
            body["required"] = ["type", *required]
            choices.append(choice)
            if not required:
                bare.append(name)
        return {"anyOf": [{"enum": bare}, *choices]}


class Registered:
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    registry: ClassVar[Registry]
    type: ClassVar[str]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def register(cls: type[T]) -> type[T]:
    """Make a metric or rule class usable in Python, YAML and the UI, under its name in snake case."""
    cls.type = snake_case(cls.__name__)
    made = definition(cls)
    cls.registry.add(made)
    return made
