"""Write a file so that a reader finds the old content or the new, whenever the writer dies."""

import errno
import os
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

from ci_plugins.errors import StorageError

_NEW_FILE_MODE = 0o666  # less the umask, as with `open`


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BytesIO]:
    """Collect bytes, and put them at `path` if the block ends well. A file keeps its mode, and a symlink stays."""
    with _reporting(path):
        content = BytesIO()
        yield content
        if _is_stream(Path(path)):
            Path(path).write_bytes(content.getbuffer())
        else:
            _replace(_destination(path), content.getbuffer())


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now where `atomic_write` would fail later, as far as that can be known. Nothing is left behind."""
    with _reporting(path):
        if not _is_stream(Path(path)):
            tempfile.TemporaryFile(dir=_destination(path).parent).close()


def _is_stream(path: Path) -> bool:
    """A pipe or a device has no content to keep, and must not be replaced by a file."""
    return path.is_fifo() or path.is_char_device()


def _destination(path: str | os.PathLike[str]) -> Path:
    """The file behind any symlinks, unless it may not be replaced."""
    destination = Path(os.path.realpath(path))
    if not destination.parent.is_dir():
        raise OSError(errno.ENOENT, "Its folder does not exist")
    if destination.is_dir():
        raise OSError(errno.EISDIR, "It is a folder")
    if destination.exists() and not os.access(destination, os.W_OK):  # a rename would not ask
        raise OSError(errno.EACCES, "It is read-only")
    return destination


def _replace(destination: Path, content: memoryview) -> None:
    old = destination.stat() if destination.exists() else None
    draft = destination.with_name(f".ci-plugins-{uuid.uuid4().hex}.part")
    try:
        draft.touch(stat.S_IWUSR if old else _NEW_FILE_MODE, exist_ok=False)
        mode = stat.S_IMODE((old or draft.stat()).st_mode)
        draft.chmod(stat.S_IWUSR)  # a killed process cannot remove its draft, so nobody may read it
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if old and hasattr(os, "chown"):
            with suppress(OSError):  # a member may set the group, and only root the owner
                os.chown(draft, -1, old.st_gid)
                os.chown(draft, old.st_uid, -1)
        draft.chmod(mode)
        os.replace(draft, destination)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _reporting(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{path} cannot be written. {error.strerror or error}. Choose another path.") from None
