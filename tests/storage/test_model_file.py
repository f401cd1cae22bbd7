"""Saving and loading: old files open, damaged ones are refused, and a failed save loses nothing.

PYSEQLAB_FUZZ sets how many damaged files of each kind are tried.
"""

import contextlib
import copy
import errno
import json
import os
import random
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import pyseqlab as sl
from pyseqlab import limits
from pyseqlab.models.load import KINDS
from pyseqlab.storage import model_file
from tests.released import FOLDER, answers, approximately

FILES = sorted(FOLDER.glob("format-*/*.model"))
EVERY_FILE = pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
ROUNDS = int(os.environ.get("PYSEQLAB_FUZZ", 60))
PERCEPTRON = FOLDER / "format-1" / "perceptron.model"


@EVERY_FILE
def test_released_models_open_whole(path, tmp_path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), sl.load(path)
    assert (model.labels_, model.n_weights_) == (expected["labels"], expected["weights"])
    assert answers(model) == approximately(model, expected["answers"])
    model.save(tmp_path / "again")
    assert sl.load(tmp_path / "again").weights() == model.weights()


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_every_system_writes_the_same_bytes(platform, monkeypatch, tmp_path):
    released = FOLDER / f"format-{model_file.FORMAT_VERSION}" / "crf.model"
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        model_file.write_model(tmp_path / "again", model_file.read_model(released))
    assert (tmp_path / "again").read_bytes() == released.read_bytes()


def test_every_kind_of_model_has_a_released_file():
    assert {type(sl.load(path)).__name__ for path in FILES} == set(KINDS)


@EVERY_FILE
def test_damaged_bytes_give_an_error_or_the_same_answers(path, tmp_path):
    whole, expected, dice = path.read_bytes(), answers(sl.load(path)), random.Random(0)
    damaged, refused = tmp_path / "damaged", 0
    for _ in range(ROUNDS):
        at = dice.randrange(len(whole))
        tail = b"" if dice.random() < 0.2 else bytes([whole[at] ^ 1 << dice.randrange(8)]) + whole[at + 1 :]
        damaged.write_bytes(whole[:at] + tail)
        try:
            model = sl.load(damaged)
        except sl.ModelFileError:
            refused += 1
        else:
            assert answers(model) == expected  # The byte was one that zip ignores, such as a date.
    assert refused > ROUNDS / 2


def spoil_array(array, dice):
    extremes = [0, 1, -1, 255, 2**31 - 1, -(2**31), 2**62] + [np.nan, np.inf, -np.inf, 1e308] * (
        array.dtype.kind == "f"
    )
    if array.size and dice.random() < 0.7:
        wide = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
        wide.flat[dice.randrange(array.size)] = dice.choice([*extremes, *[dice.choice(wide.flat)] * 4])
        return wide
    return dice.choice(
        [array[:-1], array[:0], array[::-1], np.concatenate([array, array]), array[None], array / 2]
    )


def spoil_json(value, dice):
    if isinstance(value, dict | list) and value and dice.random() < 0.8:
        key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if dice.random() < 0.3:
            del value[key]
        else:
            value[key] = spoil_json(value[key], dice)
        return value
    return dice.choice([None, True, -1, 0, 2, 2**70, 1.5, "", "word", "iob2", [], [0], ["O"], {}, {"a": [9]}])


@EVERY_FILE
def test_files_that_do_not_add_up_never_crash(path, tmp_path):
    """With right checksums, a changed file may well be a model. It must be refused, or work."""
    original, dice, refused = model_file.read_model(path), random.Random(0), 0
    for _ in range(ROUNDS):
        archive = copy.deepcopy(original)
        name = dice.choice([*archive.arrays] if dice.random() < 0.6 else [*archive.header])
        if name in archive.arrays:
            archive.put(name, spoil_array(archive.arrays[name], dice))
        else:
            archive.header[name] = spoil_json(archive.header[name], dice)
        model_file.write_model(tmp_path / "spoilt", archive)
        try:
            model = sl.load(tmp_path / "spoilt")
        except sl.ModelFileError:
            refused += 1
            continue
        with contextlib.suppress(ValueError), np.errstate(all="ignore"):  # Such as no path, or overflow.
            answers(model)
            model.weights()
    assert refused > ROUNDS / 5


def test_a_newer_format_and_other_files_are_named(tmp_path):
    archive = model_file.read_model(PERCEPTRON)
    archive.header["format"] = 99
    model_file.write_model(tmp_path / "newer", archive)
    with pytest.raises(sl.ModelFileError, match=r"newer.*format 99.*upgrade"):
        sl.load(tmp_path / "newer")
    (tmp_path / "text").write_text("the\tDET\n")
    with pytest.raises(sl.ModelFileError, match="text: this is not a pyseqlab"):
        sl.load(tmp_path / "text")


def test_sizes_are_checked_before_anything_is_unpacked(monkeypatch, tmp_path):
    with zipfile.ZipFile(tmp_path / "boastful", "w") as bundle:
        bundle.writestr(model_file.HEADER, '{"format": 2}')
        with bundle.open("huge.npy", "w") as file:
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
            )
    with pytest.raises(sl.ModelFileError, match="does not match its header"):
        sl.load(tmp_path / "boastful")
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(sl.ModelFileError, match="the limit is 1,000"):
        sl.load(PERCEPTRON)


def test_numpy_opens_the_file_without_pickle():
    with np.load(PERCEPTRON, allow_pickle=False) as arrays:
        np.testing.assert_array_equal(arrays["transitions"], sl.load(PERCEPTRON).transitions_)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_no_other(failure, monkeypatch, tmp_path):
    def fail(_):
        raise failure

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        sl.load(PERCEPTRON).save(tmp_path / "model")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model", b"old")]


def test_saving_to_a_missing_folder_or_over_a_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        sl.load(PERCEPTRON).save(tmp_path / "missing" / "model")
    with pytest.raises(IsADirectoryError, match="give a file name"):
        sl.load(PERCEPTRON).save(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_saving_keeps_a_link_and_private_permissions(tmp_path):
    (tmp_path / "model").touch(0o600)
    (tmp_path / "link").symlink_to("model")
    sl.load(PERCEPTRON).save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600
    assert sl.load(tmp_path / "model").labels_ == sl.load(PERCEPTRON).labels_


FULL_DISK = """
import gc, resource, signal, sys, pyseqlab
model = pyseqlab.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
try:
    model.save(sys.argv[2])
except OSError as error:
    print(error.filename)
gc.collect()
"""


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_disk_that_fills_up_midway(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    run = subprocess.run([sys.executable, "-c", FULL_DISK, PERCEPTRON, path], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, f"{path}\n", "")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model", b"old")]
