"""All that a user's program can rely on, as one line a fact. `python -m tests.support.surface` records what is new."""

import dataclasses
import inspect
import json
from copy import copy
from importlib import import_module
from pathlib import Path

RECORD = Path(__file__).parents[1] / "public_surface.txt"
MODULES = ("", ".metrics", ".rules", ".operators", ".sensors", ".hooks", ".callbacks", ".health")
NEEDS = " needs "


def recorded():
    return set(RECORD.read_text().splitlines())


def current():
    return {*_python(), *_yaml(), *_commands(), *_routes(), *_options()}


def breaks(before, now):
    """What is gone, and what something that was there newly demands."""
    owners = {fact.partition(":")[0] for fact in before}
    gone = {f"gone: {fact}" for fact in before - now if NEEDS not in fact}
    return gone | {f"new: {fact}" for fact in now - before if NEEDS in fact and fact.partition(":")[0] in owners}


def _python():
    for module in (import_module(f"airflow_dq{name}") for name in MODULES):
        for name in module.__all__:
            yield from _described(f"{module.__name__}.{name}", getattr(module, name))


def _described(name, thing):
    yield f"{name}: exists"
    if inspect.isfunction(thing):
        yield from _signature(name, thing)
    elif inspect.isclass(thing):
        ours = [base for base in thing.__mro__ if base.__module__.startswith("airflow_dq")]
        if dataclasses.is_dataclass(thing):
            # Pydantic gives a class its signature only once it has been used.
            fields = [(each.name, None, copy(each)) for each in dataclasses.fields(thing)]
            yield from _signature(name, dataclasses.make_dataclass("Plain", fields))
        elif own := next((base for base in ours if "__init__" in vars(base)), None):
            yield from _signature(name, own.__init__)
        if name.endswith("Hook"):
            for key, member in vars(thing).items():
                if inspect.isfunction(member) and not key.startswith("_"):
                    yield from _described(f"{name}.{key}", member)


def _signature(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name}: takes any {'positional' if each.kind is each.VAR_POSITIONAL else 'keyword'} arguments"
            continue
        plain = each.default is not None and isinstance(each.default, str | int | float)
        yield f"{name}: takes {each.name}" + (f"={each.default!r}" if plain else "")
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name}: takes {each.name} at {position}"
        if each.default is each.empty:
            yield f"{name}:{NEEDS}{each.name}"


def _yaml():
    from airflow_dq.catalog.settings import Settings
    from airflow_dq.config.schema import suite_schema
    from airflow_dq.health.subscriptions import SubscriptionsFile
    from airflow_dq.model.registry import adapter

    for schema in (suite_schema(), *(adapter(each).json_schema() for each in (Settings, SubscriptionsFile))):
        for body in (schema, *schema["$defs"].values()):
            # Other tests register metrics and rules of their own.
            if (kind := body.get("properties", {}).get("type", {}).get("const")) is None or kind in _built_in():
                yield from _keys(f"yaml {kind or body.get('title')}", body)


def _built_in():
    from airflow_dq import metrics, rules

    return {getattr(getattr(module, name), "type", None) for module in (metrics, rules) for name in module.__all__}


def _keys(name, body):
    for key, value in body.get("properties", {}).items():
        yield f"{name}: has {key}"
        for choice in (choice for each in (value, *value.get("anyOf", ())) for choice in each.get("enum", ())):
            if key not in ("metric", "rule"):
                yield f"{name}: has {key}={json.dumps(choice)}"
    yield from (f"{name}:{NEEDS}{key}" for key in body.get("required", ()))


def _commands(command=None, name="airflow-dq"):
    from typer.main import get_command

    from airflow_dq.cli import app

    command = command or get_command(app)
    yield f"{name}: exists"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        for flag in [f"argument {arguments.index(each)}"] if each in arguments else each.opts:
            yield f"{name}: takes {flag}"
            if each.required:
                yield f"{name}:{NEEDS}{flag}"
    for key, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {key}")


def _routes():
    from fastapi.routing import APIRoute

    from airflow_dq.ui.app import API, create_app
    from tests.support.ui import StandIn

    app = create_app(StandIn("sqlite://"))
    for route in app.routes:
        if isinstance(route, APIRoute):
            yield from (f"{method} {route.path_format}: exists" for method in route.methods)
    document = app.openapi()
    for path, methods in document["paths"].items():
        for method, operation in methods.items() if path.startswith(API) else ():
            for each in operation.get("parameters", ()):
                yield f"{method.upper()} {path}: takes {each['name']}"
                if each["required"]:
                    yield f"{method.upper()} {path}:{NEEDS}{each['name']}"
    for name, body in document["components"]["schemas"].items():
        if not name.startswith("Body_"):
            yield from (f"api {name}: has {key}" for key in body.get("properties", ()))


def _options():
    from airflow_dq.provider_info import get_provider_info

    return (f"[dq]: has {name}" for name in get_provider_info()["config"]["dq"]["options"])


if __name__ == "__main__":
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(recorded() | current())))
