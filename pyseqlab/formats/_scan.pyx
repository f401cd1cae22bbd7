"""Split UTF-8 text into sentences and tokens.

The scanner also notes each token's slots: the byte ranges where its label stands, or would stand.
"""

from cpython cimport array
from cpython.mem cimport PyMem_Calloc, PyMem_Free

from pyseqlab.formats._cells cimport (
    Range, Text, cell_end, cell_text, count_of, equal, find, last, next_cell, skip_blanks, starts_with,
    trim, whole,
)

import array

from pyseqlab import limits
from pyseqlab.formats import layout as layouts

cdef str joiner = layouts.LABEL_JOINER
cdef Py_ssize_t max_sentence_length = limits.MAX_SENTENCE_LENGTH, max_token_length = limits.MAX_TOKEN_LENGTH


def split_cells(str line, str separator, bint quoted):
    """One line's cells as the scanner sees them, trimmed and unquoted."""
    cdef bytes data = line.encode()
    cdef char mark = ord(separator)
    cdef Range rest = trim(whole(data)) if mark == b" " else whole(data)
    cdef Text end
    cells = []
    while True:
        end = cell_end(rest.start, rest.stop, mark, quoted)
        if end == NULL:
            end = rest.stop
        cells.append(cell_text(Range(rest.start, end), quoted))
        if end == rest.stop:
            return cells
        rest.start = next_cell(end, rest.stop, mark)


cdef inline int push(array.array numbers, long long number) except -1:
    cdef Py_ssize_t n = len(numbers)
    array.resize_smart(numbers, n + 1)
    numbers.data.as_longlongs[n] = number
    return 0


cdef class Scanner:
    """Turns lines into sentences. A subclass says what one line holds."""

    cdef object fault
    cdef char newline
    cdef bint labelled
    cdef dict clean_labels
    cdef Text origin
    cdef Py_ssize_t line
    cdef list sentences, tags, tokens, labels
    cdef array.array lines, slots
    # How far the finished sentences reach: in the text, in lines and in slots.
    cdef Text done
    cdef Py_ssize_t done_line, done_tokens, done_slots

    def __init__(self, source, bint labelled):
        self.fault, self.newline, self.labelled = source.fault, ord(source.newline), labelled
        self.clean_labels = {}
        self.done_line = 1

    def scan(self, bytes data, bint final):
        """(bytes used, sentences, tags, each token's line, slots) for the sentences that `data` finishes.

        The next call must start with the bytes that were not used.
        """
        cdef Range rest = whole(data), line
        cdef Text start
        self.origin = self.done = rest.start
        self.line = self.done_line
        self.sentences, self.tags, self.tokens, self.labels = [], [], [], []
        self.lines, self.slots = array.array("q"), array.array("q")
        self.done_tokens = self.done_slots = 0
        while rest.start < rest.stop:
            start = rest.start
            line = Range(start, find(start, rest.stop, self.newline))
            rest.start = line.stop + (line.stop < rest.stop)
            while line.stop > line.start and last(line) == b"\r":
                line.stop -= 1
            # Files that were joined end to end have byte-order marks in the middle.
            if not self.tokens and starts_with(line, b"\xef\xbb\xbf", 3):
                line.start += 3
            if self.read_line(line, start) or not self.tokens:
                self.finish_sentence(rest.start, self.line + 1)
            self.line += 1
        if final:
            self.finish_sentence(rest.stop, self.line)
        array.resize(self.lines, self.done_tokens)
        array.resize(self.slots, self.done_slots)
        return self.done - self.origin, self.sentences, self.tags, self.lines, self.slots

    cdef bint read_line(self, Range line, Text start) except -1:
        """Take in a line's tokens, and say whether it ends a sentence."""
        raise NotImplementedError

    cdef int finish_sentence(self, Text at, Py_ssize_t line) except -1:
        if self.tokens:
            self.sentences.append(self.tokens)
            self.tokens = []
            if self.labelled:
                self.tags.append(self.labels)
                self.labels = []
        self.done, self.done_line = at, line
        self.done_tokens, self.done_slots = len(self.lines), len(self.slots)
        return 0

    cdef int refuse(self, str problem) except -1:
        raise self.fault(self.line, problem)

    cdef inline str word(self, Range cell, bint quoted):
        cdef str word = cell_text(cell, quoted)
        if len(word) > max_token_length:
            self.refuse(f"a token is longer than the limit of {max_token_length:,} characters")
        return word

    cdef inline int add_token(self, token) except -1:
        if len(self.tokens) == max_sentence_length:
            self.refuse(f"the sentence passes the limit of {max_sentence_length:,} tokens: split it")
        self.tokens.append(token)
        return push(self.lines, self.line)

    cdef inline int add_slot(self, Text start, Text stop) except -1:
        push(self.slots, start - self.origin)
        return push(self.slots, stop - self.origin)

    cdef inline str label(self, Range cell, bint quoted):
        """The label without any space around it. Equal labels share one string."""
        cdef str text = self.word(cell, quoted)
        label = self.clean_labels.get(text)
        if label is None:
            label = self.clean_labels[text] = text.strip()
        return <str>label


cdef class LineScanner(Scanner):
    """A sentence on each line: bare words, or `word/TAG` items."""

    cdef bint slashed

    def __init__(self, source, bint labelled, layout):
        super().__init__(source, labelled)
        self.slashed = layout.format == "slash"

    cdef bint read_line(self, Range line, Text start) except -1:
        cdef Range item = Range(skip_blanks(line.start, line.stop), NULL)
        while item.start < line.stop:
            item.stop = cell_end(item.start, line.stop, b" ", False)
            if self.slashed:
                self.read_pair(item)
            else:
                self.add_token(self.word(item, False))
                self.add_slot(item.stop, item.stop)
            item.start = skip_blanks(item.stop, line.stop)
        return True

    cdef int read_pair(self, Range item) except -1:
        cdef Text slash = item.stop - 1
        while slash > item.start and slash[0] != b"/":
            slash -= 1
        label = self.label(Range(slash + 1, item.stop), False) if self.labelled and slash > item.start else ""
        if slash == item.start or (self.labelled and not label):
            self.refuse(f"{cell_text(item, False)[:40]!r} lacks its word or its label: write it as word/TAG")
        self.add_token(self.word(Range(item.start, slash), False))
        self.add_slot(slash, item.stop)
        if self.labelled:
            self.labels.append(label)
        return 0


cdef class ColumnScanner(Scanner):
    """A token on each line: CoNLL-U, columns parted by tabs or spaces, and CSV."""

    cdef char separator
    cdef bint quoted, numbered, conllu
    cdef Py_ssize_t width, needed, sentence_column
    cdef const long long[::1] input_columns, label_columns
    cdef bytes header
    cdef Range* cells
    cdef Range sentence_id

    def __init__(self, source, bint labelled, layout):
        super().__init__(source, labelled)
        self.separator, self.quoted, self.width = ord(layout.separator), layout.quoted, layout.width
        self.numbered, self.conllu = layout.numbered, layout.format == "conllu"
        self.header, self.sentence_column = layout.header.encode(), layout.sentence_column
        columns = [*layout.input_columns, *layout.label_columns, max(self.sentence_column, 0)]
        if not layout.input_columns or not all([0 <= column < self.width for column in columns]):
            raise ValueError("the layout names a column that it does not have")
        self.needed = max(columns) + 1 if layout.label_columns and layout.separator == "\t" else self.width
        self.input_columns = array.array("q", layout.input_columns)
        self.label_columns = array.array("q", layout.label_columns)
        self.cells = <Range*>PyMem_Calloc(self.width, sizeof(Range))
        if self.cells == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.cells)

    cdef bint read_line(self, Range line, Text start) except -1:
        cdef Range content = trim(line)
        if content.start == content.stop:
            return self.sentence_column < 0
        if content.start[0] == b"#" and self.is_comment(content):
            return False
        if starts_with(content, b"-DOCSTART-", 10) or equal(content, whole(self.header)):
            return True
        if not self.split(content if self.separator == b" " else line):
            return self.sentence_column < 0
        if self.conllu and not self.is_word(trim(self.cells[0])):
            return False
        if self.starts_sentence():
            self.finish_sentence(start, self.line)
            if self.sentence_column >= 0:
                self.sentence_id = trim(self.cells[self.sentence_column])
        self.read_token()
        self.read_label(line.stop)
        return False

    cdef bint is_comment(self, Range line) noexcept:
        """`#` and `#monday` are words too, so without ids a comment must be unlike any token's line."""
        if self.numbered:
            return self.conllu or starts_with(line, b"# ", 2) or not self.is_whole_row(line)
        if self.tokens or not starts_with(line, b"# ", 2):
            return False
        if self.separator == b" ":
            return find(line.start, line.stop, b"=") < line.stop
        cdef Text end = find(line.start, line.stop, self.separator)
        return end == line.stop or find(line.start, end, b"=") < end

    cdef bint is_whole_row(self, Range line) noexcept:
        """Whether every column has its cell, as when an id is `#1` or a spreadsheet's `#N/A`."""
        cdef Py_ssize_t count = 1
        cdef Text end = cell_end(line.start, line.stop, self.separator, self.quoted)
        while end != NULL and end < line.stop:
            count += 1
            end = cell_end(next_cell(end, line.stop, self.separator), line.stop, self.separator, self.quoted)
        return count == self.width if self.separator == b" " else count >= self.width

    cdef bint split(self, Range line) except -1:
        """Fill the `needed` cells, and say whether any of them holds text."""
        cdef Py_ssize_t count = 0, filled = 0
        cdef Text end
        while True:
            end = cell_end(line.start, line.stop, self.separator, self.quoted)
            if end == NULL:
                self.refuse('a quote is never closed: write a token that is a quote as """"')
            if count < self.width:
                self.cells[count] = Range(line.start, end)
            count += 1
            if skip_blanks(line.start, end) < end and not (
                self.quoted and equal(Range(line.start, end), whole(b'""'))
            ):
                filled = count
            if end == line.stop:
                break
            # The later cells need only be counted, which is most of a CoNLL-U line.
            if count == self.needed and filled and not self.quoted:
                if count + count_of(end, line.stop, self.separator) == self.width:
                    return True
            line.start = next_cell(end, line.stop, self.separator)
        if filled and count < self.width:
            self.refuse(
                f"{count} of the file's {self.width} columns are here: "
                "add the missing label or separator, or delete the line if it is no token"
            )
        if filled > self.width:
            self.refuse(
                f"there are {filled} columns here but {self.width} elsewhere: "
                "look for a separator inside a token, or delete the line if it is no token"
            )
        return filled > 0

    cdef bint is_word(self, Range id) except -1:
        """Whether a CoNLL-U ID is a word's, and not a range such as 1-2 or an empty node such as 2.1."""
        cdef Text at = id.start
        while at < id.stop and b"0" <= at[0] <= b"9":
            at += 1
        if at == id.start or (at < id.stop and at[0] != b"-" and at[0] != b"."):
            self.refuse(f"{cell_text(id, False)[:40]!r} is not a CoNLL-U ID: correct or delete the line")
        return at == id.stop

    cdef bint starts_sentence(self) noexcept:
        cdef Range id
        if not self.tokens:
            return True
        if self.conllu:
            return equal(trim(self.cells[0]), whole(b"1"))
        if self.sentence_column < 0:
            return False
        id = trim(self.cells[self.sentence_column])  # Some exports give it on the first row only.
        return id.start < id.stop and not equal(id, whole(b'""')) and not equal(id, self.sentence_id)

    cdef int read_token(self) except -1:
        cdef Range cell = self.cells[self.input_columns[0]]
        cdef Py_ssize_t i
        word = self.word(cell, self.quoted)
        if not word:
            if cell.start == cell.stop or cell.start[0] != b" ":
                self.refuse("the word is missing: add it, or delete the line")
            word = " "
        if self.input_columns.shape[0] == 1:
            return self.add_token(word)
        parts = [word]
        for i in range(1, self.input_columns.shape[0]):
            parts.append(self.word(self.cells[self.input_columns[i]], self.quoted))
        return self.add_token(tuple(parts))

    cdef int read_label(self, Text line_end) except -1:
        cdef Py_ssize_t i, n = self.label_columns.shape[0]
        cdef Range cell
        if n == 0:
            return self.add_slot(self.cells[self.width - 1].stop, line_end)
        label = None
        for i in range(n):
            cell = trim(self.cells[self.label_columns[i]])
            self.add_slot(cell.start, cell.stop)
            if self.labelled:
                part = self.label(cell, self.quoted)
                if not part:
                    self.refuse("the label is missing: add it, or delete the line if it is no token")
                if i < n - 1 and joiner in part:
                    self.refuse(f"{part!r} holds {joiner!r}, so it cannot be joined to a later column")
                label = part if i == 0 else label + joiner + part
        if self.labelled:
            self.labels.append(label if n == 1 else self.clean_labels.setdefault(label, label))
        return 0
