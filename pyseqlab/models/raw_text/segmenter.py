"""A learned splitter of text into words and sentences: a tagger of runs that corrects the rules."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple
from unicodedata import category, normalize

from pyseqlab.errors import warn
from pyseqlab.features._batch import WordBatch
from pyseqlab.models.checks import check_text
from pyseqlab.models.fitted import AnyModel, FittedModel
from pyseqlab.models.labels import Labels
from pyseqlab.models.linear.emissions import LinearEmissions
from pyseqlab.models.linear.perceptron_trainer import train_perceptron
from pyseqlab.models.linear.problem import Problem, Recipe
from pyseqlab.models.raw_text._columns import tokens_of
from pyseqlab.models.raw_text._runs import Break, Ending, Runs, Segment, Words
from pyseqlab.models.raw_text.alignment import SurfaceToken, align
from pyseqlab.models.raw_text.emissions import RunEmissions
from pyseqlab.models.raw_text.splitting import learn_rules, rules_for
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._strings import Strings
from pyseqlab.text.characters import blank_marks, single_spaced
from pyseqlab.text.punctuation import Punctuation

FOLLOW_RULES = "rules"
"""The label of a run that the rules split rightly. With little data, it wins wherever there is doubt."""

RULINGS = [end + cut for end in ("nothing", "word", "sentence") for cut in ("", " cut")]
"""A run's note says what the rules end with it, and whether they also end a word inside it."""

BLOCK_LENGTH = 2**15
"""Threads share a text, and streams read it, in blocks of about this many characters."""

_LABEL = re.compile(r"(nothing|word|sentence)((?: -?[0-9]{1,9})*)( expand)?( begun)?")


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
    def of(cls, label: str) -> "Action | None":
        if label == FOLLOW_RULES:
            return None
        match = _LABEL.fullmatch(label)
        if not match:
            raise ValueError(f"{label!r} is not a label of a segmenter")
        cuts = tuple(map(int, match[2].split()))
        return cls(int(Ending[match[1].upper()]), cuts, bool(match[3]), bool(match[4]))


@dataclass(frozen=True, eq=False)
class Segmenter(RunEmissions):
    """The emissions of a model that splits text."""

    actions: dict[str, Action | None]
    """What each of the model's labels says."""
    expansions: dict[str, list[str]]
    """The words that each token such as `zum` stands for."""
    plain: Strings
    """The words that a segmenter of format 2 never saw cut or joined, and was trained to skip."""

    name: ClassVar[str] = "segmenter"

    @property
    def notes(self) -> Sequence[str]:
        """A segmenter of format 2 does not read the rules."""
        return RULINGS if self.linear.features.n_columns > 4 else ()

    @classmethod
    def of(
        cls, linear: LinearEmissions, labels: Labels, expansions: dict[str, list[str]], plain: Strings
    ) -> "Segmenter":
        return cls(linear, {label: Action.of(label) for label in labels}, expansions, plain)

    def store(self, archive: Archive) -> None:
        self.linear.store(archive)
        archive.header["expansions"] = self.expansions
        put_strings(archive, "plain_words", self.plain)

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "Segmenter":
        expansions = archive.header["expansions"]
        for words in expansions.values():
            if not isinstance(words, list) or len(words) < 2 or not all(isinstance(w, str) for w in words):
                raise ValueError("a token does not stand for a list of words")
        plain = get_strings(archive, "plain_words")
        return cls.of(LinearEmissions.restore(archive, labels), labels, expansions, plain)


def split(model: AnyModel, text: str, least: int) -> Words:
    """The words of a text, as a tagger's model splits it. A break of `least` or more ends a sentence."""
    runs = rules_for(model).read(blank_marks(text), least)
    if not model.segmenter:
        return Words(runs, least)
    segmenter = model.segmenter.emissions
    if len(segmenter.plain):
        runs.settle(segmenter.plain)
    return Words(runs, least, model.segmenter.labeller.tag, segmenter.actions, segmenter.expansions)


def cut_text(text: str, least: int) -> Iterator[slice]:
    """Cut a long text where its segments end anyway, so that splitting each block gives the same words."""
    start, size = 0, BLOCK_LENGTH
    while start + 2 * size < len(text):
        runs = Runs(blank_marks(text[start : start + size]))
        segments = runs.segments(least)
        if len(segments) < 3:  # The window's end may have moved the last cut.
            size *= 2
            continue
        yield slice(start, start := start + int(runs.to_arrays()[0][segments[-2].first]))
        size = BLOCK_LENGTH
    yield slice(start, len(text))


# Learning a segmenter from sentences and their raw texts.

TEMPLATES = [
    *("word[1]", "length", "prefix1", "prefix2", "suffix1", "suffix2", "suffix3"),
    *("suffix1[-1]", "suffix1[1]", "suffix2[1]"),
    *(f"{name}[{offset}]" for name in ("lower", "shape", "tags") for offset in (-1, 0, 1, 2)),
    *("lower[-2]", "lower[-1]+lower", "lower+lower[1]", "tag+tag[1]", "tag[-1]+tag"),
    *("column2", "column4", "column3+lower", "shape+column2+shape[1]", "shape[-1]+shape+column2+shape[1]"),
    *("column5", "column5+column2", "column5+shape", "column5+shape[1]", "column5+lower"),
    *("column5+tag", "column5[-1]+column5", "column5[-1]+column5+column5[1]"),
]
"""Column 2 is the gaps around a run, 3 its spaced word, 4 its place in that, and 5 the rules' decision."""

SENTENCES_IN_PARAGRAPH = 8
"""To learn where sentences end, training joins this many of them, if the corpus ends them at stops."""

MOST_ACTIONS, FEW_ACTIONS = 40, 12
"""Each label slows the segmenter, so only the MOST_ACTIONS commonest actions keep their cuts. An action that
was seen only once must be among the FEW_ACTIONS commonest."""

Aligned = tuple[str, list[SurfaceToken]]


def segmenter_trainer(aligned: list[Aligned], sentences: list[Any]) -> Callable[[], FittedModel[Segmenter]]:
    """Make the function that trains a segmenter of the texts, for a tagger of these sentences.

    What needs the GIL is done here, so that the function can run beside the tagger's training.
    """
    read = WordBatch([vocabulary := Strings()], grow=True).read(sentences)
    punctuation = Punctuation.learn(vocabulary, read.words, read.lengths)
    counts: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for text, tokens in aligned:
        for start, end, words in tokens:
            if len(words) > 1:
                counts[text[start:end]][tuple(words)] += 1
    # New text has unknown words. So the rules know a word here only if it also occurs somewhere else.
    seen = Counter(
        word.lower() for tokens in dict(aligned).values() for token in tokens for word in token.words
    )
    rules = learn_rules([word for word, count in seen.items() if count > 1], punctuation)
    rows, actions = [], []
    for text, endings in _paragraphs(
        aligned, SENTENCES_IN_PARAGRAPH if punctuation.stops_end_sentences else 1
    ):
        runs = rules.read(text, Break.BLANK_LINE)
        rows.append(tokens_of(Segment(runs, 0, len(runs)), RULINGS))
        actions.append(_corrections(text, runs, endings))
    common = Counter(action for row in actions for action in row if action).most_common()
    labels: dict[Action | None, str] = {None: FOLLOW_RULES}
    for rank, (action, count) in enumerate(common):
        is_common = rank < (MOST_ACTIONS if count > 1 else FEW_ACTIONS)
        labels[action] = (action if is_common else action._replace(cuts=())).label
    tags = [[labels[action] for action in row] for row in actions]
    expansions = {token: list(seen.most_common(1)[0][0]) for token, seen in counts.items()}

    def train() -> FittedModel[Segmenter]:
        problem = Problem(Recipe("basic", column_templates=TEMPLATES), rows, tags)
        model = problem.model(train_perceptron(problem))
        emissions = Segmenter.of(model.emissions, model.labels, expansions, Strings())
        return FittedModel(model.labels, emissions, model.transitions)

    return train


def align_texts(sentences: Sequence[Sequence[str]], texts: Sequence[str]) -> list[Aligned]:
    """Each text in NFC and on one line, with its tokens."""
    if len(texts) != len(sentences):
        raise ValueError(f"there are {len(sentences):,} sentences but {len(texts):,} texts")
    aligned, lost = [], []
    for index, (words, text) in enumerate(zip(sentences, texts, strict=True)):
        check_text(text, index)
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
        warn(f"{message}; splitting is learned from the others")
    if not aligned:
        raise ValueError("there is nothing to train on: no sentence has a token")
    return aligned


def _tidy(string: str) -> str:
    return single_spaced(normalize("NFC", string))


def _paragraphs(aligned: list[Aligned], size: int) -> Iterator[tuple[str, list[tuple[SurfaceToken, Ending]]]]:
    """Running text made of `size` sentences at a time, with its tokens and what ends with each.

    Where most words have no space between them, most sentences get none either.
    """
    unspaced = 2 * sum(text.count(" ") + 1 for text, _ in aligned) < sum(len(tokens) for _, tokens in aligned)
    for first in range(0, len(aligned), size):
        paragraph, endings = "", []
        for index, (text, tokens) in enumerate(aligned[first : first + size]):
            if index and (not unspaced or index % 3 == 0 or paragraph[-1].isalnum()):
                paragraph += " "
            shift = len(paragraph)
            endings += [
                (SurfaceToken(start + shift, end + shift, words), Ending.WORD) for start, end, words in tokens
            ]
            endings[-1] = endings[-1][0], Ending.SENTENCE
            paragraph += text
        yield paragraph, endings


def _corrections(text: str, runs: Runs, endings: list[tuple[SurfaceToken, Ending]]) -> list[Action | None]:
    """The action for each run of a paragraph, or None where the rules are right."""
    starts, ends, _ = (array.tolist() for array in runs.to_arrays())
    at = {token.end: (ending, len(token.words) > 1) for token, ending in endings}
    inside: dict[int, list[int]] = defaultdict(list)
    for end in sorted(at.keys() - ends):
        inside[bisect_left(ends, end)].append(end)
    actions: list[Action | None] = []
    begun = False
    for i, (ruled_ending, ruled_cut) in enumerate(runs.by_rules()):
        (ending, expands), offsets = at.get(ends[i], (Ending.NOTHING, False)), inside.get(i, [])
        if ending == ruled_ending and not expands and (offsets or [0]) == [ruled_cut]:
            actions.append(None)
        else:
            sides = [(_letters(text[starts[i] : cut]), _letters(text[cut : ends[i]])) for cut in offsets]
            cuts = tuple(before if before < after else -after for before, after in sides)
            actions.append(Action(ending, cuts, expands, begun))
        begun = ending == Ending.NOTHING
    return actions


def _letters(text: str) -> int:
    return sum(category(character)[0] != "M" for character in text)
