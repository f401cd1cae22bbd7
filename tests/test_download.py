"""The download command, against a server on loopback."""

import functools
import gzip
import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import pyseqlab as sl
from benchmarks import corpora, download
from tests.commands import in_empty_folder, write  # noqa: F401

CONTENT = b"Cats\tNOUN\nnap\tVERB\n\n"
TOY = {
    "credit": "made up",
    "repository": "owner/toy",
    "commit": "0123abcd",
    "gzip": True,
    "sha256": {"splits/train.conll": hashlib.sha256(CONTENT).hexdigest()},
}
TOY_PATH = "served/owner/toy/0123abcd/splits/train.conll"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """run() downloads into data/ from a server of the folder served/."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield lambda: download.main(["--server", f"http://127.0.0.1:{server.server_port}"])
        server.shutdown()
        thread.join()


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr(download, "SOURCES", {"toy": TOY})


@pytest.mark.usefixtures("toy")
def test_a_second_run_mends_the_folder_without_the_server(run):
    served = write(TOY_PATH, CONTENT)
    run()
    served.unlink()
    write("data/toy/train.conll.gz", "damaged")
    run()
    assert sl.read_tagged("data/toy/train.conll.gz") == ([["Cats", "nap"]], [["NOUN", "VERB"]])


@pytest.mark.usefixtures("toy")
@pytest.mark.parametrize(("path", "cause"), [(TOY_PATH, "SHA256"), ("served/another", "404")])
def test_a_changed_or_missing_file_is_an_error(run, path, cause):
    write(path, CONTENT.upper())
    with pytest.raises(SystemExit, match=f"could not download toy: .*{cause}"):
        run()
    assert not [path for path in Path("data").rglob("*") if path.is_file()]


def test_the_real_corpora_pass_their_checksums_and_land_where_they_are_read(run):
    for name, source in download.SOURCES.items():
        for path in source["sha256"]:
            content = corpora.data_path(download.stored_name(name, source, path)).read_bytes()
            published = gzip.decompress(content) if source["gzip"] else content
            write(f"served/{source['repository']}/{source['commit']}/{path}", published)
    names = ["ewt-upos", "lithuanian", "korean", "oct27", "daily547", "wnut17"]
    expected = [corpora.tagged(name, "test") for name in names]
    run()
    assert [corpora.read(name, "test", Path("data").joinpath) for name in names] == expected
