"""Writing a file so that a failure leaves the old one intact."""

import contextlib
import errno
import io
import os
import re
import shutil
from collections.abc import Iterator
from typing import IO

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Raise the OSError that saving to this path would, before any work is spent."""
    if _descriptor(path) is not None:
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if os.path.isdir(target):
        raise IsADirectoryError(errno.EISDIR, "it is a folder; give a file name", os.fspath(path))
    is_special = _is_special(path)
    if not is_special and not os.path.isdir(folder):  # NUL on Windows is in no folder.
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", os.fspath(path))
    needed = [path] if is_special else [folder, *filter(os.path.exists, [target])]
    if not all(os.access(place, os.W_OK) for place in needed):
        raise PermissionError(errno.EACCES, "there is no permission to write it", os.fspath(path))


def _descriptor(path: PathLike) -> int | None:
    """The open stream that a name such as /dev/stdout stands for. Opening it anew would empty its file."""
    name = os.path.abspath(os.fsdecode(path))
    number = re.fullmatch(r"(?:/dev|/proc/self)/fd/(\d{1,9})", name)
    return int(number[1]) if number else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)


def _is_special(path: PathLike) -> bool:
    """Whether a path is a device or a pipe, which must be written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


@contextlib.contextmanager
def write_atomically(path: PathLike, *, may_seek: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete. On any failure the old file stays.

    A device or a pipe is written to instead: at the end, if the writer `may_seek`, and otherwise as it goes.
    """
    descriptor = _descriptor(path)
    if descriptor is not None or _is_special(path):
        with open(path if descriptor is None else descriptor, "wb", closefd=descriptor is None) as file:
            whole = io.BytesIO()
            yield whole if may_seek else file
            file.write(whole.getvalue())
        return
    check_writable(path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".pyseqlab-{os.urandom(8).hex()}.part")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename in (None, draft):
            error.filename = os.fspath(path)
        raise
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)
