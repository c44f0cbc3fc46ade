"""Lets a package export names without importing their modules until one is used."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_exports(
    package: str, exports: dict[str, list[str]]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """The package's ``__all__``, ``__getattr__`` and ``__dir__``, from the names that each of its modules exports.

    A module outside the package starts with a dot for each level above it.
    """
    modules = {name: module for module, names in exports.items() for name in names}

    def get(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f".{modules[name]}", package)
        return module if name == modules[name] else getattr(module, name)

    return sorted(modules), get, lambda: sorted({*modules, *vars(import_module(package))})
