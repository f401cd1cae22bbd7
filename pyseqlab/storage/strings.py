"""String tables in a model file."""

import numpy as np

from pyseqlab.storage.model_file import Archive
from pyseqlab.text._strings import Strings, strings_from_arrays


def put_strings(archive: Archive, name: str, strings: Strings) -> None:
    texts, sizes = strings.to_arrays()
    archive.put(f"{name}/texts", texts)
    archive.put(f"{name}/sizes", sizes)


def get_strings(archive: Archive, name: str) -> Strings:
    texts = archive.get(f"{name}/texts", np.uint8, None)
    return strings_from_arrays(texts, archive.get(f"{name}/sizes", np.int64, None))


def put_shared_strings(archive: Archive, name: str, strings: Strings) -> None:
    """For a table that never changes. If it has been stored already, the header only says where."""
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
