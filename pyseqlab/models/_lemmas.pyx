"""Choose the lemma of a word by the votes of its endings. `lemmas.py` explains the method."""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t

from pyseqlab.text._strings cimport Strings, id_of
from pyseqlab.text._utf8 cimport Text

from unicodedata import normalize

import numpy as np

cdef enum:
    LONGEST_ENDING = 9      # The start of the word counts as a character, so a short word is an ending too.
    N_GROUPS = 3            # Words vote among those of the same tag, of the same coarse tag, and among all.
    MOST_EDITS = 6          # An ending votes for this many edits at most.
    MOST_CANDIDATES = 180   # Each ending, and the empty one, may vote for other edits in each group.

# These were fitted together on the dev splits of English, Lithuanian and Korean.
cdef double VOTES = 0.28, KNOWN_LEMMA = 2.6, KNOWN_STEM = 0.6, LEAST_SHARE = 0.01, NEW_EDIT = 2


@cython.final
cdef class Votes:
    """The edits of some words, counted by ending and by group.

    Word i has the edit `edits[chosen[i]]`, which is (old start, new start, old end, new end), and the
    `groups[i]`. `lemmas` and `stems` are those that training saw.
    """

    cdef Strings endings    # This trie leads from (ending, the character before it) to the longer ending.
    cdef list edits
    cdef set lemmas, stems
    # Ending e has the ballots from `ballots[e]` to `ballots[e + 1]`, one for each group that has it. Ballot
    # b gives its `shares` to the `choices` from `starts[b]` on, and leaves the `rest` to shorter endings.
    cdef const int64_t[::1] ballots, groups, starts, choices
    cdef const double[::1] shares, rest

    @cython.boundscheck(True)
    def __cinit__(self, list words, list edits, chosen, groups, set lemmas, set stems):
        self.endings, self.edits, self.lemmas, self.stems = Strings(), edits, lemmas, stems
        paths = np.full((len(words), LONGEST_ENDING + 1), -1, np.int32)
        cdef int32_t[:, ::1] view = paths
        for i, word in enumerate(words):
            self.walk(word, &view[i, 0], True)
        n_groups, rows = np.max(groups, initial=0) + 1, np.nonzero(paths >= 0)[0]
        ballots = paths[paths >= 0].astype(np.int64)[:, None] * n_groups + groups[rows]
        order = np.lexsort((chosen[rows].repeat(N_GROUPS), ballots.ravel()))
        ballots, choices = ballots.ravel()[order], chosen[rows].repeat(N_GROUPS)[order]
        firsts = np.flatnonzero(np.diff(ballots, prepend=-1) | np.diff(choices, prepend=-1))
        counts, ballots, choices = np.diff(firsts, append=len(order)), ballots[firsts], choices[firsts]
        keys, starts, sizes = np.unique(ballots, return_index=True, return_counts=True)
        totals = np.add.reduceat(counts, starts) + NEW_EDIT * sizes
        order = np.lexsort((-counts, ballots))
        self.shares, self.choices = counts[order] / totals.repeat(sizes), choices[order]
        self.rest = NEW_EDIT * sizes / totals
        self.starts, self.groups = np.append(starts, len(order)).astype(np.int64), keys % n_groups
        self.ballots = (keys // n_groups).searchsorted(np.arange(len(self.endings) + 2)).astype(np.int64)

    cdef int walk(self, str word, int32_t* path, bint grow) except -1:
        """Write the numbers of a word's known endings, from the empty one, and count them."""
        cdef int32_t edge[2]
        cdef int32_t found
        cdef Py_ssize_t k, n = len(word)
        path[0] = 0
        for k in range(1, min(n + 1, <Py_ssize_t>LONGEST_ENDING) + 1):
            edge[0], edge[1] = path[k - 1], <int32_t><Py_UCS4>word[n - k] if k <= n else -1
            found = id_of(&self.endings.table, Text(<char*>edge, 8), grow)
            if found < 0:
                return k
            path[k] = found + 1
        return min(n + 1, <Py_ssize_t>LONGEST_ENDING) + 1

    cdef Py_ssize_t ballot_of(self, int32_t ending, int64_t group) noexcept:
        cdef Py_ssize_t low = self.ballots[ending], high = self.ballots[ending + 1], middle
        while low < high:
            middle = (low + high) // 2
            if self.groups[middle] == group:
                return middle
            low, high = (middle + 1, high) if self.groups[middle] < group else (low, middle)
        return -1

    @cython.boundscheck(True)
    cdef str choose(self, str word, int64_t tag, int64_t coarse_tag):
        """Give the best edit of a word, given the numbers of its groups. That of all words is 0."""
        cdef int32_t path[LONGEST_ENDING + 1]
        cdef int64_t candidates[MOST_CANDIDATES]
        cdef double votes[MOST_CANDIDATES][N_GROUPS]
        cdef int64_t[N_GROUPS] groups = [tag, coarse_tag, 0]
        cdef Py_ssize_t depth = self.walk(word, path, False), n = 0, g, k, ballot, first, i, c
        cdef double rest, score, best = -1e300
        for g in range(N_GROUPS):
            rest = 1
            for k in range(depth - 1, -1, -1):
                ballot = self.ballot_of(path[k], groups[g])
                if ballot < 0:
                    continue
                first = self.starts[ballot]
                for i in range(first, min(self.starts[ballot + 1], first + MOST_EDITS)):
                    c = 0
                    while c < n and candidates[c] != self.choices[i]:
                        c += 1
                    if c == n:
                        candidates[n], votes[n][0], votes[n][1], votes[n][2] = self.choices[i], 0, 0, 0
                        n += 1
                    votes[c][g] += rest * self.shares[i]
                rest *= self.rest[ballot]
                if rest < LEAST_SHARE:
                    break
        chosen = word
        for c in range(n):
            if max(votes[c][0], votes[c][1], votes[c][2]) < LEAST_SHARE:
                continue
            score = (votes[c][0] + LEAST_SHARE) * (votes[c][1] + LEAST_SHARE)
            score = VOTES * log(score * (votes[c][2] + LEAST_SHARE) * (votes[c][2] + LEAST_SHARE))
            if score + KNOWN_LEMMA + KNOWN_STEM <= best:
                continue
            old_start, new_start, old_end, new_end = <tuple?>self.edits[candidates[c]]
            k = len(word) - len(<str?>old_end)
            if k >= len(<str?>old_start) and word.endswith(old_end) and word.startswith(old_start):
                stem = word[len(<str>old_start):k]
                lemma = <str?>new_start + stem + <str?>new_end
                score += KNOWN_LEMMA * (lemma in self.lemmas) + KNOWN_STEM * (stem in self.stems)
                if score > best and (stem or not old_start and lemma in self.lemmas):
                    best, chosen = score, lemma
        return chosen


cpdef str lower_case(str word):
    """Lower the case, and keep the length."""
    lower = word.lower()
    return lower if len(lower) == len(word) else word.replace("İ", "i").lower()


cpdef int case_of(str word) except -1:
    """Give 0 for lower case, 2 for capitals, and 1 for a mixture."""
    return 0 if word == word.lower() else 2 if len(word) > 1 and word.isupper() else 1


cpdef str in_case(int case, str word, str lemma):
    """Spell a lemma in lower case (0), with a capital (1), in capitals (2), or as its word is spelled (3)."""
    if case < 3:
        return lemma.upper() if case == 2 else lemma[:case].upper() + lemma[case:]
    cdef str lower = lower_case(word)
    cdef Py_ssize_t shared = 0
    while shared < min(len(lower), len(lemma)) and lower[shared] == lemma[shared]:
        shared += 1
    return word[:shared] + lemma[shared:]


@cython.final
cdef class Guesser:
    """This finds the lemmas of new words. It works in lower case, and `backwards` if words change in front.

    Each tag has in `groups` the numbers of its group and its coarse group, the case that is usual for each
    case of a word, and the ways in which training spelled each lower-case lemma with that coarse tag.
    """

    cdef Votes votes
    cdef dict groups
    cdef bint backwards

    def __cinit__(self, Votes votes not None, dict groups not None, bint backwards):
        self.votes, self.groups, self.backwards = votes, groups, backwards

    @cython.boundscheck(True)
    def __call__(self, str word not None, tag):
        fine, coarse, cases, spellings = <tuple?>(self.groups.get(tag) or (-1, -1, (3, 3, 3), {}))
        cdef str lower = lower_case(word), lemma
        if self.backwards:
            lemma = self.votes.choose(lower[::-1], fine, coarse)[::-1]
        else:
            lemma = self.votes.choose(lower, fine, coarse)
        cdef int case = cases[0 if lower == word else case_of(word)]
        cased, seen = in_case(case, word, lemma) if case else lemma, (<dict?>spellings).get(lemma)
        return seen[0] if seen and cased not in seen else cased


def look_up(list sentences not None, list tags not None, dict known not None, guess):
    """Give each word the lemma `known[tag][word]`, or else `guess(word, tag)`."""
    cdef list rows = [], row
    cdef dict nothing = {}
    for words, labels in zip(sentences, tags):
        row = []
        for word, tag in zip(words, labels):
            word = word[0] if type(word) is not str and isinstance(word, tuple) else word
            lemma = (<dict?>known.get(tag, nothing)).get(word)
            if lemma is None:
                word = normalize("NFC", word)
                lemma = (<dict>known.get(tag, nothing)).get(word) or guess(word, tag)
            row.append(lemma)
        rows.append(row)
    return rows
