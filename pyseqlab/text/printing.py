"""Print messages and tables in which a user's words stay text, in any script."""

import html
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


def as_html(text: object) -> str:
    """Make a user's text safe to stand in HTML."""
    return html.escape(without_controls(str(text)).encode(errors="backslashreplace").decode())


class Report(str):
    """A report is text that also shows as itself at a prompt, and as tables in a notebook."""

    markup = ""

    @classmethod
    def with_markup(cls, text: str, markup: str) -> "Report":
        report = cls(text)
        report.markup = markup
        return report

    @classmethod
    def of(cls, *sections: str, gap: str = "\n\n") -> "Report":
        markup = (getattr(section, "markup", "") or f"<p>{as_html(section)}</p>" for section in sections)
        return cls.with_markup(gap.join(sections), "\n".join(markup))

    @property
    def html(self) -> str:
        """The classes keep a notebook from reading dollar signs in the text as mathematics."""
        return f'<div class="pyseqlab tex2jax_ignore mathjax_ignore">{self.markup}</div>'

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return str.__str__(self)


def table(rows: Iterable[Sequence[object]], align: str, *, heading: bool = True) -> Report:
    """Lay rows out in columns. `align` has `<` or `>` for each column."""
    cells = [[printable(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row] for row in rows]
    # One very long word should not push every other row across the screen.
    widths = [min(max(map(_width, column)), 48) for column in zip(*cells, strict=True)]

    def pad(cell: str, width: int, side: str) -> str:
        space = " " * (width - _width(cell))
        return cell + space if side == "<" else space + cell

    def in_html(row: list[str], tag: str) -> str:
        sides = ("left" if side == "<" else "right" for side in align)
        return "".join(
            f'<{tag} style="text-align: {x}">{as_html(cell)}</{tag}>'
            for x, cell in zip(sides, row, strict=False)
        )

    markup = "".join(
        f"<tr>{in_html(row, 'td' if i or not heading else 'th')}</tr>\n" for i, row in enumerate(cells)
    )
    text = "\n".join("  ".join(map(pad, row, widths, align)).rstrip(" ") for row in cells)
    return Report.with_markup(text, f"<table>\n{markup}</table>")


def ways_to_spell(label: object) -> set[str]:
    """List how a file may spell a label: with accents composed or apart, or as Python or JSON would."""
    if isinstance(label, str):
        return {label, unicodedata.normalize("NFC", label), unicodedata.normalize("NFD", label)}
    return {str(label), str(label).lower()}
