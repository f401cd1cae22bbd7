"""A learned splitter of text into words and sentences: a tagger, whose tokens are the scanner's runs."""

import re
import warnings
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from unicodedata import category, normalize

from pyseqlab.models.fitted import AnyModel, FittedModel
from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.text._columns import tokens_of
from pyseqlab.models.text._runs import Runs
from pyseqlab.models.text._words import Ending, Words
from pyseqlab.models.text.alignment import Token, align
from pyseqlab.models.text.emissions import RunEmissions, reading_pieces
from pyseqlab.storage.model_file import Archive

TEMPLATES = [
    *("bias", "word", "lower", "shape", "length", "prefix2", "suffix1", "suffix2", "suffix3"),
    *("word[1]", "lower[-2]", "lower[-1]", "lower[1]", "lower[2]", "suffix2[1]", "suffix2[-1]"),
    *("shape[-1]", "shape[1]", "shape[2]", "length[-1]"),
    *("lower[-1]+lower", "lower+lower[1]", "lower[1]+lower[2]", "lower[-1]+lower[1]"),
    *("column2[-1]", "column2", "column2[1]", "column4", "column3+lower", "column2+lower"),
    *("shape+column2+shape[1]", "shape[-1]+shape+column2+shape[1]", "shape+column4+shape[1]"),
    *("shape+column2+shape[1]+shape[2]",),
]
"""Column 2 is the gaps around a run, column 3 its chunk, and column 4 its place in the chunk."""
SETTINGS: dict[str, Any] = {}

SENTENCES_IN_PARAGRAPH = 8
MOST_ACTIONS = 40
"""Cuts inside runs that are rarer than this many others are not learned."""

_LABEL = re.compile(r"(nothing|word|sentence)((?: -?[0-9]{1,4})*)( expand)?( begun)?")


class Action(NamedTuple):
    """What a label says of its run."""

    ending: int
    cuts: tuple[int, ...] = ()
    """Where words end inside it, in letters from its start, or if negative, from its end."""
    expands: bool = False
    """Whether the token that ends here stands for other words."""
    begun: bool = False
    """Whether its word began before it. The label before says so too, but features learn better from both."""

    @property
    def label(self) -> str:
        parts = [Ending(self.ending).name.lower(), *map(str, self.cuts)]
        return " ".join(parts + ["expand"] * self.expands + ["begun"] * self.begun)

    @classmethod
    def of(cls, label: str) -> "Action":
        match = _LABEL.fullmatch(label)
        if not match:
            raise ValueError(f"{label!r} is not a label of a segmenter")
        cuts = tuple(map(int, match[2].split()))
        return cls(int(Ending[match[1].upper()]), cuts, bool(match[3]), bool(match[4]))


class Segmenter:
    """A model of the runs, and `expansions`: the words that each token such as `zum` stands for."""

    def __init__(self, model: AnyModel, expansions: dict[str, list[str]]) -> None:
        self.model, self.expansions = model, expansions
        self._actions = {label: Action.of(label) for label in model.labels}

    def split(self, text: str, least: int) -> Words:
        """The words of a text. A break of `least` or more ends a sentence."""
        words = Words(Runs(text))
        words.add_by_labels(least, self.model.labeller.tag, self._actions, self.expansions)
        return words

    @classmethod
    def learn(cls, sentences: Sequence[Sequence[str]], texts: Sequence[str]) -> "Segmenter":
        aligned = _aligned(sentences, texts)
        counts: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
        for text, tokens in aligned:
            for start, end, words in tokens:
                if len(words) > 1:
                    counts[text[start:end]][tuple(words)] += 1
        rows, actions = zip(*(_labelled(*paragraph) for paragraph in _paragraphs(aligned)), strict=True)
        common = Counter(action for row in actions for action in row).most_common()
        labels = {
            action: (action if rank < MOST_ACTIONS and count > 1 else action._replace(cuts=())).label
            for rank, (action, count) in enumerate(common)
        }
        tagger = PerceptronTagger(features=TEMPLATES, scheme=None, **SETTINGS)
        tagger.fit(rows, [[labels[action] for action in row] for row in actions])
        return cls(
            reading_pieces(tagger._model),
            {token: list(seen.most_common(1)[0][0]) for token, seen in counts.items()},
        )

    def store(self, archive: Archive) -> None:
        own = Archive({"expansions": self.expansions})
        self.model.store(own)
        archive.header["segmenter"] = own.header
        archive.arrays |= {f"segmenter/{name}": array for name, array in own.arrays.items()}

    @classmethod
    def restore(cls, archive: Archive) -> "Segmenter":
        arrays = {
            name.removeprefix("segmenter/"): array
            for name, array in archive.arrays.items()
            if name.startswith("segmenter/")
        }
        own = Archive(archive.header["segmenter"], arrays)
        expansions = own.header["expansions"]
        for words in expansions.values():
            if not isinstance(words, list) or len(words) < 2 or not all(isinstance(w, str) for w in words):
                raise ValueError("a token does not stand for a list of words")
        segmenter = cls(FittedModel.restore(own, [RunEmissions]), expansions)
        segmenter.split("a", 0)  # It raises unless the model reads runs.
        return segmenter


Aligned = tuple[str, list[Token]]


def _aligned(sentences: Sequence[Sequence[str]], texts: Sequence[str]) -> list[Aligned]:
    """Each text in NFC and on one line, with its tokens."""
    if len(texts) != len(sentences):
        raise ValueError(f"there are {len(sentences):,} sentences but {len(texts):,} texts")
    aligned, lost = [], []
    for index, (words, text) in enumerate(zip(sentences, texts, strict=True)):
        if not isinstance(text, str):
            raise TypeError(f"text {index} must be str, not {type(text).__name__}")
        if not all(isinstance(word, str) for word in words):
            raise TypeError(f"sentence {index}: texts are for taggers of words (str) only")
        text = _tidy(text)
        tokens = align(list(map(_tidy, words)), text)
        if tokens is None:
            lost.append(index)
        elif tokens:
            aligned.append((text, tokens))
    if lost:
        message = (
            f"the words of {len(lost):,} of the {len(texts):,} sentences were not found in their texts, "
            f"first in sentence {lost[0]} ({texts[lost[0]]!r:.60})"
        )
        if len(lost) >= len(aligned):
            raise ValueError(f"{message}; give each sentence's own raw text, in the same order")
        warnings.warn(f"{message}; splitting is learned from the others", stacklevel=4)
    if not aligned:
        raise ValueError("there is nothing to train on: no sentence has a token")
    return aligned


def _tidy(string: str) -> str:
    return " ".join(normalize("NFC", string).removeprefix("\ufeff").split())


def _paragraphs(aligned: list[Aligned]) -> Iterator[tuple[str, list[tuple[Token, Ending]]]]:
    """Running text made of the sentences, with its tokens and what ends with each.

    Where most words have no space between them, most sentences get none either.
    """
    unspaced = 2 * sum(text.count(" ") + 1 for text, _ in aligned) < sum(len(tokens) for _, tokens in aligned)
    for first in range(0, len(aligned), SENTENCES_IN_PARAGRAPH):
        paragraph, endings = "", []
        for index, (text, tokens) in enumerate(aligned[first : first + SENTENCES_IN_PARAGRAPH]):
            if index and (not unspaced or index % 3 == 0 or paragraph[-1].isalnum()):
                paragraph += " "
            shift = len(paragraph)
            endings += [
                (Token(start + shift, end + shift, words), Ending.WORD) for start, end, words in tokens
            ]
            endings[-1] = endings[-1][0], Ending.SENTENCE
            paragraph += text
        yield paragraph, endings


def _labelled(text: str, endings: list[tuple[Token, Ending]]) -> tuple[list[Any], list[Action]]:
    """A paragraph's runs as a tagger's tokens, and the action for each."""
    runs = Runs(text)
    starts, ends, _ = (array.tolist() for array in runs.to_arrays())
    at = {token.end: (ending, len(token.words) > 1) for token, ending in endings}
    cuts: dict[int, tuple[int, ...]] = defaultdict(tuple)
    for end in sorted(at.keys() - ends):
        i = bisect_left(ends, end)
        before, after = _letters(text[starts[i] : end]), _letters(text[end : ends[i]])
        cuts[i] += (before if before < after else -after,)
    actions, begun = [], False
    for i, end in enumerate(ends):
        ending, expands = at.get(end, (Ending.NOTHING, False))
        actions.append(Action(ending, cuts.get(i, ()), expands, begun))
        begun = ending == Ending.NOTHING
    return tokens_of((runs, 0, len(runs))), actions


def _letters(text: str) -> int:
    return sum(category(character)[0] != "M" for character in text)
