"""The `airflow-dq` command."""

import atexit
import gc
import os
from typing import TYPE_CHECKING

from airflow_dq.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dq.cli.commands import app as app
else:
    _, __getattr__, __dir__ = lazy_exports(__name__, {"commands": ["app"]})


def main() -> None:
    """Set up the process before anything is imported, since imports are most of a small check's cost."""
    # Nearly all that a command allocates is modules, which the collector would search in vain, and again at the exit.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # To find its plugins, pydantic would read the entry points of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    _run()


def _run() -> None:
    from airflow_dq.cli.commands import app

    app(prog_name="airflow-dq")


# CPython keeps frames in blocks of 16 KB, and maps and unmaps one whenever calls cross a block's end. Nested imports do
# that thousands of times. A frame this large gets a block of 512 KB, whose other half then holds all the calls.
_run.__code__ = _run.__code__.replace(co_stacksize=2**15)
