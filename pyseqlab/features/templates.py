"""The template language, and the named groups written in it.

A template joins up to four attributes with `+`, each at an offset from the token: `suffix3[-1]+shape`.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from pyseqlab.features._attributes import Form

MAX_OFFSET = 8
MAX_PARTS = 4
LIST_NAME = r"list:[\w.-]+"

GROUPS: dict[str, tuple[str, ...]] = {
    "basic": ("bias", "word"),
    "normal": ("lower", "squeezed"),
    "affixes": tuple(f"{side}{length}" for side in ("prefix", "suffix") for length in range(1, 6)),
    "shape": (
        *("shape", "initial", "final", "kinds", "length", "length+suffix1"),
        *("shape[-1]", "shape[1]", "capitals+shape", "kinds[-1]+kinds+kinds[1]"),
    ),
    "context": (*(f"lower[{offset}]" for offset in (-3, -2, -1, 1, 2)), "suffix3[-1]", "suffix3[1]"),
    "pairs": ("lower[-1]+lower", "lower+lower[1]"),
    "ambiguity": (
        *("tag[-3]", "tags[-2]", "tags[-1]", "tags", "tags[1]", "tags[2]"),
        *("tag[-1]+lower", "lower+tag[1]", "tag[-2]+tag[-1]", "tag[1]+tag[2]"),
    ),
    "morphology": ("stem", "root", "head"),
    "label-parts": (),
    "clusters": (
        *(f"cluster{bits}" for bits in (2, 4, 6, 8, 10, 12)),
        "cluster",
        *(f"cluster{bits}[{offset}]" for bits in (4, 8, "") for offset in (-1, 1)),
    ),
    "word-lists": ("{list}[-1]", "{list}", "{list}[1]"),
    "columns": (
        *(f"{{column}}[{offset}]" for offset in range(-2, 3)),
        *(f"{{column}}[{offset}]+{{column}}[{offset + 1}]" for offset in range(-2, 2)),
        *(
            f"{{column}}[{offset}]+{{column}}[{offset + 1}]+{{column}}[{offset + 2}]"
            for offset in range(-2, 1)
        ),
        "lower+{column}",
    ),
}
"""`{list}` stands for each word list and `{column}` for each extra input column. The group `label-parts`
has no templates: it shares the weights of all the others between labels that have a part in common."""


class Attribute(NamedTuple):
    """What the extractor computes for one attribute name."""

    form: Form
    cut: int = 0
    column: int = 0
    lexicon: str | None = None


Template = tuple[tuple[int, str], ...]
"""(offset, attribute name) for each part, in sorted order."""

_PLAIN = {
    "bias": Attribute(Form.BIAS),
    "word": Attribute(Form.WORD),
    "lower": Attribute(Form.LOWER),
    "squeezed": Attribute(Form.SQUEEZED),
    "shape": Attribute(Form.SHAPE),
    "initial": Attribute(Form.SHAPE, cut=1),
    "final": Attribute(Form.SHAPE, cut=-1),
    "kinds": Attribute(Form.KINDS),
    "length": Attribute(Form.LENGTH),
    "capitals": Attribute(Form.CAPITALS),
    "tags": Attribute(Form.LOOKUP, lexicon="tags"),
    "tag": Attribute(Form.LOOKUP, lexicon="tag"),
    "head": Attribute(Form.HEAD, lexicon="tag"),
    "root": Attribute(Form.ROOT, lexicon="tag"),
    "stem": Attribute(Form.STEM, lexicon="tag"),
    "cluster": Attribute(Form.LOOKUP, lexicon="cluster"),
}


def attribute_named(name: str) -> Attribute:
    if name in _PLAIN:
        return _PLAIN[name]
    if re.fullmatch(LIST_NAME, name):
        return Attribute(Form.LOOKUP, lexicon=name)
    match = re.fullmatch(r"(prefix|suffix|cluster|column)([1-9][0-9]?)", name)
    if not match or name == "column1":
        raise ValueError(
            f"unknown feature {name!r}: the groups are {', '.join(GROUPS)}; the attributes are "
            f"{', '.join(_PLAIN)}, prefixN, suffixN, clusterN, columnN (from 2) and list:NAME"
        )
    kind, number = match[1], int(match[2])
    if kind == "column":
        return Attribute(Form.COLUMN, column=number - 1)
    return _PLAIN.get(kind, _PLAIN["lower"])._replace(cut=-number if kind == "suffix" else number)


def parse_parts(text: str) -> list[tuple[int, str]]:
    """A template's (offset, attribute name) pairs, in the order written."""
    parts = []
    for part in re.split(r"(?<!\[)\+", text.replace(" ", "")):
        match = re.fullmatch(r"([^\[\]]+)(?:\[([+-]?[0-9]{1,9})\])?", part)
        if not match:
            raise ValueError(f"cannot read the template {text!r}: write it like 'suffix3[-1]+shape'")
        attribute_named(match[1])
        parts.append((int(match[2] or 0), match[1]))
    if len(parts) > MAX_PARTS or any(abs(offset) > MAX_OFFSET for offset, _ in parts):
        raise ValueError(
            f"the template {text!r} is too wide: the limits are {MAX_PARTS} parts and offsets of {MAX_OFFSET}"
        )
    return parts


def parse(text: str) -> Template:
    return tuple(sorted(parse_parts(text)))


def spell(template: Template) -> str:
    """The inverse of `parse`."""
    return "+".join(f"{name}[{offset}]" if offset else name for offset, name in template)


def select(
    features: str | Iterable[str], n_columns: int, lexicons: Iterable[str]
) -> tuple[list[str], list[Template]]:
    """(group names, templates) for a `features` setting, given the columns and lexicons at hand."""
    lexicons = list(lexicons)
    columns = [f"column{number}" for number in range(2, n_columns + 1)]
    lists = [name for name in lexicons if name.startswith("list:")]
    available = {"clusters": "cluster" in lexicons, "word-lists": bool(lists), "columns": bool(columns)}
    names: list[str] = []
    for name in [features] if isinstance(features, str) else features:
        if not isinstance(name, str):
            raise TypeError(f"features must be group names or templates (str), not {type(name).__name__}")
        if not available.get(name, True):
            raise ValueError(f"the feature group {name!r} has nothing to read: no {name} were given")
        names += [group for group in GROUPS if available.get(group, True)] if name == "default" else [name]
    texts = []
    for name in names:
        fillers = {"columns": columns, "word-lists": lists}.get(name, [""])
        texts += [re.sub(r"\{\w+\}", filler, text) for filler in fillers for text in GROUPS.get(name, [name])]
    if not texts:
        raise ValueError("features names no template: give 'default', 'basic', groups or templates")
    chosen = list(dict.fromkeys(map(parse, texts)))
    read = {attribute_named(name).lexicon for template in chosen for _, name in template}
    for lexicon in lexicons:
        if lexicon not in read:
            what, group = ("the clusters", "clusters") if lexicon == "cluster" else (lexicon, "word-lists")
            raise ValueError(f"no chosen feature reads {what}: add {group} to the features, or leave it out")
    return [name for name in dict.fromkeys(names) if name in GROUPS], chosen
