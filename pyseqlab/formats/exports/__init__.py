"""Read texts with spans at character offsets, as annotation tools export them."""

import os
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from pyseqlab.formats import jsonl
from pyseqlab.formats.corpus import Paths, corpus_files, path_list
from pyseqlab.formats.exports import brat
from pyseqlab.formats.exports.json_tools import hold_spans, read_records, read_tasks
from pyseqlab.formats.exports.offsets import fragments, in_characters
from pyseqlab.formats.exports.task import UNANNOTATED, LeftOut, Task
from pyseqlab.formats.layout import Request
from pyseqlab.formats.text_input import PathLike, open_text, suffix_of


@dataclass
class Export:
    """An export holds texts and their spans, with where they came from."""

    inputs: list[str] = field(default_factory=list)
    labels: list[list[tuple[int, int, str]]] = field(default_factory=list)
    """Each text has its spans as they were annotated, nested ones too."""
    places: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    tools: set[str] = field(default_factory=set)
    left_out: LeftOut = field(default_factory=Counter)

    def request_for_more(self, request: Request) -> Request:
        """Make the request that reads another export for a model of this one."""
        return request.with_training({span[2] for row in self.labels for span in row}, 1, None)


def is_export(paths: Paths, request: Request) -> bool:
    """Say whether files hold spans at offsets. A pipe is not looked into, since that would use it up."""
    files = [file for path in path_list(paths) for file in corpus_files(path) if os.path.isfile(file)]
    if request.format not in (None, "jsonl"):
        return False
    if any(map(brat.annotation_file, files)):
        return True
    for file in files:
        with open_text(file, request.encoding) as stream:
            if not jsonl.holds_json(stream):
                return False
            try:
                if hold_spans(read_records(stream), request):
                    return True
            except ValueError:  # What is damaged is reported by its reader. Only an export may be an array.
                return stream.head(bool).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
            if stream.head(bool).strip():
                return False
    return False


def read_export(paths: Paths, request: Request) -> Export:
    export = Export()
    tasks: list[Task] = []
    for file in dict.fromkeys(file for path in path_list(paths) for file in _files(path, export.left_out)):
        if suffix_of(file) == ".ann":
            if request.groups is not None:
                raise ValueError(f"{file}: brat's files have no keys: leave out --groups")
            tasks.append(brat.read_task(file, request.encoding))
        else:
            with open_text(file, request.encoding) as stream:
                tasks += read_tasks(read_records(stream), request, export.left_out)
    for task, raw_spans in zip(tasks, in_characters(tasks, request.offsets), strict=True):
        spans = []
        for span in raw_spans:
            ranges = sorted(fragments(span))
            # brat breaks a span at each line end, and such a span is whole again here.
            if any(task.text[end:start].strip() for (_, end), (start, _) in pairwise(ranges)):
                export.left_out["span", "in separate pieces"] += 1
            else:
                spans.append((ranges[0][0], ranges[-1][1], span.label))
        export.inputs.append(task.text)
        export.labels.append(spans)
        export.places.append(task.place)
        export.groups.append(task.group)
        export.tools.add(task.tool)
    export.left_out = +export.left_out
    return export


def _files(path: PathLike, left_out: LeftOut) -> list[Path]:
    """List the files that have the annotations. In brat's folders, the others are texts or settings."""
    files = [brat.annotation_file(file) or Path(file) for file in corpus_files(path)]
    if pairs := [file for file in files if suffix_of(file) == ".ann"]:
        left_out[UNANNOTATED] += sum(suffix_of(file) == ".txt" for file in files)
    return pairs or files
