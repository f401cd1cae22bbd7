"""String interning: each distinct string gets the next integer id."""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport INT32_MAX

import numpy as np

from pyseqlab._core.aligned import lookup_table

# Every table starts with these, which stay empty: its first string makes it take memory of its own.
cdef Slot NO_SLOT = Slot(0, 0, 0)
cdef uint8_t NO_FILTER = 0


cdef inline bint place(StringTable* table, Key key, int32_t number) noexcept nogil:
    """Give a slot to a stored string. The result is false if it has one already."""
    cdef uint64_t i = first_slot(table, key) - table.slots
    table.filter[i] |= filter_bit(key)
    while table.slots[i].number:
        if table.slots[i].check == <uint32_t>key.hash and find(table, key) >= 0:
            return False
        i = i + 1 & table.mask
    if key.text.size > 8:
        key.head = text_of(table, number).data - table.texts
    table.slots[i] = Slot(key.head, <uint32_t>key.hash, number + 1)
    return True


cdef int make_room(StringTable* table, int64_t count) except -1 with gil:
    """Rebuild the slots so that `count` strings fill at most five eighths."""
    cdef int64_t size = 8
    cdef Py_ssize_t i
    if count >= INT32_MAX:
        raise ValueError("there are over two billion distinct strings")
    while 5 * size < 8 * count:
        size *= 2
    cdef uint8_t[::1] slots = lookup_table(np.uint8, size * sizeof(Slot))
    cdef uint8_t[::1] filter = lookup_table(np.uint8, size)
    (<Strings>table.owner).slots, (<Strings>table.owner).filter = slots, filter
    table.slots, table.filter, table.mask = <Slot*>&slots[0], &filter[0], size - 1
    for i in range(table.count):
        if not place(table, make_key(text_of(table, i)), i):
            raise ValueError("a string stands twice in its table")
    return 0


cdef inline int store(Strings strings, Text text) except -1 nogil:
    strings.table.starts = strings.starts.reserve(strings.starts.size + 1)
    memcpy(strings.texts.extend(text.size), text.data, text.size)
    strings.table.texts = strings.texts.data
    return strings.starts.append(strings.texts.size)


cdef int32_t insert(StringTable* table, Key key) except -1 nogil:
    """Add a key that is not in the table, and return its id."""
    if 8 * <uint64_t>table.count >= 5 * table.mask:
        make_room(table, table.count + 1)
    store(<Strings>table.owner, key.text)
    place(table, key, table.count)
    table.count += 1
    return table.count - 1


@cython.final
cdef class Strings:
    """A sequence of distinct strings, held as UTF-8, with a hash index. Bytes are taken as they are."""

    def __cinit__(self):
        self.table.owner = <void*>self
        self.table.slots, self.table.filter = &NO_SLOT, &NO_FILTER
        self.texts, self.starts = Bytes(), Int64s()
        self.starts.append(0)
        self.table.texts, self.table.starts = self.texts.data, self.starts.data

    def __init__(self, strings=()):
        for string in strings:
            self.find(string, grow=True)

    def __len__(self):
        return self.table.count

    def __getitem__(self, Py_ssize_t number):
        raw = self.raw(number)
        return PyUnicode_DecodeUTF8(raw, len(raw), "surrogatepass")

    def __iter__(self):
        return map(self.__getitem__, range(self.table.count))

    def __reduce__(self):
        return strings_from_arrays, self.to_arrays()

    def raw(self, Py_ssize_t number):
        """Return the bytes of the string with this id."""
        if not 0 <= number < self.table.count:
            raise IndexError(number)
        cdef Text text = text_of(&self.table, number)
        return text.data[:text.size]

    def find(self, string, *, bint grow=False):
        """Return the id of a str or bytes. A new one is added if `grow`, and otherwise gives -1."""
        if isinstance(string, str):
            string = str.encode(string, "utf-8", "surrogatepass")
        return id_of(&self.table, Text(<bytes?>string, len(string)), grow)

    def take(self, const int64_t[::1] numbers not None):
        """Make a new table of the strings with these distinct ids."""
        cdef Strings taken = Strings()
        cdef Py_ssize_t i
        for i in range(numbers.shape[0]):
            if not 0 <= numbers[i] < self.table.count:
                raise IndexError(numbers[i])
            store(taken, text_of(&self.table, numbers[i]))
        taken.table.count = numbers.shape[0]
        make_room(&taken.table, numbers.shape[0])
        return taken

    def to_arrays(self):
        """Return all the bytes end to end, and the size of each string."""
        texts = np.frombuffer(self.texts.data[:self.texts.size], np.uint8)
        return texts, np.diff(<int64_t[:self.starts.size]>self.starts.data)


def strings_from_arrays(const uint8_t[::1] texts not None, const int64_t[::1] sizes not None):
    """Make a table from the arrays that `Strings.to_arrays` gave, and check them."""
    cdef Strings strings = Strings()
    cdef Py_ssize_t i, end = 0
    cdef int64_t* ends = strings.starts.extend(sizes.shape[0])
    for i in range(sizes.shape[0]):
        if not 0 <= sizes[i] <= texts.shape[0] - end:
            raise ValueError("a string runs past the end of its table")
        end += sizes[i]
        ends[i] = end
    if end:
        memcpy(strings.texts.extend(end), &texts[0], end)
    strings.table.texts, strings.table.starts = strings.texts.data, strings.starts.data
    strings.table.count = sizes.shape[0]
    make_room(&strings.table, sizes.shape[0])
    return strings
