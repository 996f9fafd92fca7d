"""A path, standard input or an open file becomes unpacked bytes."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from ci_plugins.errors import DataError, OptionError, listing

PathOrFile = str | os.PathLike | IO[Any]

_DECOMPRESS: dict[str, Any] = {"gz": gzip.decompress, "bz2": bz2.decompress, "xz": lzma.decompress}
PACKINGS = (*_DECOMPRESS, "zip")
_UNPACKING_FILES = (gzip.GzipFile, bz2.BZ2File, lzma.LZMAFile)
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """`name` is for messages. `endings` say the format, as ("csv", "gz") do. A file open as text gives a str."""

    name: str
    endings: tuple[str, ...]
    content: bytes | str

    @classmethod
    def read(cls, file: PathOrFile, format: str | None = None) -> Source:
        name, content = _name_and_content(file)
        endings = _endings(f"table.{format}" if format else name)
        if isinstance(content, str) or isinstance(file, _UNPACKING_FILES):
            endings = tuple(ending for ending in endings if ending not in PACKINGS)
        if not content:
            raise DataError(f"{name} is empty.")
        source = cls(name, endings, content)
        return source._unpacked() if source.ending in PACKINGS else source

    @property
    def ending(self) -> str:
        return self.endings[-1] if self.endings else ""

    def binary(self) -> io.BytesIO:
        if isinstance(self.content, str):
            raise OptionError(f"{self.name} is open as text, which a .{self.ending} file is not. Open it with 'rb'.")
        return io.BytesIO(self.content)

    def text(self, encoding: str) -> IO[str]:
        if isinstance(self.content, str):
            return io.StringIO(self.content, newline=None)
        return io.TextIOWrapper(self.binary(), encoding)

    def unreadable(self, kind: str, error: Exception) -> DataError:
        return DataError(
            f"{self.name} is not readable as {kind} ({error}). Save it again, or name its true format with --format."
        )

    def _unpacked(self) -> Source:
        try:
            if self.ending in _DECOMPRESS:
                return Source(self.name, self.endings[:-1], _DECOMPRESS[self.ending](self.content))
            with zipfile.ZipFile(self.binary()) as archive:
                members = [name for name in archive.namelist() if _is_document(name)]
                if len(members) == 1:
                    return Source(self.name, _endings(members[0]), archive.read(members[0]))
        except _DAMAGE as error:
            raise self.unreadable(f"a .{self.ending} file", error) from None
        raise DataError(f"{self.name} holds {len(members)} files, not one: {listing(members)}. Unpack the table.")


def _name_and_content(file: PathOrFile) -> tuple[str, bytes | str]:
    if not isinstance(file, str | os.PathLike):
        if not hasattr(file, "read"):
            raise OptionError(f"read_table takes a path or an open file, not {type(file).__name__}.")
        name = getattr(file, "name", None)
        return name if name and isinstance(name, str) else "<file>", file.read()
    if os.fspath(file) == "-":
        return "<stdin>", sys.stdin.buffer.read()
    path = Path(file).expanduser()
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name one file, or read its parts with pandas.read_parquet.")
    if not path.exists():
        raise DataError(f"There is no file {path}.")
    return str(path), path.read_bytes()


def _endings(name: str) -> tuple[str, ...]:
    return tuple(PurePath(name).name.lower().split(".")[1:])


def _is_document(member: str) -> bool:
    """Not a folder, nor one of the hidden files that macOS adds to an archive."""
    return not member.endswith("/") and not PurePath(member).name.startswith(".")
