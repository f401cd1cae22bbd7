"""`python -m pyseqlab COMMAND`"""

from pyseqlab.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
