"""`python -m pyseqlab.train`, which is `pyseqlab train`."""

import sys

from pyseqlab.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
