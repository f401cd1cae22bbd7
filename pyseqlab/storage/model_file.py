"""The model file: a zip of one JSON header and some .npy arrays. See docs/model-file.md."""

import contextlib
import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab.storage.atomic import PathLike, write_atomically
from pyseqlab.storage.migrations import MIGRATIONS, migrate
from pyseqlab.text._strings import Strings, strings_from_arrays

FORMAT_VERSION = 3
HEADER = "pyseqlab.json"
DEFLATE_FROM = 2**23
"""A model of fewer bytes than this is not compressed, which would be most of the time to save it."""

# This is the header as numpy writes it. numpy's own reader runs Python's parser, which is slow.
NPY_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00..\{'descr': '([<>|][iuf][1248])', 'fortran_order': False, "
    rb"'shape': \(([\d, ]*)\), \} *\n",
    re.DOTALL,
)

Element = TypeVar("Element", bound=np.generic)


class ModelFileError(ValueError):
    """A file is not a model, is damaged, or comes from a newer release."""


def narrowest(array: NDArray[Any]) -> NDArray[Any]:
    """The same numbers in the narrowest type that loses nothing, and that the array's own type can hold."""
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            narrow = array.astype(np.float32)
        return narrow if np.array_equal(narrow, array) else array
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    signed = low < 0 or high >= 2**16 or (array.dtype == np.int16 and high >= 2**8)
    return array.astype(np.min_scalar_type(min(low, ~high) if signed else high))


@dataclass
class Archive:
    """What a model file holds. Nothing in one that was read is to be trusted until it is checked."""

    header: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    shared: dict[str, Any] = field(default_factory=dict, compare=False)
    """The string tables that have been stored or restored, where several names may stand for one."""

    def put(self, name: str, array: NDArray[Any]) -> None:
        """Store an array in the narrowest type that loses nothing."""
        self.arrays[name] = narrowest(array)

    def get(
        self, name: str, dtype: type[Element], *shape: int | None, within: range | None = None
    ) -> NDArray[Element]:
        """An array of this shape, where None is any length. Integers lie `within`; scores are below +inf."""
        return np.ascontiguousarray(self.checked(name, dtype, *shape, within=within), dtype)

    def checked(
        self, name: str, dtype: type[np.generic], *shape: int | None, within: range | None = None
    ) -> NDArray[Any]:
        """An array that is checked as by `get`, but keeps its stored type, which `dtype` can hold."""
        array = self.arrays[name]
        if array.ndim != len(shape) or any(
            n not in (None, m) for n, m in zip(shape, array.shape, strict=True)
        ):
            raise ValueError(f"{name} has the wrong shape")
        if not np.can_cast(array.dtype, dtype):
            raise ValueError(f"{name} has the wrong type")
        if array.size and array.dtype.kind == "f" and not array.max() < np.inf:
            raise ValueError(f"{name} holds NaN or +inf")
        if array.size and within is not None and not within.start <= array.min() <= array.max() < within.stop:
            raise ValueError(f"{name} holds a number out of range")
        return array

    def put_model(self, name: str, store: Callable[["Archive"], None]) -> None:
        """Let a model within this one store itself under a name."""
        store(inner := Archive())
        self.header[name] = inner.header
        self.arrays |= {f"{name}/{key}": array for key, array in inner.arrays.items()}

    def get_model(self, name: str) -> "Archive | None":
        arrays = {key[len(name) + 1 :]: x for key, x in self.arrays.items() if key.startswith(f"{name}/")}
        return Archive(self.header[name], arrays) if name in self.header else None

    def strings(self, name: str) -> list[str]:
        """A list of distinct strings from the header."""
        strings = self.header[name]
        if not isinstance(strings, list) or not all(isinstance(string, str) for string in strings):
            raise ValueError(f"{name} is not a list of strings")
        if len(set(strings)) < len(strings):
            raise ValueError(f"{name} holds a string twice")
        return strings


def write_model(path: PathLike, archive: Archive) -> None:
    """Save an archive, replacing an old file only on success."""
    _check_size(path, sum(array.nbytes for array in archive.arrays.values()))
    with write_atomically(path) as file:
        _write_zip(file, archive)


def model_bytes(archive: Archive) -> bytes:
    """What `write_model` would write."""
    _write_zip(file := io.BytesIO(), archive)
    return file.getvalue()


def _write_zip(file: IO[bytes], archive: Archive) -> None:
    """Write an archive as a zip. The same archive always gives the same bytes."""
    size = sum(array.nbytes for array in archive.arrays.values())
    packing = zipfile.ZIP_DEFLATED if size >= DEFLATE_FROM else zipfile.ZIP_STORED
    header = json.dumps({"format": FORMAT_VERSION, **archive.header})
    bundle = zipfile.ZipFile(file, "w")
    try:
        bundle.writestr(_member(HEADER), header, packing)
        for name, array in archive.arrays.items():
            content = io.BytesIO()
            np.lib.format.write_array(content, np.ascontiguousarray(array), (1, 0), allow_pickle=False)
            # Learned weights hardly shrink, and inflating them would be most of the time to load.
            method = zipfile.ZIP_STORED if array.dtype.kind == "f" and array.ndim == 1 else packing
            bundle.writestr(_member(f"{name}.npy"), content.getvalue(), method, 1)
        bundle.close()
    finally:
        bundle.fp = None  # Closing a half-written zip would raise, and hide the first error.


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.create_system = 3  # Unix. Left alone, it would record the system that saved the file.
    return member


def _check_size(path: PathLike, size: int) -> None:
    if size > limits.MAX_MODEL_BYTES:
        raise ModelFileError(
            f"{path}: the model takes {size:,} bytes; the limit is {limits.MAX_MODEL_BYTES:,}"
        )


@contextlib.contextmanager
def reporting_damage(path: PathLike) -> Iterator[None]:
    """Turn whatever a bad file provokes while it is read and checked into one clear error."""
    try:
        yield
    except ModelFileError:
        raise
    except (
        *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RuntimeError),
        *(EOFError, OSError, zipfile.BadZipFile, zlib.error),
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{path}: the model file is damaged or cut short ({cause})") from error


def read_model(path: PathLike, content: bytes | None = None) -> Archive:
    """The archive in a file, in today's format. If its `content` is given, `path` only names it in errors."""
    with io.BytesIO(content) if content else open(path, "rb") as file, reporting_damage(path):
        if file.read(2) != b"PK":
            raise ModelFileError(f"{path}: this is not a pyseqlab or CRFsuite model file")
        with zipfile.ZipFile(file) as bundle:
            members = {member.filename: member for member in bundle.infolist()}
            _check_size(path, sum(member.file_size for member in members.values()))
            header = json.loads(_read_member(bundle, members.pop(HEADER)))
            if header["format"] not in (*MIGRATIONS, FORMAT_VERSION):
                raise ModelFileError(
                    f"{path}: the model is in format {header['format']!r}, and this release reads up to "
                    f"{FORMAT_VERSION}; upgrade pyseqlab to open a newer one"
                )
            arrays = {name[:-4]: _as_array(_read_member(bundle, member)) for name, member in members.items()}
        migrate(header, arrays, header.pop("format"))
    return Archive(header, arrays)


def _read_member(bundle: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """The content of one member, of at most its stated size and with its checksum verified."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} is compressed in an unknown way")
    with bundle.open(member) as file:
        return file.read(member.file_size + 1)


def _as_array(content: bytes) -> NDArray[Any]:
    """The array in a .npy file. Unlike np.load, this allocates nothing on the word of its header."""
    header = NPY_HEADER.match(content)
    if not header:
        raise ValueError("an array has no valid header")
    dtype, shape = np.dtype(header[1].decode()), [int(n) for n in header[2].split(b",") if n]
    if math.prod(shape) * dtype.itemsize != len(content) - header.end():
        raise ValueError("an array does not match its header")
    return np.frombuffer(content, dtype, offset=header.end()).reshape(shape)


def put_strings(archive: Archive, name: str, strings: Strings) -> None:
    texts, sizes = strings.to_arrays()
    archive.put(f"{name}/texts", texts)
    archive.put(f"{name}/sizes", sizes)


def get_strings(archive: Archive, name: str) -> Strings:
    texts = archive.get(f"{name}/texts", np.uint8, None)
    return strings_from_arrays(texts, archive.get(f"{name}/sizes", np.int64, None))


def put_shared_strings(archive: Archive, name: str, strings: Strings) -> None:
    """Store a table that never changes. If it has been stored already, the header only says where."""
    if first := next((other for other, table in archive.shared.items() if table is strings), None):
        archive.header.setdefault("same_strings", {})[name] = first
    else:
        archive.shared[name] = strings
        put_strings(archive, name, strings)


def get_shared_strings(archive: Archive, name: str) -> Strings:
    name = archive.header.get("same_strings", {}).get(name, name)
    if name not in archive.shared:
        archive.shared[name] = get_strings(archive, name)
    strings: Strings = archive.shared[name]
    return strings
