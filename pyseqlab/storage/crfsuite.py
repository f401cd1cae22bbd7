"""Read a CRFsuite model file. Every offset, count and id in it is checked before it is used."""

import os
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab.storage.atomic import PathLike
from pyseqlab.storage.model_file import ModelFileError, reporting_damage

MAGIC = b"lCRF"
HEADER = struct.Struct("<4sI4sI8I")
FEATURES_HEADER = struct.Struct("<4sII")
STRINGS_HEADER = struct.Struct("<4s5I")
STRING_HEADER = struct.Struct("<II")
FEATURE = np.dtype([("kind", "<u4"), ("source", "<u4"), ("label", "<u4"), ("weight", "<f8")])
STATE, TRANSITION = 0, 1


class CRFsuiteModel(NamedTuple):
    labels: list[str]
    attributes: list[bytes]
    states: NDArray[np.void]
    """The emission weights: each has an attribute's index as "source", a "label" index and a "weight"."""
    transitions: NDArray[np.void]
    """The transition weights, whose "source" is the previous label."""


def is_crfsuite(path: PathLike) -> bool:
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read_crfsuite(path: PathLike) -> CRFsuiteModel:
    with open(path, "rb") as file, reporting_damage(path):
        _, size, kind, version, _, n_labels, n_attributes, *offsets = _unpack(
            HEADER, file.read(HEADER.size), 0
        )
        if (kind, version) != (b"FOMC", 100):
            raise ModelFileError(
                f"{path}: this CRFsuite model is of type {kind!r}, version {version}, and only first-order "
                "models (b'FOMC') of version 100 can be read"
            )
        if os.fstat(file.fileno()).st_size < size:
            raise ValueError(f"it should have {size:,} bytes")
        file.seek(0)
        content = memoryview(file.read(size))
        features = _read_features(_section(content, offsets[0], b"FEAT"))
        labels = _read_strings(_section(content, offsets[1], b"CQDB"), n_labels)
        attributes = _read_strings(_section(content, offsets[2], b"CQDB"), n_attributes)
        try:
            names = [label.decode() for label in labels]
        except UnicodeDecodeError:  # CRFsuite keeps the bytes of its training file, which was Latin-1.
            names = [label.decode("latin-1") for label in labels]
            attributes = [attribute.decode("latin-1").encode() for attribute in attributes]
        return CRFsuiteModel(
            names,
            attributes,
            _of_kind(features, STATE, n_attributes, n_labels),
            _of_kind(features, TRANSITION, n_labels, n_labels),
        )


def _unpack(layout: struct.Struct, content: bytes | memoryview, offset: int) -> tuple[Any, ...]:
    if offset + layout.size > len(content):
        raise ValueError("an offset points past the end")
    return layout.unpack_from(content, offset)


def _section(content: memoryview, offset: int, name: bytes) -> bytes:
    """One section of the file, which begins with its name and its size."""
    found, size, _ = _unpack(FEATURES_HEADER, content, offset)
    if found != name or offset + size > len(content):
        raise ValueError(f"there is no whole {name.decode()} section at byte {offset:,}")
    return bytes(content[offset : offset + size])


def _read_features(section: bytes) -> NDArray[np.void]:
    _, _, count = _unpack(FEATURES_HEADER, section, 0)
    if FEATURES_HEADER.size + count * FEATURE.itemsize != len(section):
        raise ValueError("the features do not fill their section")
    features = np.frombuffer(section, FEATURE, count, FEATURES_HEADER.size)
    if (features["kind"] > TRANSITION).any():
        raise ValueError("a feature is of no known kind")
    if not (np.abs(features["weight"]) <= limits.MAX_MAGNITUDE).all():
        raise ValueError("a weight is NaN or far too large")
    return features


def _of_kind(features: NDArray[np.void], kind: int, n_sources: int, n_labels: int) -> NDArray[np.void]:
    chosen: NDArray[np.void] = features[features["kind"] == kind]
    if (chosen["source"] >= n_sources).any() or (chosen["label"] >= n_labels).any():
        raise ValueError("a feature names a label or an attribute that is not there")
    if not np.diff(np.sort(chosen["source"].astype(np.int64) * n_labels + chosen["label"])).all():
        raise ValueError("a feature stands twice")
    return chosen


def _read_strings(section: bytes, count: int) -> list[bytes]:
    """The strings of a table in the order of their ids, which is also the order in which they lie."""
    *_, indexed, index = _unpack(STRINGS_HEADER, section, 0)
    if indexed != count or index + 4 * count > len(section):
        raise ValueError("the index of a string table has the wrong size")
    strings, end = [], STRINGS_HEADER.size
    for expected, offset in enumerate(np.frombuffer(section, "<u4", count, index).tolist()):
        number, size = _unpack(STRING_HEADER, section, offset)
        start = offset + STRING_HEADER.size
        if number != expected or offset < end or section.find(0, start) != start + size - 1:
            raise ValueError(f"string {expected} of a table is malformed")
        end = start + size
        strings.append(section[start : end - 1])
    if len(set(strings)) < count:
        raise ValueError("a string stands twice in its table")
    return strings
