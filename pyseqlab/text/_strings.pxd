# The hash table behind `Strings`. Looking a string up is inline, so that callers can prefetch between stages.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from pyseqlab._core._memory cimport Bytes, Int64s
from pyseqlab.text._utf8 cimport Text


cdef struct Key:
    Text text
    uint64_t head       # Together with the size, these bytes determine a text of up to 8 bytes.
    uint64_t hash       # The low byte of the hash is the size, capped at 255.


cdef struct Slot:
    uint64_t head       # This is the key's head, or for a text of over 8 bytes, its offset in `texts`.
    uint32_t check      # This is the low half of the hash.
    int32_t number      # This is the id plus 1, so that a zeroed slot is empty.


cdef struct StringTable:
    Slot* slots         # The slots use open addressing, and at most five eighths are full.
    uint8_t* filter     # This Bloom filter has a byte per slot. Each key sets a bit at its first slot.
    uint64_t mask
    int32_t count
    const char* texts   # All the strings lie here, end to end.
    const int64_t* starts   # These are count + 1 offsets into the texts.
    void* owner         # This is the Strings that holds the memory.


cdef class Strings:
    cdef StringTable table
    cdef uint8_t[::1] slots, filter
    cdef Bytes texts
    cdef Int64s starts


cdef int32_t insert(StringTable* table, Key key) except -1 nogil


cdef inline uint64_t load(const char* data, size_t size) noexcept nogil:
    cdef uint64_t wide
    cdef uint32_t narrow
    if size == 8:
        memcpy(&wide, data, 8)
        return wide
    memcpy(&narrow, data, 4)
    return narrow


cdef inline uint64_t mix(uint64_t bits) noexcept nogil:
    bits *= 0x9E3779B97F4A7C15ULL
    return bits ^ bits >> 32


cdef inline Key short_key(Text text, uint64_t head) noexcept nogil:
    return Key(text, head, mix(mix(head) + text.size) & ~0xFFULL | text.size)


cdef inline Key make_key(Text text) noexcept nogil:
    """Hash a text. Overlapping loads cover every size without reading past the end."""
    cdef const unsigned char* data = <const unsigned char*>text.data
    cdef Py_ssize_t i = 8, size = text.size
    cdef uint64_t head, rest = size
    if size < 4:
        return short_key(text, data[0] | data[size >> 1] << 8 | data[size - 1] << 16 if size else 0)
    if size <= 8:
        return short_key(text, load(text.data, 4) | load(text.data + size - 4, 4) << 32)
    head = load(text.data, 8)
    while i + 8 < size:
        rest = mix(rest ^ load(text.data + i, 8))
        i += 8
    rest = mix(rest ^ load(text.data + size - 8, 8))
    return Key(text, head, mix(mix(head) + rest) & ~0xFFULL | <uint64_t>min(size, 255))


cdef inline Text text_of(const StringTable* table, int32_t number) noexcept nogil:
    cdef const int64_t* starts = table.starts + number
    return Text(table.texts + starts[0], starts[1] - starts[0])


cdef inline Slot* first_slot(const StringTable* table, Key key) noexcept nogil:
    """Return the slot where the search for a key begins, which is the address to prefetch."""
    return table.slots + (key.hash >> 32 & table.mask)


cdef inline uint8_t* filter_byte(const StringTable* table, Key key) noexcept nogil:
    """Return the byte that `may_hold` reads, which is the address to prefetch."""
    return table.filter + (key.hash >> 32 & table.mask)


cdef inline uint8_t filter_bit(Key key) noexcept nogil:
    return 1 << (key.hash >> 29 & 7)


cdef inline bint may_hold(const StringTable* table, Key key) noexcept nogil:
    """Rule out most absent keys by the filter, which is a sixteenth the size of the slots."""
    return filter_byte(table, key)[0] & filter_bit(key) != 0


cdef inline bint holds_long(const StringTable* table, const Slot* slot, Text text) noexcept nogil:
    """Tell whether a slot has this text of over 8 bytes, given that their checks agree."""
    cdef const char* stored = table.texts + slot.head
    cdef Py_ssize_t last = text.size - 8
    if text.size <= 16:
        return load(stored, 8) == load(text.data, 8) and load(stored + last, 8) == load(text.data + last, 8)
    if text.size >= 255 and text_of(table, slot.number - 1).size != text.size:
        return False
    return memcmp(stored, text.data, text.size) == 0


cdef inline int32_t find(const StringTable* table, Key key) noexcept nogil:
    """Return the id of a key, or -1. A text of up to 8 bytes is settled by its slot alone."""
    cdef const Slot* slot = first_slot(table, key)
    while slot.number:
        if slot.check == <uint32_t>key.hash:
            if slot.head == key.head if key.text.size <= 8 else holds_long(table, slot, key.text):
                return slot.number - 1
        slot = table.slots + (slot - table.slots + 1 & table.mask)
    return -1


cdef inline int32_t id_of_key(StringTable* table, Key key, bint grow) except -2 nogil:
    """Return the id of a key. A new one is added if `grow`, and otherwise gives -1."""
    cdef int32_t number = find(table, key)
    return insert(table, key) if number < 0 and grow else number


cdef inline int32_t id_of(StringTable* table, Text text, bint grow) except -2 nogil:
    return id_of_key(table, make_key(text), grow)
