"""Writing files so that a failure leaves the old contents in place."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from upslope.core.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def _draft_of(path: PathLike) -> Iterator[tuple[Path, Path]]:
    target = Path(path).expanduser().resolve()
    draft = target.parent / f".upslope-{secrets.token_hex(6)}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        draft.touch(exist_ok=False)
        try:
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def check_writable(path: PathLike) -> None:
    with _draft_of(path):
        pass


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    with _draft_of(path) as (draft, target):
        if target.exists():
            draft.chmod(target.stat().st_mode)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
