"""The subcommands of `airflow-dq`. Each is loaded only when it is asked for."""

import signal
import traceback
from importlib import import_module
from keyword import iskeyword
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from airflow_dq.cli.output import BAD_DEFINITION, NOT_MEASURED, echo, working
from airflow_dq.model.errors import DefinitionError, MeasurementError, StoreError
from airflow_dq.model.secrets import mask

# A subcommand is the `command` function or the `app` of the module of its name.
COMMANDS = {
    "check": "Run a suite and record its results, with no scheduler.",
    "publish": "Check a dataset's staged rows, and publish them unless a check blocks.",
    "backfill": "Run a suite on past periods, to build up its history.",
    "profile": "Describe each column of a dataset.",
    "suggest": "Print a suite with checks learned from past periods.",
    "import": "Write suites from dbt's tests or from SodaCL.",
    "history": "Show a dataset's recorded results.",
    "validate": "Find mistakes in YAML files without running them.",
    "recheck": "Run a blocked task's checks again, or override them.",
    "health": "Poll a metadata source, and show the health of its datasets.",
    "catalog": "Collect, export and sync the descriptions of datasets and tasks.",
    "demo": "Run an example DAG on ten days of real flights.",
    "doctor": "Test the store, the connections, the plugin and the alert channel.",
    "db": "Upgrade or clean the store.",
}


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        # Typer would load every command to list it, and most of them import Airflow.
        summaries = [TyperCommand(name, help=summary) for name, summary in COMMANDS.items()]
        TyperGroup(commands=summaries, help=self.help).format_help(ctx, formatter)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        with working():  # Airflow binds its log to standard output when it is imported.
            module = import_module(f"{__package__}.{cmd_name}{'_' * iskeyword(cmd_name)}")
        holder = typer.Typer(add_completion=False)
        if hasattr(module, "app"):
            holder.add_typer(module.app, name=cmd_name)
            return typer.main.get_group(holder).commands[cmd_name]
        holder.command(cmd_name)(module.command)
        return typer.main.get_command(holder)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (DefinitionError, MeasurementError, StoreError) as error:
            echo(f"Error: {mask(str(error))}", err=True)
            raise typer.Exit(BAD_DEFINITION if isinstance(error, DefinitionError) else NOT_MEASURED) from None
        except (Exception, SystemExit) as error:  # Python would exit with 1, which means that a check blocked.
            if type(error).__module__.partition(".")[0] in ("typer", "click"):
                raise  # A usage error, or a command's own exit code.
            if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
                raise typer.Exit(128 + signal.SIGPIPE) from None  # The reader has stopped, as `head` does.
            echo(f"{mask(traceback.format_exc())}Error: the command crashed, and gave no verdict.", err=True)
            raise typer.Exit(NOT_MEASURED) from None


app = typer.Typer(cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Data quality checks for Apache Airflow."""
