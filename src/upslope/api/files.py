"""Running a user's Python file, which they named on purpose."""

import hashlib
import re
import sys
from pathlib import Path
from types import ModuleType

from upslope.core.blame import describe
from upslope.core.errors import InputError, ProblemError


def split_reference(reference: str) -> tuple[str, str | None]:
    """`file.py:name` as its two parts."""
    match = re.fullmatch(r"(.*\.py):([^:/\\]*)", reference, re.IGNORECASE)
    return (match[1], match[2] or None) if match else (reference, None)


def run_file(name: str) -> ModuleType:
    """The file as a module, which can import its neighbours. It runs again only if its text has changed."""
    path = Path(name).expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    # Its own name might be that of a module in use, such as queue.py.
    unique = f"_upslope_file_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if unique not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        module = sys.modules[unique] = ModuleType(unique)
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[unique]
            raise ProblemError(f"cannot load {name}: {describe(error)}") from error
    return sys.modules[unique]
