"""Importing a library that only an extra installs."""

import importlib
from typing import Any

from upslope.core.errors import InputError


def need(module: str, extra: str) -> Any:
    """The module, or an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):  # It is installed, and one of its own imports failed.
            raise
        raise InputError(f'this needs {module}, which is not installed: pip install "upslope[{extra}]"') from None
