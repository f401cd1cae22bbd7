"""Whole texts: copied under the GIL, so that they can be split into words without it."""

cimport cython
from cpython.unicode cimport PyUnicode_Check
from libc.string cimport memcpy

from pyseqlab.text._utf8 cimport PyUnicode_GET_LENGTH, PyUnicode_KIND, encode

from unicodedata import normalize

from pyseqlab import limits

cdef Py_ssize_t MAX_TEXT_LENGTH = limits.MAX_TEXT_LENGTH


@cython.final
cdef class TextBatch(Batch):
    """Texts in NFC. Each counts as a sentence of one token."""

    def __cinit__(self):
        self.texts, self.ends, self.utf8 = Bytes(), Int64s(), Bytes()
        self.ends.append(0)

    cdef int clear(self, Py_ssize_t first) except -1:
        self.texts.size, self.ends.size = 0, 1
        return Batch.clear(self, first)

    cdef int add_sentence(self, string) except -1:
        cdef Text text
        if not PyUnicode_Check(string):
            raise TypeError(f"{self.where()} is {type(string).__name__}, but a classifier reads str")
        if PyUnicode_GET_LENGTH(string) > MAX_TEXT_LENGTH:
            raise ValueError(
                f"{self.where()} has {len(string):,} characters, and the limit is {MAX_TEXT_LENGTH:,}; "
                "split it"
            )
        if PyUnicode_KIND(string) > 1:  # Latin-1 is always in NFC.
            string = normalize("NFC", string)
            if "Σ" in string or "İ" in string:  # The only two that the scanner cannot lower alone.
                string = str.lower(string)
        encode(string, self.utf8, &text)
        memcpy(self.texts.extend(text.size), text.data, text.size)
        self.ends.append(self.texts.size)
        self.n_tokens += 1
        return self.end_sentence()

    cdef str where(self):
        return f"text {self.first + self.n_sentences}"
