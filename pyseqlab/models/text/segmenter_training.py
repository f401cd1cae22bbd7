"""Learning a segmenter from sentences and their raw texts."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import NamedTuple
from unicodedata import category, normalize

from pyseqlab.errors import warn
from pyseqlab.models.fitted import FittedModel
from pyseqlab.models.linear.learning import Recipe, learn_linear
from pyseqlab.models.linear.perceptron_trainer import train_perceptron
from pyseqlab.models.text._columns import tokens_of
from pyseqlab.models.text._runs import Break, Runs
from pyseqlab.models.text._words import Ending
from pyseqlab.models.text.alignment import Token, align
from pyseqlab.models.text.segmenter import Action, Segmenter
from pyseqlab.text._strings import Strings

TEMPLATES = [
    *("bias", "word", "word[1]", "length", "prefix1", "prefix2", "suffix1", "suffix2", "suffix3"),
    *("suffix1[-1]", "suffix1[1]", "suffix2[1]"),
    *(f"{name}[{offset}]" for name in ("lower", "shape", "tags") for offset in (-1, 0, 1, 2)),
    *("lower[-2]", "lower[-1]+lower", "lower+lower[1]", "tag+tag[1]", "tag[-1]+tag"),
    *("column2", "column4", "column3+lower", "shape+column2+shape[1]", "shape[-1]+shape+column2+shape[1]"),
]
"""Column 2 is the gaps around a run, column 3 its chunk, and column 4 its place in the chunk."""

SENTENCES_IN_PARAGRAPH = 8

MOST_ACTIONS, FEW_ACTIONS = 40, 12
"""Each label slows the segmenter, so an action loses its cuts if it is not among this many commonest, or if
it was seen only once and is not among the few."""

FEWEST_SIGHTINGS = 3
"""Of a word, to trust that it is never cut or joined."""

RARELY = 0.005
"""The share of settled words that may end a sentence. Text with no capitals or stops has far more."""

Aligned = tuple[str, list[Token]]


class Paragraph(NamedTuple):
    runs: Runs
    forms: list[str]
    """The text of each run."""
    actions: list[Action]


def learn_segmenter(sentences: Sequence[Sequence[str]], texts: Sequence[str]) -> FittedModel[Segmenter]:
    """A segmenter that splits each text into its sentence's words."""
    aligned = _aligned(sentences, texts)
    counts: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for text, tokens in aligned:
        for start, end, words in tokens:
            if len(words) > 1:
                counts[text[start:end]][tuple(words)] += 1
    paragraphs = [_labelled(*paragraph) for paragraph in _paragraphs(aligned)]
    plain, rows, actions = _plain_words(paragraphs), [], []
    for runs, _, every_action in paragraphs:
        runs.settle(plain)
        rows.append(tokens_of((runs, 0, len(runs))))
        actions.append(list(compress(every_action, (~runs.settled_runs()).tolist())))
    common = Counter(action for row in actions for action in row).most_common()
    labels = {
        action: (
            action if rank < (MOST_ACTIONS if count > 1 else FEW_ACTIONS) else action._replace(cuts=())
        ).label
        for rank, (action, count) in enumerate(common)
    }
    tags = [[labels[action] for action in row] for row in actions]
    model = learn_linear(
        lambda problem: train_perceptron(problem, lambda record: None), Recipe(TEMPLATES), rows, tags
    )
    expansions = {token: list(seen.most_common(1)[0][0]) for token, seen in counts.items()}
    return FittedModel(
        model.labels, Segmenter.of(model.emissions, model.labels, expansions, plain), model.transitions
    )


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
        warn(f"{message}; splitting is learned from the others")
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


def _labelled(text: str, endings: list[tuple[Token, Ending]]) -> Paragraph:
    """A paragraph's runs, and the action for each."""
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
    return Paragraph(runs, [text[start:end] for start, end in zip(starts, ends, strict=True)], actions)


def _plain_words(paragraphs: list[Paragraph]) -> Strings:
    """The lower-case runs that are a word whenever they are a chunk, or none if they often end sentences."""
    whole = {Action(Ending.WORD), Action(Ending.SENTENCE)}
    seen: Counter[tuple[str, bool]] = Counter()
    for runs, forms, actions in paragraphs:
        spaced = (runs.to_arrays()[2] != Break.TOUCHING).tolist()
        alone = map(all, pairwise([*spaced, True]))
        seen.update(
            (form, action in whole) for form, action in compress(zip(forms, actions, strict=True), alone)
        )
    plain = Strings(
        form
        for (form, _), count in seen.items()
        if count >= FEWEST_SIGHTINGS and form.islower() and not seen[form, False]
    )
    endings: Counter[int] = Counter()
    for runs, _, actions in paragraphs:
        runs.settle(plain)
        endings.update(action.ending for action in compress(actions, runs.settled_runs().tolist()))
    return plain if endings[Ending.SENTENCE] <= RARELY * endings.total() else Strings([])


def _letters(text: str) -> int:
    return sum(category(character)[0] != "M" for character in text)
