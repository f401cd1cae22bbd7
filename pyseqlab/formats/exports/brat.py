"""In brat's standoff format, the annotations of NAME.txt are in NAME.ann."""

import re
from pathlib import Path

from pyseqlab.formats.exports.task import RawSpan, Task
from pyseqlab.formats.text_input import PathLike, open_text, read_text

_SPAN = re.compile(r"T\S*\s+([^\t]+?) +(\d{1,18} \d{1,18}(?:;\d{1,18} \d{1,18})*)(?: *\t(.*)| +(.*))?", re.S)


def _partner(path: PathLike, suffix: str) -> Path:
    """Find the other file of a pair, whose suffix may be in capitals."""
    lower, upper = Path(path).with_suffix(suffix), Path(path).with_suffix(suffix.upper())
    return upper if upper.exists() and not lower.exists() else lower


def annotation_file(path: PathLike) -> Path | None:
    """Find the .ann file that a path names, or that stands beside the text that it names."""
    suffix = Path(path).suffix.lower()
    if suffix == ".txt" and _partner(path, ".ann").exists():
        return _partner(path, ".ann")
    return Path(path) if suffix == ".ann" else None


def read_task(path: Path, encoding: str) -> Task:
    """Read the text and the spans of an .ann file, but not its relations, events, attributes or notes."""
    spans = []
    with open_text(path, encoding) as stream:
        for number, line in enumerate(stream.lines(), 1):
            line = line.lstrip("\ufeff \t").rstrip("\r\n")
            if found := _SPAN.fullmatch(line):
                offsets = tuple(map(int, re.split("[ ;]", found[2])))
                quote = (found[3] or found[4] or "").strip() or None
                spans.append(RawSpan(offsets, found[1], quote, f"{path}, line {number}"))
            elif line.strip() and (line[0] == "T" or not re.match(r"[REAMN#*]\S*\s", line)):
                raise stream.fault(
                    number, "this is no brat annotation: write a span as T1<TAB>Type 0 5<TAB>text"
                )
    return Task(str(path), "brat", read_text(_partner(path, ".txt"), encoding), spans)
