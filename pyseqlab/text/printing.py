"""Print messages and tables in which a user's words stay text, in any script."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def without_controls(text: str) -> str:
    """Escape, as Python would, the codes that steer a terminal or reverse the writing."""
    return _CONTROL.sub(lambda code: ascii(code[0])[1:-1], text)


def printable(text: str) -> str:
    """Escape, as Python would, all line breaks, terminal codes and invisible characters."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _width(text: str) -> int:
    """Count the columns that a text takes on a terminal."""
    if text.isascii():
        return len(text)
    spacing = (char for char in unicodedata.normalize("NFC", text) if unicodedata.category(char) != "Mn")
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def table(rows: Iterable[Sequence[object]], align: str) -> str:
    """Lay rows out in columns. `align` has `<` or `>` for each column."""
    cells = [[printable(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row] for row in rows]
    # One very long word should not push every other row across the screen.
    widths = [min(max(map(_width, column)), 48) for column in zip(*cells, strict=True)]

    def pad(cell: str, width: int, side: str) -> str:
        space = " " * (width - _width(cell))
        return cell + space if side == "<" else space + cell

    return "\n".join("  ".join(map(pad, row, widths, align)).rstrip(" ") for row in cells)


def spellings(label: object) -> set[str]:
    """List how a file may spell a label: with accents composed or apart, or as Python or JSON would."""
    if isinstance(label, str):
        return {label, unicodedata.normalize("NFC", label), unicodedata.normalize("NFD", label)}
    return {str(label), str(label).lower()}
