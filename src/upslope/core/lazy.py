"""Packages whose public names are listed once, in __init__.pyi where type checkers see them, and load on first use."""

import importlib
import re
from pathlib import Path
from typing import Any


def export_lazily(package: dict[str, Any]) -> None:
    """Takes the package's `globals()`."""
    stub = Path(package["__file__"]).with_suffix(".pyi").read_text("utf-8")
    homes = {name: home for home, name in re.findall(r"^from (\S+) import (\w+)", stub, re.MULTILINE)}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        is_package = homes[name] == package["__name__"]
        module = importlib.import_module(f"{homes[name]}.{name}" if is_package else homes[name])
        package[name] = module if is_package else getattr(module, name)
        return package[name]

    package.update(__all__=sorted(homes), __getattr__=load, __dir__=lambda: sorted(homes))
