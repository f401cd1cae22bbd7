"""Run Python as a user's shell would."""

import os
import subprocess
import sys
from pathlib import Path


def python(*arguments, stdin=b""):
    command = [sys.executable, *map(str, arguments)]
    # An installed package has its bytecode cached.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    root = Path(__file__).parents[1]
    subprocess.run(command, cwd=root, env=environment, input=stdin, stdout=subprocess.DEVNULL, check=True)
