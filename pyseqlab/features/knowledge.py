"""Outside knowledge: from the settings `clusters`, `word_lists` and `vectors` to lexicons, and back."""

from typing import Any

from pyseqlab.features import lexicon
from pyseqlab.features.lexicon import Lexicon


def given_lexicons(clusters: Any, word_lists: Any, vectors: Any) -> dict[str, Lexicon]:
    if vectors is not None:
        raise NotImplementedError("vectors cannot be read yet")
    return lexicon.given_lexicons(clusters, word_lists)


def lexicon_settings(lexicons: dict[str, Lexicon]) -> dict[str, Any]:
    """The settings that give these lexicons again."""
    lists = {name[5:]: words for name, words in lexicons.items() if name.startswith("list:")}
    return {"clusters": lexicons.get("cluster"), "word_lists": lists or None, "vectors": None}
