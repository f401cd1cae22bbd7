"""A learned splitter of text into words and sentences: a tagger of runs that corrects the rules."""

import re
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pyseqlab.models.fitted import AnyModel
from pyseqlab.models.labels import Labels
from pyseqlab.models.linear.emissions import LinearEmissions
from pyseqlab.models.raw_text._runs import Ending
from pyseqlab.models.raw_text._words import Words
from pyseqlab.models.raw_text.emissions import RunEmissions
from pyseqlab.models.raw_text.rules import rules_for
from pyseqlab.storage.model_file import Archive
from pyseqlab.storage.strings import get_strings, put_strings
from pyseqlab.text._strings import Strings

FOLLOW_RULES = "rules"
"""The label of a run that the rules split rightly. With little data, it wins wherever there is doubt."""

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

    @classmethod
    def of(
        cls, linear: LinearEmissions, labels: Labels, expansions: dict[str, list[str]], plain: Strings
    ) -> "Segmenter":
        return cls(linear, {label: Action.of(label) for label in labels}, expansions, plain)

    def store(self, archive: Archive) -> None:
        super().store(archive)
        archive.header["expansions"] = self.expansions
        put_strings(archive, "plain_words", self.plain)

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "Segmenter":
        expansions = archive.header["expansions"]
        for words in expansions.values():
            if not isinstance(words, list) or len(words) < 2 or not all(isinstance(w, str) for w in words):
                raise ValueError("a token does not stand for a list of words")
        plain = get_strings(archive, "plain_words")
        return cls.of(RunEmissions.restore(archive, labels).linear, labels, expansions, plain)


def split(model: AnyModel, text: str, least: int) -> Words:
    """The words of a text, as a tagger's model splits it. A break of `least` or more ends a sentence."""
    runs = rules_for(model).read(text, least)
    if not model.segmenter:
        return Words(runs, least)
    segmenter = model.segmenter.emissions
    if len(segmenter.plain):
        runs.settle(segmenter.plain)
    return Words(runs, least, model.segmenter.labeller.tag, segmenter.actions, segmenter.expansions)
