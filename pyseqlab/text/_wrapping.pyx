"""Telling the line breaks that only wrap a text from those that part its lines.

A line was wrapped if it is full, so that the next word would not have fitted, and if most of the long lines
just before it are full too. A file with one text on each line has only a few full lines, by chance.
"""

cimport cython

import io

from pyseqlab.text.punctuation import is_stop

cdef enum:
    NARROWEST = 45      # A text is taken to be wrapped only at a width between these numbers of characters.
    WIDEST = 120
    LONGEST_WORD = 20   # A longer word, such as a link, counts as this many characters.
    N_RECENT = 16       # The width is that of the longest of this many lines, since the last blank one.

cdef double FULL = 0.83     # A line is full if, with the next word, it passes this share of the width.
cdef double LONG = 0.33     # A line that is shorter than this share of the width says nothing.


cdef struct Line:
    Py_ssize_t length, with_next_word
    bint ends_in_stop


@cython.final
cdef class Unwrapper:
    """Puts spaces in the place of the line breaks that wrap one text, so that its offsets stay the same."""

    cdef Line recent[N_RECENT]
    cdef Py_ssize_t n_lines     # This many have come since the last blank one.
    cdef str held               # This last line is wrapped if it is full, which only the next can show.
    cdef double least_full

    def feed(self, str lines not None):
        """Take the text's next whole lines, and give back all that is decided."""
        cdef list done = []
        cdef str line, content
        cdef Line* last
        for line in io.StringIO(lines, newline=""):
            content = line.rstrip()
            if content and self.n_lines:
                last = &self.recent[(self.n_lines - 1) % N_RECENT]
                last.with_next_word = last.length + 1 + min(len(content.split(None, 1)[0]), LONGEST_WORD)
                if self.held and last.with_next_word > max(self.least_full, FULL * len(content)):
                    self.held = self.held.replace("\r", " ").replace("\n", " ")
            done.append(self.flush())
            if content and self.may_be_wrapped(content):
                self.held = line
            else:
                done.append(line)
            self.n_lines = self.n_lines + 1 if content else 0
        return "".join(done)

    cpdef str flush(self):
        """Give back the line that waited for the next, which may never come."""
        held, self.held = self.held, None
        return held or ""

    cdef bint may_be_wrapped(self, str content) except -1:
        """Note a line, and tell whether most long lines are full if it is. One with a stop has no vote."""
        cdef Py_ssize_t length = len(content), count = min(self.n_lines + 1, N_RECENT), width = 0, votes = 0
        cdef Line line = Line(length, length + 1 + LONGEST_WORD, is_stop(content[length - 1:]))
        self.recent[self.n_lines % N_RECENT] = line
        for line in self.recent[:count]:
            width = max(width, line.length if line.length <= WIDEST else 0)
        self.least_full = max(<double>NARROWEST, FULL * width)
        for line in self.recent[:count]:
            if line.length <= WIDEST and line.with_next_word > self.least_full:
                votes += line.length > LONG * width and not line.ends_in_stop
            else:
                votes -= line.length > LONG * width
        return votes > 0 and self.least_full - 1 - LONGEST_WORD < length <= WIDEST


def unwrap(text):
    """A whole text, with spaces in the place of the line breaks that only wrap it."""
    if "\n" not in text and "\r" not in text:
        return text
    cdef Unwrapper unwrapper = Unwrapper()
    return unwrapper.feed(str.__str__(text)) + unwrapper.flush()
