"""Where a page may go. The command asks before any work, so this imports nothing slow."""

import os

from upslope.core.errors import require
from upslope.core.files import PathLike


def check_page_name(path: PathLike) -> None:
    require(os.fspath(path).lower().endswith((".html", ".htm")), f"cannot write {path}: a report is saved as .html")
