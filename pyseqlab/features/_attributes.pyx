"""The value of each attribute of a word: a form of its spelling, its class in a lexicon, or a code.

One attribute is worked out for many words at a time, so that the CPU predicts the branches on its form.
"""

from libc.math cimport isnan
from libc.string cimport memcpy

from pyseqlab._core._simd cimport prefetch
from pyseqlab.features._knowledge cimport parse_number
from pyseqlab.text._spelling cimport prefix, suffix
from pyseqlab.text._strings cimport (
    Key,
    Strings,
    filter_byte,
    find,
    first_slot,
    id_of,
    id_of_key,
    make_key,
    may_hold,
    text_of,
)

cdef enum:
    LONGEST_ENDING = 4  # A word has at most this many characters more than its stem.
    SHORTEST_STEM = 2
    LONGEST_KNOWN_END = 12  # A root or a head has at most this many characters.
    CACHED_SLOTS = 2048     # A table with no more slots than this stays in cache, and needs no prefetching.

cdef Strings NUMERALS = Strings(map(str, range(LARGEST_NUMERAL + 1)))
cdef Strings KIND_NAMES = Strings(
    ["".join([symbol if kinds >> i & 1 else "_" for i, symbol in enumerate("Xxd.")]) for kinds in range(16)]
)


cdef object own_classes(Form form):
    """Return the names of a form's classes, or None if they come from a lexicon or it has none."""
    if form in (BIAS, LENGTH, N_PIECES, CAPITALS, BEGINS, ENDS, INSIDE):
        return NUMERALS
    return KIND_NAMES if form == KINDS else None


cdef int32_t find_class_value(const Attribute* attribute, int32_t entry, bint grow) except -2 nogil:
    cdef Text name = class_name(attribute, entry)
    return id_of(attribute.values, cut(name, attribute.cut, False) if attribute.cut else name, grow)


cdef int32_t finest_bin(const Attribute* attribute, Text cell) noexcept nogil:
    """Return the finest bin that a cell's number falls in, counted from 0, or -1 if it holds no number."""
    cdef double number = parse_number(cell, attribute.notation)
    cdef Py_ssize_t i, finest = 0
    if isnan(number):
        return -1
    for i in range(attribute.n_edges):
        finest += number > attribute.edges[i]
    return finest


cdef inline int32_t entry_of(const Attribute* attribute, Text word) noexcept nogil:
    cdef Key key = make_key(word)
    cdef int32_t number = find(attribute.words, key) if may_hold(attribute.words, key) else -1
    return attribute.entries[number] if number >= 0 else -1


cdef inline Text class_name(const Attribute* attribute, int32_t entry) noexcept nogil:
    return text_of(attribute.classes, entry) if entry >= 0 else Text("", 0)


cdef inline Text cut(Text text, Py_ssize_t length, bint ascii) noexcept nogil:
    """Return the first `length` characters, or the last if it is negative."""
    if not ascii:
        return prefix(text, length) if length > 0 else suffix(text, -length)
    cdef Py_ssize_t size = min(text.size, length if length > 0 else -length)
    return Text(text.data + (0 if length > 0 else text.size - size), size)


cdef inline int32_t look_up(const Attribute* attribute, const Spelling* spelling) noexcept nogil:
    """Return the class of a word, or else of its squeezed form. A cluster is first sought as written."""
    cdef int32_t entry = entry_of(attribute, spelling.word) if attribute.form == CLUSTER else -1
    if entry < 0:
        entry = entry_of(attribute, spelling.lower)
    if entry < 0 and 0 < spelling.squeezed.size != spelling.lower.size:
        entry = entry_of(attribute, spelling.squeezed)
    return entry


cdef inline int32_t code_of(const Attribute* attribute, int32_t piece) noexcept nogil:
    return attribute.entries[piece * attribute.n_codes + attribute.code] if piece >= 0 else -1


cdef int32_t find_known_end(const Attribute* attribute, const Spelling* spelling, Text* end) noexcept nogil:
    """Point `end` at the longest known word that begins a word, or for HEAD ends it, and return its class."""
    cdef Py_ssize_t length, most = spelling.length - 1, least, side = -1 if attribute.form == HEAD else 1
    cdef int32_t entry
    if attribute.form == STEM:
        least = max(spelling.length - LONGEST_ENDING, <Py_ssize_t>SHORTEST_STEM)
    else:   # Scripts with larger characters have shorter words.
        most = min(most, <Py_ssize_t>LONGEST_KNOWN_END)
        least = 4 if spelling.lower.size < 2 * spelling.length else 2
    for length in range(most, least - 1, -1):
        end[0] = cut(spelling.lower, side * length, spelling.ascii)
        entry = entry_of(attribute, end[0])
        if entry >= 0:
            return entry
    return -1


cdef int write_stems(const Attribute* attribute, WordStrip* words, Text* values, Bytes room) except -1 nogil:
    """Write each word's stem value: the class of the longest known word that begins it, then its ending."""
    cdef Text stem, name, lower
    cdef int32_t entry
    cdef Py_ssize_t i, start = 0
    cdef char* out
    room.size = 0
    for i in range(words.count):
        entry = find_known_end(attribute, &words.spellings[i], &stem)
        if entry >= 0:
            name, lower = class_name(attribute, entry), words.spellings[i].lower
            out = room.extend(name.size + 1 + lower.size - stem.size)
            memcpy(out, name.data, name.size)
            out[name.size] = c"+"
            memcpy(out + name.size + 1, lower.data + stem.size, lower.size - stem.size)
        values[i].size = room.size
    for i in range(words.count):    # Only now has `room` stopped moving.
        values[i] = Text(room.data + start, values[i].size - start)
        start += values[i].size
    return 0


cdef inline int32_t class_of(
    const Attribute* attribute, const Spelling* spelling, const Pieces* pieces
) noexcept nogil:
    cdef Text end
    if attribute.form == KINDS:
        return spelling.kinds
    elif attribute.form == LENGTH:
        return numeral(spelling.length)
    elif attribute.form == LOOKUP or attribute.form == CLUSTER:
        return look_up(attribute, spelling)
    elif attribute.form == ROOT or attribute.form == HEAD:
        return find_known_end(attribute, spelling, &end)
    elif attribute.form == FIRST_CODE:
        return code_of(attribute, pieces.first)
    elif attribute.form == LAST_CODE:
        return code_of(attribute, pieces.last)
    elif attribute.form == N_PIECES:
        return numeral(pieces.count)
    return -1


cdef void classify(const Attribute* attribute, WordStrip* words) noexcept nogil:
    """Fill in the words' classes. The prefixes of a cluster all come from one look in the lexicon."""
    cdef Attribute own = attribute[0]   # The compiler knows that no store changes a copy.
    cdef Py_ssize_t i
    if own.form == CLUSTER and words.classified and words.classified.form == CLUSTER:
        return
    words.classified = attribute
    for i in range(words.count):
        words.classes[i] = class_of(&own, &words.spellings[i], &words.pieces[i][<int>own.letter_case])


cdef inline Text cut_value(Form form, Py_ssize_t length, const Spelling* spelling) noexcept nogil:
    """Return a word's value, for an attribute that is cut from its own spelling."""
    cdef Text text = spelling.lower
    if form != LOWER:
        text = spelling.shape if form == SHAPE else spelling.word if form == WORD else spelling.squeezed
    return cut(text, length, spelling.ascii) if length else text


cdef int find_values(
    const Attribute* attribute, WordStrip* words, int32_t* ids, Py_ssize_t row_stride, Bytes room, bint grow
) except -1 nogil:
    """Set `ids[i * row_stride]` to the id of word i's value, or to -1. `room` is scratch."""
    cdef Text values[MOST_WORDS]
    cdef Key keys[MOST_WORDS]
    cdef int32_t wanted[MOST_WORDS]
    cdef Py_ssize_t i, n = 0, count = words.count, length = attribute.cut
    cdef Form form = attribute.form
    cdef StringTable table = attribute.values[0]    # The compiler knows that no store changes a copy.
    if attribute.value_ids:
        classify(attribute, words)
        for i in range(count):
            ids[i * row_stride] = class_value(attribute, words.classes[i], grow)
        return 0
    if form == STEM:
        write_stems(attribute, words, values, room)
    if table.mask < CACHED_SLOTS and form != STEM:
        for i in range(count):
            ids[i * row_stride] = id_of(attribute.values, cut_value(form, length, &words.spellings[i]), grow)
        return 0
    for i in range(count):
        keys[i] = make_key(values[i] if form == STEM else cut_value(form, length, &words.spellings[i]))
        prefetch(filter_byte(&table, keys[i]))
    for i in range(count):  # Most of the long values of new words are new too, and their slots are not read.
        ids[i * row_stride], wanted[n] = -1, i
        n += grow | may_hold(&table, keys[i])
    for i in range(n):
        prefetch(first_slot(&table, keys[wanted[i]]))
    for i in range(n):
        ids[wanted[i] * row_stride] = id_of_key(attribute.values, keys[wanted[i]], grow)
    return 0
