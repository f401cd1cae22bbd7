from array import array
from typing import Any

from typing_extensions import disjoint_base

from pyseqlab.formats.layout import Layout
from pyseqlab.formats.source import Source

def split_cells(line: str, separator: str, quoted: bool) -> list[str]: ...

@disjoint_base
class Scanner:
    def __init__(self, source: Source, labelled: bool) -> None: ...
    def scan(
        self, data: bytes, final: bool
    ) -> tuple[int, list[list[Any]], list[list[str]], array[int], array[int]]: ...

@disjoint_base
class LineScanner(Scanner):
    def __init__(self, source: Source, labelled: bool, layout: Layout) -> None: ...

@disjoint_base
class ColumnScanner(Scanner):
    def __init__(self, source: Source, labelled: bool, layout: Layout) -> None: ...
