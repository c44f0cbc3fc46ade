"""The `airflow-dq` command. Each subcommand is loaded only when it is asked for."""

import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

# A subcommand is the `command` function or the `app` of the module of its name.
COMMANDS = (
    "check",
    "backfill",
    "profile",
    "suggest",
    "history",
    "validate",
    "recheck",
    "health",
    "catalog",
    "demo",
    "doctor",
    "db",
)
BLOCKED, BAD_DEFINITION, NOT_MEASURED = 1, 2, 3


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"{__name__}.{cmd_name}")
        holder = typer.Typer(add_completion=False)
        if hasattr(module, "app"):
            holder.add_typer(module.app, name=cmd_name)
            return typer.main.get_group(holder).commands[cmd_name]
        holder.command(cmd_name)(module.command)
        return typer.main.get_command(holder)

    def invoke(self, ctx: Any) -> Any:
        from airflow_dq.model.errors import DefinitionError, MeasurementError, StoreError
        from airflow_dq.model.secrets import mask

        try:
            return super().invoke(ctx)
        except (DefinitionError, MeasurementError, StoreError) as error:
            print(f"Error: {mask(str(error))}", file=sys.stderr)
            raise typer.Exit(BAD_DEFINITION if isinstance(error, DefinitionError) else NOT_MEASURED) from None


app = typer.Typer(cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Data quality checks for Apache Airflow."""


def main() -> None:
    app(prog_name="airflow-dq")
