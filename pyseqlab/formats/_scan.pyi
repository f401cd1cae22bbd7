from typing_extensions import disjoint_base

from pyseqlab.formats.layout import Block, Layout, Request
from pyseqlab.formats.stream import TextStream

def split_rows(
    data: bytes, separator: str, quoted: bool, newline: bytes, line: int
) -> tuple[list[tuple[int, list[str], list[int]]], int, int]: ...

@disjoint_base
class Scanner:
    def __init__(self, stream: TextStream, layout: Layout, request: Request) -> None: ...
    def __call__(self, data: bytes, final: bool) -> Block: ...

@disjoint_base
class LineScanner(Scanner):
    def __init__(self, stream: TextStream, layout: Layout, request: Request) -> None: ...

@disjoint_base
class ColumnScanner(Scanner):
    def __init__(self, stream: TextStream, layout: Layout, request: Request) -> None: ...
