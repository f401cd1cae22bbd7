"""Outside knowledge, which the settings `clusters`, `word_lists` and `vectors` give to attributes."""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from pyseqlab.features.bins import Bins
from pyseqlab.features.codes import Codes
from pyseqlab.features.lexicon import Lexicon
from pyseqlab.features.templates import LIST_NAME
from pyseqlab.features.word_lists import WordList
from pyseqlab.formats import huggingface
from pyseqlab.formats.clusters import read_clusters, read_word_list
from pyseqlab.formats.vectors import WordVectors, read_vectors, vectors_from_pair
from pyseqlab.storage.model_file import Archive

Knowledge = Lexicon | WordList | Codes | Bins

CACHED_SOURCES = 4
_cache: dict[Hashable, Codes] = {}
_cache_lock = threading.Lock()


def given_lexicons(clusters: Any, word_lists: Any, vectors: Any) -> dict[str, Knowledge]:
    """Read the three settings into lexicons, under the names that attributes know them by."""
    lexicons: dict[str, Knowledge] = {}
    if isinstance(clusters, str | os.PathLike):
        clusters = read_clusters(clusters)
    if not isinstance(clusters, Mapping | None) or not isinstance(word_lists, Mapping | None):
        raise TypeError(
            "clusters must be a path or a dict, and word_lists a dict from names to paths or words"
        )
    if clusters is not None:
        lexicons["cluster"] = Lexicon.from_mapping(clusters)
    for name, entries in (word_lists or {}).items():
        if not re.fullmatch(LIST_NAME, str(name)):
            raise ValueError(f"a word list's name takes letters, digits, '.', '-' and '_' only, not {name!r}")
        is_path = isinstance(entries, str | os.PathLike)
        lexicons[f"list:{name}"] = WordList.from_entries(read_word_list(entries) if is_path else entries)
    if vectors is not None:
        lexicons["vectors"] = _codes(vectors)
    return lexicons


def lexicon_settings(lexicons: Mapping[str, Knowledge]) -> dict[str, Any]:
    """Return the settings that give these lexicons again."""
    lists = {
        name.removeprefix("list:"): words for name, words in lexicons.items() if name.startswith("list:")
    }
    return {
        "clusters": lexicons.get("cluster"),
        "word_lists": lists or None,
        "vectors": lexicons.get("vectors"),
    }


def restore_lexicon(archive: Archive, name: str) -> Knowledge:
    kind: Any = {"list": WordList, "vectors": Codes, "bins": Bins}.get(name.partition(":")[0], Lexicon)
    lexicon: Knowledge = kind.restore(archive, f"lexicons/{name}")
    return lexicon


def _codes(source: Any) -> Codes:
    if isinstance(source, Codes):
        return source
    if not isinstance(source, str | os.PathLike):
        vectors = vectors_from_pair(source)
        digest = hashlib.sha256(repr((vectors.pieces, vectors.table.shape)).encode())
        digest.update(vectors.table.data)
        return _cached_codes(digest.digest(), lambda: vectors)
    name = os.fsdecode(source)
    if name.startswith(huggingface.PREFIX):
        return _cached_codes(name, lambda: huggingface.read_model(name))
    if os.path.isdir(name):
        files = sorted(entry.path for entry in os.scandir(name) if entry.is_file())
        return _cached_codes(_versions(files), lambda: huggingface.read_model(name))
    if not os.path.exists(name):
        raise FileNotFoundError(
            f"{name}: there is no such file or folder of vectors; a Hugging Face model is written hf://NAME"
        )
    return _cached_codes(_versions([name]), lambda: read_vectors(name))


def _versions(paths: Iterable[str]) -> Hashable:
    """Return a key that changes when any of these files does."""
    found = {os.path.realpath(path): os.stat(path) for path in paths}
    return tuple((path, file.st_size, file.st_mtime_ns, file.st_ctime_ns) for path, file in found.items())


def _cached_codes(key: Hashable, read: Callable[[], WordVectors]) -> Codes:
    """Cluster some vectors. The last few results are kept, so that the fits of a grid search share them."""
    with _cache_lock:
        codes = _cache[key] = _cache.pop(key) if key in _cache else Codes.from_vectors(read())
        if len(_cache) > CACHED_SOURCES:
            del _cache[next(iter(_cache))]
        return codes
