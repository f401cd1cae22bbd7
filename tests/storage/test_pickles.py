"""Pickles of every release load, and today's name one function.

`models.pickle.xz` was written by each release itself. It holds a dict of that folder's models as `sl.load`
gave them, and a few more objects.
"""

import copy
import io
import json
import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyseqlab as sl
from tests.released import FOLDER, SENTENCES, TAGS, answers, approximately

OLD = sorted(FOLDER.glob("format-*/models.pickle.xz"))
OPENS_NUMPY_2 = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "1.26.1", reason="this numpy cannot open the pickles of numpy 2"
)
EVERY_RELEASE = pytest.mark.parametrize("path", OLD, ids=lambda path: path.parent.name)


def unpickled(path):
    return pickle.loads(lzma.decompress(path.read_bytes()))


def names_in(data):
    """Our own classes and functions that loading a pickle looks up."""
    names = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watcher(io.BytesIO(data)).load()
    return {name for name in names if name.startswith("pyseqlab")}


@OPENS_NUMPY_2
@EVERY_RELEASE
def test_released_pickles_open_whole(path, tmp_path):
    models = unpickled(path)
    for file in path.parent.glob("*.model"):
        model, expected = models[file.stem], json.loads(file.with_suffix(".json").read_text())
        assert answers(model) == approximately(model, expected["answers"])
        model.save(tmp_path / "unpickled")
        sl.load(file).save(tmp_path / "loaded")
        twins = [sl.load(tmp_path / name) for name in ("unpickled", "loaded")]
        assert len({repr((twin, twin.weights(), twin.history_, twin.metadata_)) for twin in twins}) == 1
    assert (models["annotated"].note, models["annotated"].metadata_) == ("mine", {"day": range(3)})
    assert models["annotated"].history_[-1]["dev"].accuracy == 1
    assert models["unfitted"].fit([["a", "b"]], [[0, 2]]).labels_ == [2, 1, 0]
    assert models["decoder"].viterbi([[0, 0], [0, 0]])[1] == 4


@OPENS_NUMPY_2
@EVERY_RELEASE
def test_released_pickles_need_no_import_first(path):
    program = "import lzma, pickle, sys; pickle.load(lzma.open(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", program, path], check=True, cwd=Path(sl.__file__).parents[1])


@OPENS_NUMPY_2
def test_the_report_of_an_extractor_is_kept():
    old = unpickled(FOLDER / "format-2" / "models.pickle.xz")["report"]
    for extractor in old, pickle.loads(pickle.dumps(old)):
        assert extractor.report_.counts == {"overlapping": 1}
        assert extractor.report_[0].span.text == "Oslo"


@EVERY_RELEASE
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_names_one_function(path, protocol):
    for file in path.parent.glob("*.model"):
        model = sl.load(file)
        data = pickle.dumps(model, protocol)
        assert names_in(data) == {"pyseqlab.storage.pickles.unpickle"}
        assert (answers(pickle.loads(data)), repr(pickle.loads(data))) == (answers(model), repr(model))


class Tuned(sl.PerceptronTagger):
    def __init__(self, effort):
        super().__init__(passes=effort)
        self.effort = effort


def test_settings_attributes_and_subclasses_come_back_as_they_were():
    tagger = Tuned(2).fit(SENTENCES, TAGS)
    tagger.metadata_["made"] = {Path("corpus")}
    for twin in pickle.loads(pickle.dumps(tagger)), copy.deepcopy(tagger):
        assert (type(twin), twin.passes, twin.metadata_) == (Tuned, 2, tagger.metadata_)
        assert (twin.weights(), twin.history_) == (tagger.weights(), tagger.history_)
