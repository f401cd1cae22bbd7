"""A learned splitter of text into words and sentences: a tagger, whose tokens are the scanner's runs."""

import re
from typing import NamedTuple

from pyseqlab.models.fitted import AnyModel, FittedModel
from pyseqlab.models.text._runs import Runs
from pyseqlab.models.text._words import Ending, Words
from pyseqlab.models.text.emissions import RunEmissions
from pyseqlab.storage.model_file import Archive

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
