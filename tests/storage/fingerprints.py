"""Print what must be the same on every platform, for `.ci/run` to compare.

That is the answers of each kind of model when it is trained there, with scores to four digits, and the bytes
of each released model when it is saved again.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import pyseqlab as sl
from tests.released import FOLDER, answers, train_all

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        for name, model in train_all().items():
            model.save(path)
            for labels, score in answers(sl.load(path)):
                print(name, json.dumps(labels), f"{score:.4g}")
        for released in sorted(FOLDER.glob("format-*/*.model"), key=str):
            sl.load(released).save(path)
            print(released.parent.name, released.stem, hashlib.sha256(path.read_bytes()).hexdigest())
