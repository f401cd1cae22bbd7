"""Labels that break their scheme: finding, mending and reporting them."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pyseqlab.spans.chunks import Chunks, Place, Tags, distinct_labels
from pyseqlab.spans.labels import scheme_named

_PLACES_SHOWN = 5


def repair(tags: Tags, scheme: str, labels: Iterable[str] = ()) -> list[list[Any]]:
    """The same chunks in well-formed labels, using only those in `tags` and `labels`.

    A chunk that these cannot spell becomes None throughout. Partial and foreign labels stay as they are.
    """
    chunks = Chunks.of(tags, list(dict.fromkeys([*distinct_labels(tags), *labels])))
    ids = chunks.mended(scheme_named(scheme))
    changed = ids != chunks.ids
    repaired = [list(row) for row in tags]
    for (sentence, position), i in zip(chunks.places(changed), ids[changed].tolist(), strict=True):
        repaired[sentence][position] = chunks.labels[i] if i >= 0 else None
    return repaired


class Faults(NamedTuple):
    """The labels that do not follow a scheme, by their places."""

    scheme: str
    strays: dict[Place, str]
    foreign: dict[Place, str]

    def message(self, name_place: Callable[[int, int], str] = "sentence {}, token {}".format) -> str:
        """One line that counts the faults and names the first few. It is empty if there are none."""
        parts = []
        for found, one, several in (
            (
                self.strays,
                f"stray label breaks the {self.scheme} scheme",
                f"stray labels break the {self.scheme} scheme",
            ),
            (self.foreign, "label is not a span label", "labels are not span labels"),
        ):
            # Each label's first place comes before any label's second, so that a rare one is named too.
            firsts = {label: place for place, label in reversed(found.items())}
            places = sorted(list(dict.fromkeys([*sorted(firsts.values()), *found]))[:_PLACES_SHOWN])
            shown = [f"{found[place]!r} at {name_place(*place)}" for place in places]
            if found:
                listed = "; ".join(shown + ["..."] * (len(found) > len(shown)))
                parts.append(f"{len(found):,} {one if len(found) == 1 else several} ({listed})")
        return ", and ".join(parts)


def find_faults(tags: Tags, scheme: str) -> Faults:
    """The stray and the foreign labels."""
    chunks, scheme = Chunks.of(tags), scheme_named(scheme)
    strays, foreign = (
        dict(zip(chunks.places(marked), map(chunks.labels.__getitem__, chunks.ids[marked]), strict=True))
        for marked in (chunks.strays(scheme), chunks.foreign)
    )
    return Faults(scheme, strays, foreign)
