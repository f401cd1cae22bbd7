"""A token on each line, with its cells parted by tabs or spaces, as in the CoNLL shared tasks."""

from pyseqlab.formats import delimited
from pyseqlab.formats.header import has_usual_names, starts_with_header
from pyseqlab.formats.layout import Layout
from pyseqlab.formats.sample import Format, Sample, usual_width
from pyseqlab.spans import scheme_of_labels


def recognise(sample: Sample) -> bool:
    request, has_tabs = sample.request, sample.has_tabs()
    rows = sample.rows("\t" if has_tabs else " ")
    width, share = usual_width(rows.values())
    if request.labelled or request.names_columns:
        return has_tabs or share >= 0.5
    if any(line.startswith("-DOCSTART-") for line in sample.lines.values()) and share >= 0.5:
        return True
    if share < (0.5 if has_tabs else 0.9):
        return False
    if request.n_inputs > 1:
        return len(rows) > 1 or has_tabs or width <= request.n_inputs + 1
    if not has_tabs and (
        len(rows) == 1 or (width == 1 and request.are_phrases([row[0] for row in rows.values()]))
    ):
        return False

    # Lines of prose can be equally long too. As columns, only their first words would get a label.
    words, *others = columns = list(zip(*(row for row in rows.values() if len(row) == width), strict=True))
    unclear = sample.unclear("columns if each line is one token")
    if not others:
        if share < 1:
            raise unclear
        return True
    if any(request.are_labels(cells, surely=True) or _are_span_labels(cells) for cells in columns):
        return True
    has_labels = any(map(request.are_labels, others))
    if has_tabs:
        looks_spoken = any(" " in cell for row in rows.values() for cell in row) or words[0][1:].endswith(":")
        if looks_spoken and not (has_labels or starts_with_header(rows, request)):
            raise unclear
        return True
    if all(word[:1].isupper() for word in words) and not "".join(words).isupper():
        return False
    in_sentences = sample.has_breaks(rows) and any(line + 1 in rows for line in rows)
    if has_labels and in_sentences and request.trained and request.trained.width == width:
        return True
    has_tags = not has_labels and "".join(others[-1]).isupper() and not "".join(words).isupper()
    if in_sentences or has_tags or has_usual_names(rows[min(rows)], request):
        raise unclear
    return False


def _are_span_labels(cells: tuple[str, ...]) -> bool:
    return "O" in cells and any(len(cell) > 2 for cell in cells) and scheme_of_labels(set(cells)) is not None


def layout(sample: Sample) -> Layout:
    # A list of words is given tabs, so that a token in it may hold a space.
    is_list = usual_width(sample.rows(" ").values())[0] == 1
    return delimited.complete_layout(sample, Layout("columns", "\t" if is_list or sample.has_tabs() else " "))


FORMAT = Format(recognise, layout, delimited.scanner, delimited.spell)
