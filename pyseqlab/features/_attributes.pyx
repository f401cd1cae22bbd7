"""The value of each attribute of a word: a form of its spelling, its class in a lexicon, or a code.

One attribute is worked out for many words at a time, so that the CPU predicts the branches on its form.
"""

from libc.math cimport isnan
from libc.string cimport memcpy

from pyseqlab._core._simd cimport prefetch
from pyseqlab.features._numerals cimport parse_number
from pyseqlab.text._spelling cimport prefix, suffix
from pyseqlab.text._strings cimport (
    Key,
    Strings,
    find,
    first_slot,
    id_of,
    id_of_key,
    make_key,
    may_hold,
    text_of,
)

cdef enum:
    LONGEST_ENDING = 4
    SHORTEST_STEM = 2
    LONGEST_PIECE = 12

cdef Strings NUMERALS = Strings(map(str, range(LARGEST_NUMERAL + 1)))
cdef Strings KIND_NAMES = Strings(
    ["".join([sign if kinds >> i & 1 else "_" for i, sign in enumerate("Xxd.")]) for kinds in range(16)]
)


cdef object own_classes(Form form):
    """The names of a form's classes, unless they come from a lexicon or it has none."""
    if form in (BIAS, LENGTH, N_PIECES, CAPITALS, BEGINS, ENDS, INSIDE):
        return NUMERALS
    return KIND_NAMES if form == KINDS else None


cdef int32_t find_class_value(const Attribute* attribute, int32_t entry, bint grow) except -2 nogil:
    cdef Text name = class_name(attribute, entry)
    return id_of(attribute.values, cut(name, attribute.cut, False) if attribute.cut else name, grow)


cdef int32_t bin_of(const Attribute* attribute, Text cell) noexcept nogil:
    """The bin that a cell's number falls in, counted from 0, or -1 if the cell is not a numeral."""
    cdef double number = parse_number(cell)
    cdef Py_ssize_t i, finest = 0
    if isnan(number):
        return -1
    for i in range(attribute.n_edges):
        finest += number > attribute.edges[i]
    return finest * attribute.n_bins // (attribute.n_edges + 1)


cdef inline int32_t entry_of(const Attribute* attribute, Text word) noexcept nogil:
    cdef Key key = make_key(word)
    cdef int32_t number = find(attribute.words, key) if may_hold(attribute.words, key) else -1
    return attribute.entries[number] if number >= 0 else -1


cdef inline Text class_name(const Attribute* attribute, int32_t entry) noexcept nogil:
    return text_of(attribute.classes, entry) if entry >= 0 else Text("", 0)


cdef inline Text cut(Text text, Py_ssize_t length, bint ascii) noexcept nogil:
    """The first `length` characters, or the last if it is negative."""
    if not ascii:
        return prefix(text, length) if length > 0 else suffix(text, -length)
    cdef Py_ssize_t size = min(text.size, length if length > 0 else -length)
    return Text(text.data + (0 if length > 0 else text.size - size), size)


cdef int32_t look_up(const Attribute* attribute, const Spelling* spelling) noexcept nogil:
    """The class of a word, or failing that of its squeezed form. A cluster is first sought as written."""
    cdef int32_t entry = entry_of(attribute, spelling.word) if attribute.form == CLUSTER else -1
    if entry < 0:
        entry = entry_of(attribute, spelling.lower)
    if entry < 0 and 0 < spelling.squeezed.size != spelling.lower.size:
        entry = entry_of(attribute, spelling.squeezed)
    return entry


cdef inline int32_t code_of(const Attribute* attribute, int32_t piece) noexcept nogil:
    return attribute.entries[piece * attribute.n_codes + attribute.code] if piece >= 0 else -1


cdef inline int32_t longest_known(
    const Attribute* attribute, const Spelling* spelling, int side, Py_ssize_t most, Py_ssize_t least,
    Text* piece,
) noexcept nogil:
    """The entry of the longest known word, within these lengths, that begins (side 1) or ends (-1) this."""
    cdef Py_ssize_t length
    cdef int32_t entry
    for length in range(most, least - 1, -1):
        piece[0] = cut(spelling.lower, side * length, spelling.ascii)
        entry = entry_of(attribute, piece[0])
        if entry >= 0:
            return entry
    return -1


cdef int stem_and_ending(const Attribute* attribute, const Spelling* spelling, Bytes room) except -1 nogil:
    """Add to `room` the class of the longest known word that this one extends a little, then what it adds."""
    cdef Text stem
    cdef Py_ssize_t least = max(spelling.length - LONGEST_ENDING, <Py_ssize_t>SHORTEST_STEM)
    cdef int32_t entry = longest_known(attribute, spelling, 1, spelling.length - 1, least, &stem)
    if entry < 0:
        return 0
    cdef Text name = class_name(attribute, entry)
    cdef Py_ssize_t ending = spelling.lower.size - stem.size
    cdef char* out = room.extend(name.size + 1 + ending)
    memcpy(out, name.data, name.size)
    out[name.size] = c"+"
    memcpy(out + name.size + 1, stem.data + stem.size, ending)
    return 0


cdef int32_t known_end(const Attribute* attribute, const Spelling* spelling, int side) noexcept nogil:
    """The class of the longest known word at one end of this one, as in a compound."""
    cdef Text piece
    cdef Py_ssize_t most = min(spelling.length - 1, <Py_ssize_t>LONGEST_PIECE)
    # Scripts with larger characters have shorter words.
    cdef Py_ssize_t least = 4 if spelling.lower.size < 2 * spelling.length else 2
    return longest_known(attribute, spelling, side, most, least, &piece)


cdef inline int32_t class_of(
    const Attribute* attribute, const Spelling* spelling, const Pieces* pieces
) noexcept nogil:
    if attribute.form == KINDS:
        return spelling.kinds
    elif attribute.form == LENGTH:
        return numeral(spelling.length)
    elif attribute.form == LOOKUP or attribute.form == CLUSTER:
        return look_up(attribute, spelling)
    elif attribute.form == ROOT:
        return known_end(attribute, spelling, 1)
    elif attribute.form == HEAD:
        return known_end(attribute, spelling, -1)
    elif attribute.form == FIRST_CODE:
        return code_of(attribute, pieces.first)
    elif attribute.form == LAST_CODE:
        return code_of(attribute, pieces.last)
    elif attribute.form == N_PIECES:
        return numeral(pieces.count)
    return -1


cdef void classify(const Attribute* attribute, Words* words) noexcept nogil:
    """Fill in the words' classes. The prefixes of a cluster all come from one look in the lexicon."""
    cdef Attribute own = attribute[0]   # A copy, which the compiler knows that no store changes.
    cdef Py_ssize_t i
    if own.form == CLUSTER and words.classified and words.classified.form == CLUSTER:
        return
    if own.form == CLUSTER or own.form == LOOKUP:
        for i in range(words.count):
            prefetch(first_slot(own.words, make_key(words.spellings[i].lower)))
    for i in range(words.count):
        words.classes[i] = class_of(&own, &words.spellings[i], &words.pieces[i][<int>own.letter_case])
    words.classified = attribute


cdef inline int spell_values(
    const Attribute* attribute, const Words* words, Text* values, Bytes room
) except -1 nogil:
    """Each word's value, for an attribute that is cut from the word's own spelling."""
    cdef Form form = attribute.form
    cdef const Spelling* spelling
    cdef Py_ssize_t i, start = 0, length = attribute.cut
    if form == STEM:
        room.size = 0
        for i in range(words.count):
            stem_and_ending(attribute, &words.spellings[i], room)
            values[i].size = room.size
        for i in range(words.count):    # Only now has `room` stopped moving.
            values[i] = Text(room.data + start, values[i].size - start)
            start += values[i].size
        return 0
    for i in range(words.count):
        spelling = &words.spellings[i]
        if form == LOWER:
            values[i] = spelling.lower
        elif form == SHAPE:
            values[i] = spelling.shape
        else:
            values[i] = spelling.word if form == WORD else spelling.squeezed
        if length:
            values[i] = cut(values[i], length, spelling.ascii)
    return 0


cdef int find_values(
    const Attribute* attribute, Words* words, int32_t* ids, Py_ssize_t row_stride, Bytes room, bint grow
) except -1 nogil:
    """Set `ids[i * row_stride]` to the id of word i's value, or to -1. `room` is scratch."""
    cdef Text values[MOST_WORDS]
    cdef Key keys[MOST_WORDS]
    cdef Py_ssize_t i, count = words.count
    if attribute.value_ids:
        classify(attribute, words)
        for i in range(count):
            ids[i * row_stride] = class_value(attribute, words.classes[i], grow)
        return 0
    spell_values(attribute, words, values, room)
    for i in range(count):
        keys[i] = make_key(values[i])
        prefetch(first_slot(attribute.values, keys[i]))
    for i in range(count):
        ids[i * row_stride] = id_of_key(attribute.values, keys[i], grow)
    return 0
