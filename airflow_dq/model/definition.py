"""The base of everything that users define: frozen, validated, and with clear error messages."""

import dataclasses
import functools
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import Annotated, Any, NamedTuple, TypeVar, dataclass_transform

import pydantic
from pydantic import AfterValidator, BeforeValidator, ConfigDict, StringConstraints, ValidationError

from airflow_dq.model.errors import DefinitionError, did_you_mean
from airflow_dq.model.validation_text import reworded

T = TypeVar("T")
Location = tuple[str | int, ...]

# Validators are built on first use, so parsing a DAG pays only for the classes that it names.
_CONFIG = ConfigDict(extra="forbid", defer_build=True, use_attribute_docstrings=False)


def _listed(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return value if value is None or isinstance(value, list | tuple | range) else (value,)


def _text(value: Any) -> Any:
    """YAML reads a column named 2024 as a number."""
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


OneOrMore = BeforeValidator(_listed)
# Given `tuple` itself, pydantic would have Python parse its signature from text, which is slow.
AsTuple = AfterValidator(lambda items: tuple(items))
Text = Annotated[str, StringConstraints(min_length=1), BeforeValidator(_text)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=250, strip_whitespace=True), BeforeValidator(_text)]
Columns = Annotated[tuple[Text, ...], pydantic.Field(min_length=1), OneOrMore]


class Problem(NamedTuple):
    location: Location
    message: str


class Misplaced(ValueError):
    """A validation error that points at a key or an item inside the value being validated."""

    def __init__(self, message: str, *location: str | int) -> None:
        super().__init__(message)
        self.location = location


def problems(error: ValidationError, positional: Sequence[str] = ()) -> Iterator[Problem]:
    """`positional` has the names of the arguments that pydantic knows only by their position."""
    for item in error.errors(include_url=False):
        location, cause = item["loc"], item.get("ctx", {}).get("error")
        key = location[-1] if location else ""
        if isinstance(cause, Misplaced):
            yield Problem((*location, *cause.location), str(cause))
        elif isinstance(cause, ValueError):
            yield Problem(location, _with_key(key, str(cause)))
        elif item["type"].startswith("missing"):
            yield Problem(location, f"'{key}' is missing")
        elif item["type"] == "unexpected_positional_argument":
            yield Problem(location, "too many positional arguments: give the later ones by name")
        elif item["type"] in ("literal_error", "enum"):
            expected = item["ctx"]["expected"]
            hint = did_you_mean(str(item["input"]), expected.split("'")[1::2])
            yield Problem(location, _with_key(key, f"{item['input']!r} is not one of {expected}.{hint}"))
        elif item["type"] == "dataclass_type":
            name = item["ctx"]["class_name"]
            yield Problem(location, _with_key(key, f"a {name} is needed here, not {type(item['input']).__name__}"))
        else:
            text = (reworded(item) or item["msg"]).removesuffix(".")
            if len(location) == 1 and isinstance(key, int) and key < len(positional):
                key = positional[key]
            yield Problem(location, _with_key(key, text[0].lower() + text[1:]))


def _with_key(key: str | int, message: str) -> str:
    return f"{key}: {message}" if key and isinstance(key, str) else message


def caller() -> str:
    """File and line of the nearest code outside this package: where the user wrote the definition."""
    frame = sys._getframe(1)
    # Airflow wraps the constructor of every operator.
    passed_over = ("airflow_dq", "pydantic", "airflow")
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in passed_over:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _refuse_unknown_keys(cls: Any, given: Any) -> Any:
    keys = given if isinstance(given, Mapping) else getattr(given, "kwargs", None) or ()
    known = cls.__dataclass_fields__
    for key in keys:
        if key not in known:
            names = [item.name for item in dataclasses.fields(cls)]
            hint = did_you_mean(str(key), names) or f" The keys are {', '.join(names) or 'none'}."
            raise Misplaced(f"unknown key '{key}'.{hint}", key)
    return given


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def definition(cls: type[T]) -> type[T]:
    """Make a class a frozen pydantic dataclass whose constructor raises `DefinitionError`."""
    check: Any = classmethod(_refuse_unknown_keys)
    cls._known_keys = pydantic.model_validator(mode="before")(check)  # type: ignore[attr-defined]
    made: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=_CONFIG)
    validate = made.__init__

    @functools.wraps(validate)
    def init(self: Any, /, *args: Any, **kwargs: Any) -> None:
        try:
            validate(self, *args, **kwargs)
        except ValidationError as error:
            name = kwargs.get("name") or next((arg for arg in args if isinstance(arg, str)), None)
            name = name or next((arg.label for arg in args if isinstance(getattr(arg, "label", None), str)), None)
            what = f"{made.__name__} '{name}'" if name else made.__name__
            positional = [item.name for item in dataclasses.fields(made) if not item.kw_only]
            found = "; ".join(problem.message for problem in problems(error, positional))
            raise DefinitionError(f"{caller()}: {what}: {found}") from None
        finally:
            # Pydantic puts its own constructor back when it builds the validator, which it does on first use.
            made.__init__ = init

    made.__init__ = init
    return made  # type: ignore[no-any-return]


def arguments(value: Any) -> dict[str, Any]:
    """The fields of a definition that differ from their defaults."""
    given = {}
    for item in dataclasses.fields(value):
        default = item.default if item.default_factory is dataclasses.MISSING else item.default_factory()
        current = getattr(value, item.name)
        if current is not default and (default is None or default is dataclasses.MISSING or current != default):
            given[item.name] = current
    return given


def document(value: Any) -> Any:
    """A definition as the plain data that YAML would hold, defaults left out."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        given = {key: document(item) for key, item in arguments(value).items()}
        kind = getattr(type(value), "type", None)
        if not isinstance(kind, str):
            return given
        return {"type": kind, **given} if given else kind
    if isinstance(value, Mapping):
        return {key: document(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [document(item) for item in value]
    return value


def changed(value: T, **changes: Any) -> T:
    """A copy with some fields changed. The new values are not validated."""
    copy = object.__new__(type(value))
    copy.__dict__.update(value.__dict__, **changes)
    return copy
