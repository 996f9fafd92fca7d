"""A saved monitor: numpy's .npz, with a JSON header and float arrays, and never a pickle."""

import json
import os
import zlib
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ci_plugins.atomic import atomic_write
from ci_plugins.errors import StorageError

FORMAT = "ci-plugins monitor"
FORMAT_VERSION = 1


def write(path: str | os.PathLike[str], header: dict[str, Any], **arrays: Any) -> None:
    text = json.dumps({"format": FORMAT, "version": FORMAT_VERSION, **header}, default=_plain)
    with atomic_write(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with open(path, "rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        header = json.loads(arrays.pop("header").tobytes())
        is_ours, version = header["format"] == FORMAT, header["version"]
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror or error}.") from None
    except ValueError, TypeError, KeyError, EOFError, BadZipFile, zlib.error, NotImplementedError:
        is_ours = False
    if not is_ours:
        raise StorageError(f"{path} is not a saved monitor, or is corrupt. Load a file that `save` wrote.")
    if version != FORMAT_VERSION:
        raise StorageError(f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. Upgrade.")
    return {key: _tuples(value) for key, value in header.items()}, arrays


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise StorageError(f"The column name {value!r} cannot be saved. Name columns with text or numbers.")


def _tuples(value: Any) -> Any:
    """JSON turns tuples into lists, which cannot be column names."""
    if isinstance(value, dict):
        return {key: _tuples(part) for key, part in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
