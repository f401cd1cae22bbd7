"""Download the openly licensed corpora that sources.json pins: `python -m benchmarks.download [FOLDER]`."""

import argparse
import gzip
import json
from pathlib import Path

import pooch

from pyseqlab.storage.atomic import write_atomically

SERVER = "https://raw.githubusercontent.com"
SOURCES = json.loads(Path(__file__).with_name("sources.json").read_text(encoding="utf-8"))


def stored_name(name, source, upstream_path):
    """Where corpora.py looks for a file, below the data folder."""
    return f"{name}/{Path(upstream_path).name}{'.gz' if source['gzip'] else ''}"


def download(name, source, folder, server):
    """The files as published are kept under originals/, so that a second run fetches only what is missing."""
    originals = pooch.create(
        folder / "originals" / name,
        base_url=f"{server}/{source['repository']}/{source['commit']}/",
        registry=source["sha256"],
    )
    (folder / name).mkdir(parents=True, exist_ok=True)
    for path in source["sha256"]:
        content = Path(originals.fetch(path)).read_bytes()
        with write_atomically(folder / stored_name(name, source, path)) as file:
            file.write(gzip.compress(content, compresslevel=3, mtime=0) if source["gzip"] else content)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.download", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="data", help="default: data")
    parser.add_argument("--server", default=SERVER, help="a mirror that serves OWNER/REPOSITORY/COMMIT/PATH")
    args = parser.parse_args(arguments)
    for name, source in SOURCES.items():
        try:
            download(name, source, args.folder, args.server.rstrip("/"))
        except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError.
            raise SystemExit(f"could not download {name}: {error}") from None
        print(f"{name}: {source['credit']}")
    print(f"For the tests and benchmarks, set PYSEQLAB_DATA to {args.folder.resolve()}")


if __name__ == "__main__":
    main()
