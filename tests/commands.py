"""Run the command line, in this process or in another."""

import contextlib
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

import pyseqlab
from pyseqlab.cli import main


class Result(NamedTuple):
    status: int
    data: bytes
    messages: str

    @property
    def text(self):
        assert self.status == 0, self.messages
        return self.data.decode()

    @property
    def error(self):
        """The one line that explains a failure."""
        assert self.status != 0
        [line] = [line for line in self.messages.splitlines() if "error:" in line]
        assert self.messages.endswith(line + "\n")
        return line


def run(*arguments, stdin=b""):
    data = stdin.encode() if isinstance(stdin, str) else stdin
    output, messages = io.TextIOWrapper(io.BytesIO(), newline="\n"), io.StringIO()
    with (
        mock.patch("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data)))),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(messages),
    ):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    output.flush()
    return Result(status, output.buffer.getvalue(), messages.getvalue())


def start(*arguments, module="pyseqlab", environment=None, **streams):
    root = str(Path(pyseqlab.__file__).parent.parent)
    environment = {**os.environ, "PYTHONPATH": root, "PYTHONUNBUFFERED": "", **(environment or {})}
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], env=environment, **streams)


def converse(process, send, exchanges):
    """Each answer must arrive while the input is still open."""
    with process, ThreadPoolExecutor(1) as pool:
        try:
            for question, answer in exchanges:
                os.write(send, question)
                assert pool.submit(process.stdout.read, len(answer)).result(timeout=60) == answer
        finally:
            process.kill()


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """A test module that imports this runs each test in a folder of its own."""
    monkeypatch.chdir(tmp_path)
