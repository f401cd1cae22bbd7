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
