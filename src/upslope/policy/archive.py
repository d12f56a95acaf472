"""The container of saved policies and nets: an .npz of plain arrays, one of which is a JSON header."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array
from upslope.core.errors import PolicyError
from upslope.core.files import PathLike, write_atomically


class Format(NamedTuple):
    name: str
    version: int
    noun: str
    advice_on_tables: str = ""

    def write(self, path: PathLike, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        text = json.dumps({"format": self.name, "version": self.version, **header})
        with write_atomically(path) as file:
            np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)

    def read(self, path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
        try:
            with Path(path).expanduser().open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays.pop("header").tobytes())
            known, version = header["format"] == self.name, int(header["version"])
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise PolicyError(f"cannot read {path}: {error.strerror}") from None
        except Exception:  # zipfile, zlib, NumPy and json each fail in several ways on damaged bytes.
            known = False
        if not known:
            advice = self.advice_on_tables * str(path).lower().endswith(".csv")
            raise PolicyError(f"{path} is {'damaged, or is ' * (not advice)}not an upslope {self.noun} file{advice}")
        if version > self.version:
            raise PolicyError(
                f"{path} has format version {version}, and this upslope reads up to {self.version}: upgrade it"
            )
        return header, arrays


POLICY_FILE = Format(
    "upslope-policy", 1, "policy", ": a .csv table is for people, so save a policy as .npz to use it again"
)
