"""The container of a policy file: an .npz of plain arrays, one of which is a JSON header."""

import json
from typing import Any

import numpy as np

from upslope.core.arrays import Array
from upslope.core.errors import PolicyError
from upslope.core.files import PathLike, write_atomically

FORMAT, VERSION = "upslope-policy", 1


def write_archive(path: PathLike, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **header})
    with write_atomically(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_archive(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
        known, version = header["format"] == FORMAT, int(header["version"])
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise PolicyError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # zipfile, zlib, NumPy and json each fail in several ways on damaged bytes.
        known = False
    if not known:
        hint = ": a .csv table is for people, so save a policy as .npz to use it again" * str(path).lower().endswith(
            ".csv"
        )
        raise PolicyError(f"{path} is damaged, or is not an upslope policy file{hint}")
    if version > VERSION:
        raise PolicyError(f"{path} has format version {version}, and this upslope reads up to {VERSION}: upgrade it")
    return header, arrays
