"""Tokens that are lists or dicts of features, read by python-crfsuite's conventions.

Names are spelled into one buffer and looked up a sentence at a time, so that their cache misses overlap.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.unicode cimport PyUnicode_Check, PyUnicode_DecodeUTF8
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memchr, memcpy

from pyseqlab._core._memory cimport Bytes, Int64s, Structs
from pyseqlab._core._simd cimport prefetch
from pyseqlab.features._batch cimport Batch, FeatureBatch
from pyseqlab.text._strings cimport Key, Strings, StringTable, first_slot, id_of_key, make_key
from pyseqlab.text._utf8 cimport Text, encode

from collections.abc import Mapping, Set
from numbers import Number, Real

import numpy as np

from pyseqlab import limits

cdef double MAX_MAGNITUDE = limits.MAX_MAGNITUDE
cdef int MAX_DEPTH = limits.MAX_FEATURE_DEPTH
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
