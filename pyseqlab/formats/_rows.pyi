from typing_extensions import disjoint_base

from pyseqlab.formats.layout import Layout, ParsedBlock, Request
from pyseqlab.formats.text_input import TextStream

def split_rows(
    data: bytes, separator: str, newline: bytes, line: int, *, quoted: bool
) -> tuple[list[tuple[int, list[str], list[int]]], int, int]: ...

@disjoint_base
class RowParser:
    def __init__(self, stream: TextStream, layout: Layout, request: Request) -> None: ...
    def __call__(self, data: bytes, final: bool) -> ParsedBlock: ...

@disjoint_base
class LineParser(RowParser):
    def __init__(self, stream: TextStream, layout: Layout, request: Request) -> None: ...

@disjoint_base
class ColumnParser(RowParser):
    def __init__(self, stream: TextStream, layout: Layout, request: Request) -> None: ...
