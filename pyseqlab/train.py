"""`python -m pyseqlab.train` is the same as `pyseqlab train`."""

import sys

from pyseqlab.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
