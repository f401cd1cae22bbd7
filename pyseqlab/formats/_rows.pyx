"""Split UTF-8 text into rows and cells, or into sentences and tokens.

A parser notes each token's slots, which are the byte ranges where its label stands or would stand. `splice`,
in `_writers.pyx`, fills those slots and keeps every other byte.
"""

from cpython cimport array
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memchr, memcmp

from pyseqlab._core._memory cimport Pool

import array

from pyseqlab import limits
from pyseqlab.formats import layout as layouts
from pyseqlab.formats.layout import COMMENT, ParsedBlock
from pyseqlab.spans import is_span_label

cdef Py_ssize_t max_sentence_length = limits.MAX_SENTENCE_LENGTH, max_token_length = limits.MAX_TOKEN_LENGTH

cdef str LABEL_JOINER = layouts.LABEL_JOINER, UNCLOSED_QUOTE = layouts.UNCLOSED_QUOTE
cdef str OR_DELETE = ", or delete the line if it is no token", OR_PROSE = ", or say " + layouts.FOR_PROSE

cdef enum:
    SEGMENT_TOKENS = 20000  # For prediction, a sentence of more token rows is handed on in segments.
    LOOKAHEAD_BYTES = 8192  # A segment comes with this much of what follows it, as context.


# Rows and cells. This is the one CSV parser, and nothing in it reads outside the range that it is given.

ctypedef const char* Cursor


cdef struct Range:
    Cursor start
    Cursor stop


cdef inline bint is_blank(char c) noexcept:
    return c == b" " or c == b"\t"


cdef inline Cursor skip_blanks(Cursor at, Cursor stop) noexcept:
    while at < stop and is_blank(at[0]):
        at += 1
    return at


cdef inline Cursor find(Cursor at, Cursor stop, char c) noexcept:
    cdef Cursor found = <Cursor>memchr(at, c, stop - at)
    return found if found else stop


cdef inline Py_ssize_t count_of(Cursor at, Cursor stop, char c) noexcept:
    cdef Py_ssize_t i, count = 0
    for i in range(stop - at):
        count += at[i] == c
    return count


cdef inline char last(Range text) noexcept:
    return (text.stop - 1)[0]


cdef inline Range trim(Range text) noexcept:
    text.start = skip_blanks(text.start, text.stop)
    while text.stop > text.start and is_blank(last(text)):
        text.stop -= 1
    return text


cdef inline bint starts_with(Range text, Cursor prefix, Py_ssize_t length) noexcept:
    return text.stop - text.start >= length and memcmp(text.start, prefix, length) == 0


cdef inline bint equal(Range a, Range b) noexcept:
    return a.stop - a.start == b.stop - b.start and starts_with(a, b.start, b.stop - b.start)


cdef inline Range whole(bytes data) noexcept:
    return Range(PyBytes_AS_STRING(data), PyBytes_AS_STRING(data) + len(data))


cdef inline Range line_content(Range line) noexcept:
    """Strip a line's carriage returns, and the byte-order mark that joined files may have on any line."""
    while line.stop > line.start and last(line) == b"\r":
        line.stop -= 1
    if starts_with(line, b"\xef\xbb\xbf", 3):
        line.start += 3
    return line


cdef inline Cursor skip_quoted(Cursor at, Cursor stop) noexcept:
    """Step over quoted text. Return `at` if none starts there, and NULL if it is never closed."""
    cdef Cursor quote = at
    while quote < stop and quote[0] == b" ":
        quote += 1
    while quote < stop and quote[0] == b'"':  # A doubled quote closes the text and opens it again.
        quote = find(quote + 1, stop, b'"')
        if quote == stop:
            return NULL
        at = quote = quote + 1
    return at


cdef inline Cursor row_end(Cursor at, Cursor stop, char newline, char separator, bint quoted) noexcept:
    """Find the first line break outside quotes, or else `stop`. Return NULL if a quote is never closed."""
    cdef Cursor end = find(at, stop, newline)
    if not quoted or find(at, end, b'"') == end:
        return end
    at = line_content(Range(at, end)).start
    while True:
        at = skip_quoted(at, stop)
        if at == NULL:
            return NULL
        if at > end:
            end = find(at, stop, newline)
            if at < end and at[0] != separator and at[0] != b"\r" and at[0] != b" ":
                return NULL  # That quote opens a later cell, so the first was a stray one.
        at = find(at, end, separator)
        if at == end:
            return end
        at += 1


cdef inline Cursor cell_end(Cursor at, Cursor stop, char separator, bint quoted) noexcept:
    """Find the end of the cell that starts at `at`. A space as the separator stands for spaces and tabs."""
    if separator == b" ":
        while at < stop and not is_blank(at[0]):
            at += 1
        return at
    if quoted:
        at = skip_quoted(at, stop)
    return find(at, stop, separator) if at else stop


cdef inline Cursor next_cell(Cursor end, Cursor stop, char separator) noexcept:
    return skip_blanks(end, stop) if separator == b" " else end + 1


cdef inline str decode(Range text):
    return PyUnicode_DecodeUTF8(text.start, text.stop - text.start, NULL)


cdef inline str cell_text(Range cell, bint quoted):
    """Decode a cell, without the blanks and the quotes around it."""
    cell = trim(cell)
    if quoted and cell.start < cell.stop and skip_quoted(cell.start, cell.stop) == cell.stop:
        return decode(Range(cell.start + 1, cell.stop - 1)).replace('""', '"')
    return decode(cell)


def split_rows(bytes data not None, str separator, bytes newline not None, Py_ssize_t line, *, bint quoted):
    """Split the rows before any unclosed quote, and return (rows, bytes used, the next line's number).

    `line` is the first row's number. A row is (line, cells, ends), where `ends` has the offset of the row's
    start and of each cell's end.
    """
    cdef char separator_byte = ord(separator), line_break = ord(newline)
    cdef Range rest = whole(data), row, cell
    cdef Cursor origin = rest.start, end
    rows = []
    while rest.start < rest.stop:
        end = row_end(rest.start, rest.stop, line_break, separator_byte, quoted)
        if end == NULL:
            break
        row = line_content(Range(rest.start, end))
        if separator_byte == b" ":
            row = trim(row)
        cells, ends, cell.start = [], [row.start - origin], row.start
        while True:
            cell.stop = cell_end(cell.start, row.stop, separator_byte, quoted)
            cells.append(cell_text(cell, True) if quoted else decode(cell))
            ends.append(cell.stop - origin)
            if cell.stop == row.stop:
                break
            cell.start = next_cell(cell.stop, row.stop, separator_byte)
        rows.append((line, cells, ends))
        line += 1 + (count_of(rest.start, end, line_break) if quoted else 0)
        rest.start = end + (end < rest.stop)
    return rows, rest.start - origin, line


cdef inline int push(array.array numbers, long long number) except -1:
    cdef Py_ssize_t n = len(numbers)
    array.resize_smart(numbers, n + 1)
    numbers.data.as_longlongs[n] = number
    return 0


cdef struct Position:
    # This records how far a parser had come at the start of some row.
    Cursor at
    Py_ssize_t line, n_tokens, n_slots


cdef class RowParser:
    """A parser turns rows into sentences. Each subclass says what one row holds."""

    cdef object fault
    cdef char newline, separator
    cdef bint labelled, quoted, is_guess
    cdef dict clean_labels
    cdef Cursor origin
    cdef Py_ssize_t line
    cdef list sentences, tags, tokens, labels, headers
    cdef array.array lines, slots
    cdef Position done  # The last finished sentence ends here.

    def __init__(self, stream, layout, request):
        self.fault, self.newline = stream.fault, ord(stream.newline)
        self.separator, self.quoted = ord(layout.separator), layout.quoted
        self.labelled, self.is_guess = request.labelled, request.format is None
        self.clean_labels = {}
        self.done.line = 1

    def __call__(self, bytes data not None, bint final):
        """Return the sentences that `data` finishes. The next call must start where their text ends."""
        cdef Range rest = whole(data), row
        cdef bint ends_sentence
        self.origin, self.line = rest.start, self.done.line
        self.sentences, self.tags, self.tokens, self.labels, self.headers = [], [], [], [], []
        self.lines, self.slots = array.array("q"), array.array("q")
        self.done = self.position(rest.start)
        cdef Position cut = self.done
        while rest.start < rest.stop:
            if rest.stop - rest.start > LOOKAHEAD_BYTES:
                cut = self.position(rest.start)
            row = Range(rest.start, row_end(rest.start, rest.stop, self.newline, self.separator, self.quoted))
            if row.stop == NULL:
                if final:
                    self.refuse(UNCLOSED_QUOTE)
                break
            rest.start = row.stop + (row.stop < rest.stop)
            ends_sentence = self.read_row(line_content(row), row.start)
            self.line += 1 + (count_of(row.start, row.stop, self.newline) if self.quoted else 0)
            if ends_sentence or not self.tokens:
                self.finish_sentence(self.position(rest.start))
        following = []
        if final:
            self.finish_sentence(self.position(rest.stop))
        elif not self.labelled and cut.n_tokens - self.done.n_tokens > SEGMENT_TOKENS:
            length = cut.n_tokens - self.done.n_tokens
            self.tokens, following = self.tokens[:length], self.tokens[length:]
            self.finish_sentence(cut)
        array.resize(self.lines, self.done.n_tokens)
        array.resize(self.slots, self.done.n_slots)
        text = data[:self.done.at - self.origin]
        return ParsedBlock(text, self.sentences, self.tags, self.lines, self.slots, self.headers, following)

    cdef bint read_row(self, Range row, Cursor start) except -1:
        """Take in a row's tokens, and say whether it ends a sentence."""
        raise NotImplementedError

    cdef inline Position position(self, Cursor at):
        return Position(at, self.line, len(self.lines), len(self.slots))

    cdef int finish_sentence(self, Position end) except -1:
        if self.tokens:
            self.sentences.append(self.tokens)
            self.tokens = []
            if self.labelled:
                self.tags.append(self.labels)
                self.labels = []
        self.done = end
        return 0

    cdef int refuse(self, str problem) except -1:
        raise self.fault(self.line, problem)

    cdef inline str word(self, Range cell):
        cdef str word = cell_text(cell, self.quoted)
        if len(word) > max_token_length:
            self.refuse(f"a token is longer than the limit of {max_token_length:,} characters")
        return word

    cdef inline int add_token(self, token) except -1:
        if len(self.tokens) == max_sentence_length:
            self.refuse(f"the sentence passes the limit of {max_sentence_length:,} tokens: split it")
        self.tokens.append(token)
        return push(self.lines, self.line)

    cdef inline int add_slot(self, Cursor start, Cursor stop) except -1:
        push(self.slots, start - self.origin)
        return push(self.slots, stop - self.origin)

    cdef inline str label(self, Range cell):
        """Decode a label, without any space around it. Equal labels share one string."""
        cdef str text = self.word(cell)
        label = self.clean_labels.get(text)
        if label is None:
            label = self.clean_labels[text] = text.strip()
        return <str>label


cdef class LineParser(RowParser):
    """This parser reads a sentence from each line, as bare words or as `word/TAG` items."""

    cdef char joiner  # This is 0 where the words have no tags.
    cdef frozenset replaceable

    def __init__(self, stream, layout, request):
        super().__init__(stream, layout, request)
        self.joiner = ord(layout.joiner) if layout.format == "slash" else 0
        self.replaceable = request.labels

    cdef bint read_row(self, Range row, Cursor start) except -1:
        cdef Range item = Range(skip_blanks(row.start, row.stop), NULL)
        # If the format was guessed, a line must have a known tag. Otherwise `and/or` would lose a word.
        cdef bint in_doubt = self.joiner and self.is_guess and not self.labelled
        while item.start < row.stop:
            item.stop = cell_end(item.start, row.stop, b" ", False)
            if self.joiner:
                label = self.read_pair(item, in_doubt)
                in_doubt = in_doubt and label not in self.replaceable
            else:
                self.add_token(self.word(item))
                self.add_slot(item.stop, item.stop)
            item.start = skip_blanks(item.stop, row.stop)
        if in_doubt and self.tokens:
            self.refuse(f"{label!r} is no known tag: say --format slash to replace it{OR_PROSE}")
        return True

    cdef str read_pair(self, Range item, bint wants_label):
        cdef Cursor joint = item.stop - 1
        while joint > item.start and joint[0] != self.joiner:
            joint -= 1
        label = self.label(Range(joint + 1, item.stop)) if self.labelled or wants_label else ""
        if joint == item.start or (self.labelled and not label):
            remedy = f"write it as word{chr(self.joiner)}TAG" + ("" if self.labelled else OR_PROSE)
            self.refuse(f"{decode(item)[:40]!r} lacks its word or its label: {remedy}")
        self.add_token(self.word(Range(item.start, joint)))
        self.add_slot(joint, item.stop)
        if self.labelled:
            self.labels.append(label)
        return label


cdef class ColumnParser(RowParser):
    """This parser reads a token from each row of CoNLL-U, of CSV, or of columns parted by blanks."""

    cdef bint numbered, conllu, is_word_list
    cdef Py_ssize_t width, padded_width, header_line, id_column, sentence_column
    cdef const long long[::1] input_columns, label_columns
    cdef bytes header
    cdef Pool pool
    cdef Range* cells
    cdef Range sentence_id

    def __init__(self, stream, layout, request):
        super().__init__(stream, layout, request)
        self.width, self.padded_width = layout.width, layout.width + layout.padding
        self.numbered, self.conllu = layout.numbered, layout.format == "conllu"
        self.is_word_list = self.is_guess and layout.format == "columns" and self.padded_width == 1
        self.header, self.header_line = layout.header.encode(), layout.header_line
        self.id_column = layout.names.index("id") if self.conllu and "id" in layout.names else -1
        self.sentence_column = layout.sentence_column
        columns = [*layout.input_columns, *layout.label_columns, max(self.sentence_column, self.id_column, 0)]
        if not layout.input_columns or not all([0 <= column < self.padded_width for column in columns]):
            raise ValueError("the layout names a column that it does not have")
        self.width = max(self.width, max(columns) + 1)
        self.input_columns = array.array("q", layout.input_columns)
        self.label_columns = array.array("q", layout.label_columns)
        self.pool = Pool()
        self.cells = <Range*>self.pool.take(self.padded_width, sizeof(Range))

    cdef bint read_row(self, Range row, Cursor start) except -1:
        cdef Range content = trim(row)
        if content.start == content.stop:
            return self.sentence_column < 0
        # Where the word would otherwise be missing, a byte-order mark is the word.
        if self.line > 1 and row.start[0] == self.separator and self.input_columns[0] == 0:
            row.start = start
            content = trim(row)
        # Files that were joined end to end repeat their header.
        if self.line == self.header_line or (self.width > 1 and equal(content, whole(self.header))):
            self.headers.append((content if self.separator == b" " else row).stop - self.origin)
            return True
        if content.start[0] == b"#" and self.is_comment(content):
            return False
        if starts_with(content, b"-DOCSTART-", 10):
            return True
        if self.is_word_list and cell_end(content.start, content.stop, b" ", False) < content.stop:
            self.refuse(
                "this line has several words, and the first lines had one each: "
                f"say --format columns to label each line{OR_PROSE}"
            )
        cdef Cursor end = self.split(content if self.separator == b" " else row)
        if end == NULL:
            return self.sentence_column < 0
        if self.id_column >= 0 and not self.is_word(trim(self.cells[self.id_column])):
            return False
        if self.starts_sentence():
            self.finish_sentence(self.position(start))
            if self.sentence_column >= 0:
                self.sentence_id = trim(self.cells[self.sentence_column])
        self.read_token()
        self.read_label(end)
        return False

    cdef bint is_comment(self, Range row) except -1:
        """Tell a comment from the row of a token such as `#` or `#monday`."""
        cdef Range first = Range(row.start, cell_end(row.start, row.stop, self.separator, False))
        if self.numbered:
            if self.conllu or first.stop - first.start == 1 or starts_with(row, b"# ", 2):
                return True
            return self.count_cells(row) < self.width or (
                self.separator == b" " and self.count_cells(row) > self.width
            )
        if self.tokens or not starts_with(row, b"# ", 2):
            return False
        if self.separator == b" ":
            return self.count_cells(row) > self.width or COMMENT.match(decode(row)) is not None
        return first.stop == row.stop or COMMENT.match(decode(first)) is not None

    cdef Py_ssize_t count_cells(self, Range row) noexcept:
        cdef Py_ssize_t count = 1
        cdef Cursor end = cell_end(row.start, row.stop, self.separator, self.quoted)
        while end < row.stop:
            count += 1
            end = cell_end(next_cell(end, row.stop, self.separator), row.stop, self.separator, self.quoted)
        return count

    cdef Cursor split(self, Range row) except? NULL:
        """Fill `cells`, and give the place for a new last column, or NULL if no cell holds text."""
        cdef Py_ssize_t count = 0, filled = 0
        cdef Range cell = Range(row.start, NULL)
        while True:
            cell.stop = cell_end(cell.start, row.stop, self.separator, self.quoted)
            if count < self.padded_width:
                self.cells[count] = cell
            count += 1
            if skip_blanks(cell.start, cell.stop) < cell.stop and not (
                self.quoted and equal(cell, whole(b'""'))
            ):
                filled = count
            if cell.stop == row.stop:
                break
            cell.start = next_cell(cell.stop, row.stop, self.separator)
        if not filled:
            return NULL
        if count < self.width:
            remedy = f"label or separator{OR_DELETE}" if self.labelled else f"cell{OR_PROSE}"
            self.refuse(f"{count} of the file's {self.width} columns are here: add the missing {remedy}")
        if filled > (self.width if self.labelled else self.padded_width):
            surplus = decode(Range(self.cells[self.width - 1].start, row.stop))
            self.refuse(f"there are {filled} columns here but {self.width} elsewhere: {self.remedy(surplus)}")
        return self.cells[min(count, self.padded_width) - 1].stop

    cdef str remedy(self, str surplus):
        """Say how to mend a row with too many cells. `surplus` is its text from the last column on."""
        if self.separator != b" ":
            remedy = "look for a separator inside a token"
        elif all([len(x) > 2 and is_span_label(x) for x in surplus.split()]):
            return layouts.NESTED_TAGS.format(surplus[:60])
        elif len(first := surplus.split(" ")[0]) > 2 and is_span_label(first):
            return f"the label {surplus[:60]!r} holds a space, so part the columns with tabs"
        else:
            remedy = "if a word or a label holds a space, part the columns with tabs"
        return remedy + (OR_DELETE if self.labelled else OR_PROSE)

    cdef bint is_word(self, Range id) except -1:
        """Tell a word's CoNLL-U ID from a range such as 1-2 or an empty node such as 2.1."""
        cdef Cursor at = id.start
        while at < id.stop and b"0" <= at[0] <= b"9":
            at += 1
        if at == id.start or (at < id.stop and at[0] != b"-" and at[0] != b"."):
            self.refuse(f"{decode(id)[:40]!r} is not a CoNLL-U ID: correct or delete the line")
        return at == id.stop

    cdef bint starts_sentence(self) noexcept:
        cdef Range id
        if not self.tokens:
            return True
        if self.id_column >= 0:
            return equal(trim(self.cells[self.id_column]), whole(b"1"))
        if self.sentence_column < 0:
            return False
        id = trim(self.cells[self.sentence_column])  # Some exports give it on the first row only.
        return id.start < id.stop and not equal(id, whole(b'""')) and not equal(id, self.sentence_id)

    cdef int read_token(self) except -1:
        cdef Range cell = self.cells[self.input_columns[0]]
        cdef Py_ssize_t i
        word = self.word(cell)
        if not word:
            if cell.start == cell.stop or cell.start[0] != b" ":
                self.refuse("the word is missing: add it, or delete the line")
            word = " "
        # Two bare quotes as tokens would otherwise swallow the rows between them.
        if self.quoted and count_of(cell.start, cell.stop, self.newline) and chr(self.separator) in word:
            self.refuse(UNCLOSED_QUOTE)
        if self.input_columns.shape[0] == 1:
            return self.add_token(word)
        columns = [word]
        for i in range(1, self.input_columns.shape[0]):
            columns.append(self.word(self.cells[self.input_columns[i]]))
        return self.add_token(tuple(columns))

    cdef int read_label(self, Cursor new_column) except -1:
        cdef Py_ssize_t i, n = self.label_columns.shape[0]
        cdef Range cell
        if n == 0:
            return self.add_slot(new_column, new_column)
        label = None
        for i in range(n):
            cell = trim(self.cells[self.label_columns[i]])
            self.add_slot(cell.start, cell.stop)
            if self.labelled:
                part = self.label(cell)
                if not part:
                    self.refuse("the label is missing: add it" + OR_DELETE)
                if i < n - 1 and not self.conllu and LABEL_JOINER in part:
                    self.refuse(f"{part!r} holds {LABEL_JOINER!r}, so it cannot be joined to a later column")
                label = part if i == 0 else label + LABEL_JOINER + part
        if self.labelled:
            self.labels.append(label if n == 1 else self.clean_labels.setdefault(label, label))
        return 0
