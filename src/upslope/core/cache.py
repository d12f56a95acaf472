"""Where machine code is kept between runs, and the keys that keep it fresh."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from upslope\.([\w.]+) import (.*)$", re.MULTILINE)
_KEPT_ENTRIES = 1000


@cache
def cache_root() -> Path | None:
    """The cache folder, or None where nothing can be written: then every run compiles."""
    root = Path(os.environ.get("UPSLOPE_CACHE_DIR") or platformdirs.user_cache_dir("upslope")) / "code"
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return None
    return root


def prune() -> None:
    """Drop the oldest entries, since each edit of a problem leaves one behind."""
    root = cache_root()
    entries = list(root.iterdir()) if root else []
    if len(entries) > _KEPT_ENTRIES:
        for entry in sorted(entries, key=os.path.getmtime)[: _KEPT_ENTRIES // 2]:
            shutil.rmtree(entry, ignore_errors=True)


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    file = _PACKAGE.joinpath(*module.split(".")).with_suffix(".py")
    source = file.read_bytes() if file.is_file() else b""
    imported = []
    for package, names in _IMPORT.findall(source):
        imported += [package.decode(), *(f"{package.decode()}.{name.strip()}" for name in names.decode().split(","))]
    return source, imported


@cache
def source_key(module: str) -> str:
    """A digest of one of upslope's modules and of all that it imports from upslope.

    Numba notices edits only in a cached function's own file, not in the files of its callees.
    """
    reached = [module.removeprefix("upslope.")]
    digest = hashlib.sha256(f"{sys.version} {os.environ.get('NUMBA_BOUNDSCHECK')}".encode())
    for name in reached:
        source, imported = _read(name)
        digest.update(source)
        reached += [other for other in dict.fromkeys(imported) if other not in reached]
    return digest.hexdigest()[:20]
