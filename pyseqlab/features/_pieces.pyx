"""Splits a word into the pieces that have pretrained vectors.

One method serves every kind of subword vocabulary: take the longest piece that fits, and repeat. That is
WordPiece's own rule. For BPE and SentencePiece it may cut a rare word elsewhere than the model would, which
does no harm, since the pieces go to a tagger that is trained on the same cuts.
"""

cimport cython
from libc.string cimport memcpy

from pyseqlab.text._strings cimport Key, find, make_key, may_hold, text_of
from pyseqlab.text._utf8 cimport take_character


@cython.final
cdef class PieceSplitter:
    """With `subwords`, a piece that begins a word has a space before it. Without, only whole words match.

    `replacements` maps single characters to what the model's tokenizer makes of them: "É" may become "e",
    and a hyphen that always stands alone becomes " - ".
    """

    def __cinit__(self, Strings vocabulary not None, replacements, bint subwords):
        cdef int32_t code_point, number
        self.vocabulary, self.subwords = vocabulary, subwords
        self.characters = <Strings?>replacements.words
        self.replacements = <Strings?>replacements.classes
        self.replacement_ids = replacements.entries
        self.longest_piece = vocabulary.to_arrays()[1].max(initial=0)
        for code_point in range(128):
            number = self.characters.find(chr(code_point))
            self.ascii_replacement_ids[code_point] = self.replacement_ids[number] if number >= 0 else -1

    cdef int normalise(self, Text word, Bytes normal) except -1 nogil:
        """Set `normal` to a space and the word, with its characters replaced."""
        cdef Py_ssize_t start, position = 0
        cdef int32_t number
        cdef Text text
        normal.size = 0
        normal.append(c" ")
        while position < word.size:
            start = position
            take_character(word, &position)
            text = Text(word.data + start, position - start)
            if <unsigned char>text.data[0] < 128:
                number = self.ascii_replacement_ids[<unsigned char>text.data[0]]
            else:
                number = find(&self.characters.table, make_key(text))
                number = self.replacement_ids[number] if number >= 0 else -1
            if number >= 0:
                text = text_of(&self.replacements.table, number)
            if text.size == 1:
                normal.append(text.data[0])
            else:
                memcpy(normal.extend(text.size), text.data, text.size)
        return 0

    cdef int split(self, Text word, Bytes normal, Pieces* pieces) except -1 nogil:
        """Fill in `pieces`, using `normal` as scratch. Bytes that begin no piece are skipped."""
        cdef Py_ssize_t size, start = 0
        cdef int32_t piece
        cdef Key key
        if not self.subwords:
            piece = find(&self.vocabulary.table, make_key(word))
            pieces[0] = Pieces(piece, piece, piece >= 0)
            return 0
        self.normalise(word, normal)
        pieces[0] = Pieces(-1, -1, 0)
        while start < normal.size:
            piece, size = -1, min(normal.size - start, self.longest_piece)
            while size:
                key = make_key(Text(normal.data + start, size))
                if may_hold(&self.vocabulary.table, key):
                    piece = find(&self.vocabulary.table, key)
                    if piece >= 0:
                        pieces[0] = Pieces(pieces.first if pieces.count else piece, piece, pieces.count + 1)
                        break
                size -= 1
            start += max(size, 1)
        return 0
