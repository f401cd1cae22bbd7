"""Sentences are read into integer ids under the GIL, so that the rest can run without it."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_Check, PyUnicode_DecodeUTF8, PyUnicode_GET_LENGTH
from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memchr, memcpy

from pyseqlab._core._memory cimport Structs
from pyseqlab._core._simd cimport prefetch
from pyseqlab.text._strings cimport Key, find, first_slot, id_of, id_of_key, make_key
from pyseqlab.text._utf8 cimport encode, take_character

from collections.abc import Iterable, Mapping, Set
from numbers import Number, Real
from unicodedata import normalize

import numpy as np

from pyseqlab import limits
from pyseqlab.text.characters import is_stable

cdef Py_ssize_t MAX_TOKEN_LENGTH = limits.MAX_TOKEN_LENGTH
cdef Py_ssize_t MAX_SENTENCE_LENGTH = limits.MAX_SENTENCE_LENGTH


def as_list(items, str what):
    """Turn any ordered iterable into a list. A string is refused: it would give an item per character."""
    if type(items) is list:
        return items
    if type(items).__name__ == "ItemSequence":  # python-crfsuite's sentence cannot be iterated.
        return items.items()
    if isinstance(items, (str, bytes, Mapping, Set)) or not isinstance(items, Iterable):
        hint = "; split it first" if isinstance(items, str) else ""
        raise TypeError(f"{what} must be a list, not {type(items).__name__}{hint}")
    if hasattr(type(items), "columns"):     # A data frame would give the names of its columns.
        raise TypeError(f"{what} must be a list or one column of a table, not a whole table")
    return list(items)


cdef object array_of(const void* data, Py_ssize_t count, dtype):
    """Copy compiled memory into a read-only array."""
    return np.frombuffer((<const char*>data)[:count * np.dtype(dtype).itemsize], dtype)


cdef class Batch:
    """Sentences end to end. A subclass says how a token is read."""

    def __cinit__(self):
        self.starts = Int64s()
        self.starts.append(0)

    def read(self, sentences):
        """Add every sentence of an iterable, and return self."""
        for sentence in sentences:
            PyErr_CheckSignals()
            self.add_sentence(sentence)
        return self

    @property
    def lengths(self):
        return np.diff(array_of(self.starts.data, self.starts.size, np.int64))

    def split(self, const int64_t[::1] cuts not None):
        """Also begin a sentence at each of these tokens. Empty sentences are dropped."""
        old_starts = array_of(self.starts.data, self.starts.size, np.int64)
        cdef const int64_t[::1] starts = np.union1d(old_starts, np.clip(cuts, 0, self.n_tokens))
        self.starts.size, self.n_sentences = 0, starts.shape[0] - 1
        memcpy(self.starts.extend(starts.shape[0]), &starts[0], starts.shape[0] * sizeof(int64_t))

    cdef int clear(self, Py_ssize_t first) except -1:
        self.first = first
        self.n_sentences = self.n_tokens = 0
        self.starts.size = 1
        return 0

    cdef int add_sentence(self, sentence) except -1:
        if type(sentence) is not list:
            sentence = as_list(sentence, f"sentence {self.first + self.n_sentences}")
        if len(<list>sentence) > MAX_SENTENCE_LENGTH:
            raise ValueError(
                f"sentence {self.first + self.n_sentences} has {len(sentence):,} tokens, and the limit is "
                f"{MAX_SENTENCE_LENGTH:,}; split it"
            )
        for token in <list>sentence:
            self.add_token(token)
            self.n_tokens += 1
        return self.end_sentence()

    cdef int add_token(self, token) except -1:
        raise NotImplementedError

    cdef int end_sentence(self) except -1 nogil:
        self.starts.append(self.n_tokens)
        self.n_sentences += 1
        return 0

    cdef str where(self):
        """Name the place of the token that is being read, for a message."""
        cdef Py_ssize_t position = self.n_tokens - sentence_start(self, self.n_sentences)
        return f"sentence {self.first + self.n_sentences}, token {position}"


cdef enum:
    STABLE = 1
    UNSTABLE = 2

cdef uint8_t[::1] STABILITY = np.zeros(0x110000, np.uint8)  # A character has 0 until it is first met.


cdef inline bint may_compose(Text text) except -1 nogil:
    """Tell whether NFC could change a text. It changes nothing below U+0300."""
    cdef Py_ssize_t position = 0
    cdef uint32_t character
    while position < text.size:
        character = min(take_character(text, &position), <uint32_t>0x10FFFF)
        if character >= 0x300 and (STABILITY[character] or learn_stability(character)) == UNSTABLE:
            return True
    return False


cdef uint8_t learn_stability(uint32_t character) except 0 with gil:
    STABILITY[character] = STABLE if is_stable(chr(character)) else UNSTABLE
    return STABILITY[character]


cdef int compose(Text* text, Bytes room) except -1 with gil:
    """Point a text at its NFC, in `room`."""
    composed = normalize("NFC", PyUnicode_DecodeUTF8(text.data, text.size, "surrogatepass"))
    cdef bytes utf8 = composed.encode(errors="surrogatepass")
    text[0] = Text(<char*>memcpy(room.reserve(len(utf8)), <char*>utf8, len(utf8)), len(utf8))
    return 0


cdef tuple NUMBER_TYPES = (float, int, np.bool_, Real)


cdef str as_numeral(number):
    """Write a number as a file would. Equal numbers, such as 1, 1.0 and True, give the same numeral."""
    if isinstance(number, (int, np.integer)):
        return str(int(number))
    number = float(number)
    return str(int(number)) if number.is_integer() else repr(number)


cdef class WordBatch(Batch):
    """Tokens that are words, or with `columns`, tuples of one string per vocabulary. All are read in NFC.

    A cell after the first may be a number, read as its numeral. With `unobserved`, a word may be None.
    """

    def __cinit__(self, vocabularies, *, bint columns=False, bint grow=False, bint unobserved=False):
        self.vocabularies = tuple([<Strings?>vocabulary for vocabulary in vocabularies])
        self.n_columns = len(self.vocabularies) if columns else 0
        self.grow, self.unobserved = grow, unobserved
        self.ids, self.novel, self.novel_starts, self.utf8 = Int32s(), Bytes(), Int64s(), Bytes()
        self.novel_starts.append(0)

    @property
    def words(self):
        """Return the id of each token's word, negative outside the vocabulary."""
        return self.column(0)

    def column(self, Py_ssize_t index):
        """Return the id of each token's cell in one column, counted from 0."""
        return array_of(self.ids.data, self.ids.size, np.int32)[index::len(self.vocabularies)]

    cdef int clear(self, Py_ssize_t first) except -1:
        self.ids.size = self.novel.size = 0
        self.novel_starts.size = 1
        return Batch.clear(self, first)

    cdef int add_token(self, token) except -1:
        cdef Py_ssize_t i
        if not self.n_columns and PyUnicode_Check(token):
            return self.add_string(token, <Strings>self.vocabularies[0])
        if token is None and self.unobserved and not self.n_columns:
            self.ids.append(UNOBSERVED)
            return 0
        if not self.n_columns or not isinstance(token, tuple):
            kind = f"tuples of {self.n_columns} cells" if self.n_columns else "words (str)"
            raise TypeError(f"{self.where()} is {type(token).__name__}, but this model reads {kind}")
        if len(<tuple>token) != self.n_columns:
            raise ValueError(
                f"{self.where()} has {len(token)} columns, but this model reads {self.n_columns}"
            )
        for i in range(self.n_columns):
            string = (<tuple>token)[i]
            if not PyUnicode_Check(string):
                if not i or not isinstance(string, NUMBER_TYPES):
                    kind = "str or a number" if i else "str"
                    raise TypeError(
                        f"{self.where()}: column {i + 1} must be {kind}, not {type(string).__name__}"
                    )
                string = as_numeral(string)
            self.add_string(string, <Strings>self.vocabularies[i])
        return 0

    cdef int add_string(self, string, Strings vocabulary) except -1:
        cdef Text text
        if PyUnicode_GET_LENGTH(string) > MAX_TOKEN_LENGTH:
            raise ValueError(
                f"{self.where()} has {len(string):,} characters, and the limit is {MAX_TOKEN_LENGTH:,}"
            )
        encode(string, self.utf8, &text)
        return self.ids.append(self.number(text, vocabulary))

    cdef int32_t number(self, Text text, Strings vocabulary) except? -1 nogil:
        """Return the id of the NFC of some UTF-8. A vocabulary is in NFC, so a hit needs no normalising."""
        cdef int32_t word = find(&vocabulary.table, make_key(text))
        if word < 0 and may_compose(text):
            compose(&text, self.utf8)
            word = find(&vocabulary.table, make_key(text))
        if word >= 0:
            return word
        if self.grow:
            return id_of(&vocabulary.table, text, True)
        if -self.novel_starts.size <= UNOBSERVED:
            with gil:
                raise ValueError(f"{self.where()}: the text is too long for one batch; split it")
        memcpy(self.novel.extend(text.size), text.data, text.size)
        self.novel_starts.append(self.novel.size)
        return ~<int32_t>(self.novel_starts.size - 2)


cdef class FeatureBatch(Batch):
    """Tokens as feature ids with values: what a linear model trains on."""

    def __cinit__(self):
        self.ends, self.ids, self.values = Int64s(), Int32s(), Doubles()
        self.ends.append(0)

    cdef void borrow_ids(self, owner, int32_t* ids, Py_ssize_t count) noexcept:
        """Use these ids without a copy. The batch can then take no more tokens."""
        self.owner, self.ids.data, self.ids.size = owner, ids, count

    cdef int clear(self, Py_ssize_t first) except -1:
        self.ids.size = self.values.size = 0
        self.ends.size = 1
        return Batch.clear(self, first)

    def to_arrays(self):
        """Copy the batch as a sparse matrix with a row per token: (row offsets, feature ids, values)."""
        ids = array_of(self.ids.data, self.ids.size, np.int32)
        values = array_of(self.values.data, self.values.size, np.float64)
        ends = array_of(self.ends.data, self.ends.size, np.int64)
        return ends, ids, values if len(values) else np.ones(len(ids))

    def put_first(self, const uint8_t[::1] chosen not None):
        """Within each token, move the chosen features ahead of the others. `chosen` is indexed by id."""
        cdef int32_t* ids = self.ids.data
        cdef double* values = self.values.data
        cdef Py_ssize_t t, i, front
        for t in range(self.n_tokens):
            front = self.ends.data[t]
            for i in range(front, self.ends.data[t + 1]):
                if chosen[ids[i]]:
                    ids[front], ids[i] = ids[i], ids[front]
                    if self.values.size:
                        values[front], values[i] = values[i], values[front]
                    front += 1

    def compact(self, Py_ssize_t n_features):
        """Number the features that occur from 0, in order of appearance, and return their old ids."""
        cdef int32_t[::1] renumbered = np.full(n_features, -1, np.int32)
        cdef int64_t[::1] old = np.empty(n_features, np.int64)
        cdef int32_t* ids = self.ids.data
        cdef Py_ssize_t i, count = 0
        for i in range(self.ids.size):
            if renumbered[ids[i]] < 0:
                renumbered[ids[i]] = count
                old[count] = ids[i]
                count += 1
            ids[i] = renumbered[ids[i]]
        return np.array(old[:count])


# Hand-made tokens are lists or dicts of features, read by python-crfsuite's conventions. Their names are
# spelled into one buffer and looked up a sentence at a time, so that their cache misses overlap.

cdef double MAX_MAGNITUDE = limits.MAX_MAGNITUDE
cdef int MAX_DEPTH = limits.MAX_NESTING
cdef enum:
    MOST_WAITING = 512  # Names are looked up once this many mentions wait.
    MOST_BLOCKS_KEPT = 1024  # The ids of this many dense blocks are remembered.
    UNKNOWN = -1
    SPELLED = -2


cdef struct Mention:        # A mention is a feature of a token that waits for its id.
    Key key
    Py_ssize_t end          # Its name ends at this offset in `spelled`.
    double value
    int32_t number          # This is an id, UNKNOWN, or SPELLED until the name is looked up.


cdef inline int append(Bytes buffer, Text text) except -1:
    memcpy(buffer.extend(text.size), text.data, text.size)
    return 0


@cython.final
cdef class HandMadeBatch(FeatureBatch):
    """A batch that gives features their ids in `names`. A new one is added if `grow`, or else left out.

    `block_sizes` has the length of each dense block by its prefix, and grows likewise. With `cut_at_nul` a
    name ends at its first NUL, as it does in CRFsuite.
    """

    cdef Strings names
    cdef dict block_sizes, block_ids
    cdef bint grow, cut_at_nul
    cdef Bytes prefix       # This holds the keys of the enclosing dicts, each with its colon.
    cdef Bytes spelled      # The names of the waiting mentions lie here, end to end.
    cdef Structs mentions
    cdef Int64s token_ends  # This is the size of `mentions` after each waiting token.
    cdef Bytes utf8         # The str that is being read is encoded here.

    def __cinit__(self, Strings names not None, dict block_sizes not None, *, bint grow, bint cut_at_nul):
        self.names, self.block_sizes, self.block_ids = names, block_sizes, {}
        self.grow, self.cut_at_nul = grow, cut_at_nul
        self.prefix, self.spelled, self.utf8 = Bytes(), Bytes(), Bytes()
        self.mentions, self.token_ends = Structs(sizeof(Mention)), Int64s()

    cdef int add_token(self, token) except -1:
        if isinstance(token, list):
            self.add_list(<list>token)
        elif isinstance(token, dict):
            self.add_dict(<dict>token, 1)
        elif not self.add_group(token, 0):
            raise TypeError(
                f"{self.where()} is {type(token).__name__}, but this model reads hand-made features: "
                "a list or a dict for each token"
            )
        self.token_ends.append(self.mentions.size)
        return self.look_up() if self.mentions.size > MOST_WAITING else 0

    cdef int end_sentence(self) except -1 nogil:
        self.look_up()
        return Batch.end_sentence(self)

    cdef int add_list(self, list names) except -1:
        for name in names:
            self.begin_name(name)
            self.mention(SPELLED, 1)
        return 0

    cdef int add_dict(self, dict entries, int depth) except -1:
        if depth > MAX_DEPTH:
            raise ValueError(f"{self.where()}: its dicts are nested more than {MAX_DEPTH} deep")
        for key, value in entries.items():
            if PyUnicode_Check(value) or isinstance(value, bytes):
                self.begin_name(key)
                self.spelled.append(c":")
                self.spell(self.spelled, value)
                self.mention(SPELLED, 1)
            elif value is True or value is False:
                self.add_number(key, value is True)
            elif isinstance(value, float):
                self.add_number(key, value)
            elif isinstance(value, int) or not self.add_nested(key, value, depth):
                self.add_number(key, self.as_number(key, value))
        return 0

    cdef bint add_nested(self, key, group, int depth) except -1:
        cdef Py_ssize_t outer = self.prefix.size
        self.spell(self.prefix, key)
        self.prefix.append(c":")
        cdef bint added = self.add_group(group, depth)
        self.prefix.size = outer
        return added

    cdef bint add_group(self, group, int depth) except -1:
        """Add the features in a container. Return false if it is not a container."""
        if isinstance(group, dict):
            self.add_dict(<dict>group, depth + 1)
        elif isinstance(group, (list, tuple)):
            self.add_list(list(group))
        elif isinstance(group, np.ndarray) and group.ndim:
            self.add_block(group)
        elif isinstance(group, Set):
            self.add_list(sorted(group, key=repr))  # A set's own order differs from one process to the next.
        elif isinstance(group, Mapping):
            self.add_dict(dict(group), depth + 1)
        else:
            return False
        return True

    cdef double as_number(self, key, value) except? -1:
        if isinstance(value, int):
            return max(-2 * limits.MAX_MAGNITUDE, min(value, 2 * limits.MAX_MAGNITUDE))
        if isinstance(value, np.ndarray):   # It has no dimensions, or it would have been a block.
            value = value.item()
        if not isinstance(value, (Number, np.bool_)) or isinstance(value, (complex, np.complexfloating)):
            raise TypeError(
                f"{self.feature(key)} is {'None' if value is None else type(value).__name__}; "
                "give a string, a number, a dict, a list or a 1-D array, or leave it out"
            )
        return float(value)

    cdef inline int add_number(self, key, double value) except -1:
        if not fabs(value) <= MAX_MAGNITUDE:
            self.refuse_value(key, value)
        # Training keeps a 0: like CRFsuite, it counts the feature as seen with the token's label.
        if value or self.grow:
            self.begin_name(key)
            self.mention(SPELLED, value)
        return 0

    cdef int add_block(self, array) except -1:
        """Add an array as a dense block, in which element i is the feature `prefix:i`."""
        if array.ndim == 1 and array.dtype.kind in "OSUT":
            return self.add_list(array.tolist())
        if array.ndim != 1 or array.dtype.kind not in "biuf":
            raise TypeError(
                f"{self.feature('*')} must be a 1-D array of numbers, not {array.ndim}-D of {array.dtype}"
            )
        cdef const double[::1] values = np.require(array, np.float64, ["C", "A"])
        cdef const int32_t[::1] ids = self.ids_of_block(values.shape[0])
        cdef Py_ssize_t i
        for i in range(values.shape[0]):
            if not fabs(values[i]) <= MAX_MAGNITUDE:
                self.refuse_value(str(i), values[i])
            self.mention(ids[i], values[i])
        return 0

    cdef ids_of_block(self, Py_ssize_t size):
        prefix = self.prefix_text()
        expected = (self.block_sizes.setdefault if self.grow else self.block_sizes.get)(prefix, size)
        if size != expected:
            raise ValueError(f"{self.feature('*')} has {size} values, but in training it has {expected}")
        ids = self.block_ids.get(prefix)
        if ids is None or len(ids) != size:
            ids = np.array([self.names.find(f"{prefix}{i}", grow=self.grow) for i in range(size)], np.int32)
            if len(self.block_ids) < MOST_BLOCKS_KEPT:
                self.block_ids[prefix] = ids
        return ids

    cdef inline int spell(self, Bytes buffer, string) except -1:
        cdef Text text
        if PyUnicode_Check(string):
            encode(string, self.utf8, &text)
        elif isinstance(string, bytes):
            text = Text(PyBytes_AS_STRING(string), PyBytes_GET_SIZE(string))
        else:
            return self.refuse_name(string)
        return append(buffer, text)

    cdef inline int begin_name(self, string) except -1:
        if self.prefix.size:
            append(self.spelled, Text(self.prefix.data, self.prefix.size))
        return self.spell(self.spelled, string)

    cdef inline int mention(self, int32_t number, double value) except -1:
        cdef Mention* mention = <Mention*>self.mentions.extend(1)
        mention.end, mention.value, mention.number = self.spelled.size, value, number
        return 0

    cdef int look_up(self) except -1 nogil:
        """Move the waiting tokens into the batch."""
        cdef StringTable* table = &self.names.table
        cdef Mention* mentions = <Mention*>self.mentions.data
        cdef Py_ssize_t i, start = 0, count = self.mentions.size
        cdef Text text
        cdef const char* nul
        cdef bint weighted = self.values.size > 0
        for i in range(count):
            if mentions[i].number == SPELLED:
                text = Text(self.spelled.data + start, mentions[i].end - start)
                if self.cut_at_nul:
                    nul = <const char*>memchr(text.data, 0, text.size)
                    text.size = nul - text.data if nul else text.size
                mentions[i].key = make_key(text)
                prefetch(first_slot(table, mentions[i].key))
            start = mentions[i].end
            weighted |= mentions[i].value != 1
        for i in range(count):
            if mentions[i].number == SPELLED:
                mentions[i].number = id_of_key(table, mentions[i].key, self.grow)
        self.keep_known(weighted)
        self.spelled.size = self.mentions.size = self.token_ends.size = 0
        return 0

    cdef int keep_known(self, bint weighted) except -1 nogil:
        cdef const Mention* mentions = <Mention*>self.mentions.data
        cdef Py_ssize_t t, i = 0, n = self.ids.size, most = n + self.mentions.size
        cdef int32_t* ids = self.ids.reserve(most)
        cdef double* values = self.values.reserve(most) if weighted else NULL
        for t in range(n if weighted and not self.values.size else 0):
            values[t] = 1
        for t in range(self.token_ends.size):
            while i < self.token_ends.data[t]:
                ids[n] = mentions[i].number
                if weighted:
                    values[n] = mentions[i].value
                n += mentions[i].number != UNKNOWN
                i += 1
            self.ends.append(n)
        self.ids.size, self.values.size = n, n if weighted else 0
        return 0

    cdef str prefix_text(self):
        return PyUnicode_DecodeUTF8(self.prefix.data, self.prefix.size, "surrogatepass")

    cdef str feature(self, key):
        name = f"{self.prefix_text()}{key}"
        return f"{self.where()}: the feature {name!r:.100}"

    cdef int refuse_name(self, name) except -1:
        hint = "; give numbers in a dict or a numpy array" if isinstance(name, Real) else ""
        raise TypeError(f"{self.feature(name)} must be named by a str, not {type(name).__name__}{hint}")

    cdef int refuse_value(self, key, double value) except -1:
        raise ValueError(f"{self.feature(key)} is {value}; it must be a number within ±{MAX_MAGNITUDE:g}")
