"""A path, standard input or an open file becomes unpacked bytes."""

import io
import os
import sys
import zipfile
from compression import bz2, gzip, lzma, zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from ci_plugins.errors import DataError, OptionError, listing

type PathOrFile = str | os.PathLike | IO[Any]

PACKINGS: dict[str, Any] = {"gz": gzip, "bz2": bz2, "xz": lzma, "zip": zipfile}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """`name` is for messages, and `ending` says the format. `encoding` is known for a file that was open as text."""

    name: str
    ending: str
    content: bytes
    encoding: str | None = None

    @classmethod
    def read(cls, file: PathOrFile, format: str | None = None) -> Self:
        name, content = _name_and_content(file)
        path = Path((f"table.{format}" if format else name).lower())
        ending = (Path(path.stem) if (packing := path.suffix[1:]) in PACKINGS else path).suffix[1:]
        if isinstance(content, str):
            return cls(name, ending, content.encode(), "utf-8")
        if packing not in PACKINGS or isinstance(file, gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile):
            return cls(name, ending, content)
        try:
            if packing != "zip":
                return cls(name, ending, PACKINGS[packing].decompress(content))
            archive = zipfile.ZipFile(io.BytesIO(content))
            members = [part for part in archive.namelist() if part[-1] != "/" and Path(part).name[0] != "."]
            if len(members) == 1:  # besides folders, and the hidden files that macOS adds
                return cls(name, Path(members[0]).suffix[1:].lower(), archive.read(members[0]))
        except _DAMAGE as error:
            raise unreadable(name, f"a .{packing} file", error) from None
        raise DataError(f"{name} holds {len(members)} files, not one: {listing(members)}. Unpack the table.")


def unreadable(name: str, kind: str, error: Exception) -> DataError:
    return DataError(f"{name} is not readable as {kind} ({error}). Save it again, or name its format with --format.")


def _name_and_content(file: PathOrFile) -> tuple[str, bytes | str]:
    if not isinstance(file, str | os.PathLike):
        if not hasattr(file, "read"):
            raise OptionError(f"read_table takes a path or an open file, not {type(file).__name__}.")
        return name if isinstance(name := getattr(file, "name", None), str) and name else "<file>", file.read()
    if os.fspath(file) == "-":
        return "<stdin>", sys.stdin.buffer.read()
    if (path := Path(file).expanduser()).is_dir():
        raise DataError(f"{path} is a folder. Name one file, or read its parts with pandas.read_parquet.")
    if not path.exists():
        raise DataError(f"There is no file {path}.")
    return str(path), path.read_bytes()
