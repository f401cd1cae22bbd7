r"""The template language, the named groups that are written in it, and the names of features.

A template joins up to four attributes with `+`, each at an offset from the token: `suffix3[-1]+shape`.
A feature's name is its template, `=`, and the value of each part, as in `lower[-1]+lower=the|dog`.
`<s>` and `</s>` are the values before and after a sentence. A backslash makes `|`, `\` and those two text.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple
from unicodedata import normalize

from pyseqlab.features._templates import Case, Form

MAX_OFFSET = 8
MAX_PARTS = 4
MAX_BINS = 64
LIST_NAME = r"[\w.-]+"

EDGES = (b"\xff<s>", b"\xff</s>")
"""These two values lie before and after a sentence. No text equals them, since 0xFF is not UTF-8."""

PREVIOUS = "<prev>="
"""A transition is named as a feature, such as `<prev>=DET`, of the label that follows."""

CODE_SIZES = (32, 64, 128, 256, 512, 512, 1024, 2048)
"""`code1`, `code2` and so on have these numbers of clusters. Saved models rely on there being eight."""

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
    "vectors": (
        *(f"code{number}" for number in (1, 2, 3, 4, 5, 7, 8)),
        *("lowercode3", "lowercode6", "titlecode2", "titlecode4", "titlecode6"),
        *("lastcode2", "lowerlastcode3", "lowerlastcode5", "titlelastcode1", "titlelastcode6"),
        *("pieces", "lowerpieces+titlepieces"),
        *(f"{name}+initial" for name in ("code1", "titlecode2", "lowerpieces+titlepieces")),
        *(f"code{number}[{offset}]" for number in (1, 2, 3, 4, 5) for offset in (-1, 1)),
        *(f"code{number}[{offset}]" for number in (1, 2, 4) for offset in (-2, 2)),
        *(f"{name}[{offset}]" for name in ("lowercode3", "titlecode2") for offset in (-1, 1)),
    ),
    "word-lists": (
        *("list:{list}[-1]", "list:{list}", "list:{list}[1]"),
        *("begins:{list}", "ends:{list}", "inside:{list}"),
        *(f"{word}begins:{{list}}+ends:{{list}}+inside:{{list}}" for word in ("", "lower+", "tag+")),
        "begins:{list}[-1]+ends:{list}[-1]+begins:{list}+ends:{list}",
        "begins:{list}+ends:{list}+begins:{list}[1]+ends:{list}[1]",
    ),
    "columns": (
        *(f"{{column}}[{offset}]" for offset in range(-2, 3)),
        *(f"{{column}}[{offset}]+{{column}}[{offset + 1}]" for offset in range(-2, 2)),
        *(
            f"{{column}}[{offset}]+{{column}}[{offset + 1}]+{{column}}[{offset + 2}]"
            for offset in range(-2, 1)
        ),
        "lower+{column}",
        *(f"bin{count}:{{numbers}}" for count in (2, 4, 8, 16, 32, 64)),
        *(f"bin{count}:{{numbers}}[{offset}]" for count in (4, 16) for offset in (-1, 1)),
    ),
}
"""`{list}` stands for each word list's name, `{column}` for each extra input column of categories, and
`{numbers}` for each one of numbers. The group `label-parts` has no templates: it shares the weights of all
the others between labels that have a part in common."""


class AttributeSpec(NamedTuple):
    """What the featurizer computes for one attribute name."""

    form: Form
    cut: int = 0
    """Keep this many leading characters, or trailing ones if it is negative."""
    column: int = 0
    """The attribute reads this input column, counted from 0."""
    lexicon: str | None = None
    code: int = 0
    """The attribute reads this column of the table of codes."""
    letter_case: Case = Case.AS_WRITTEN
    n_bins: int = 0


Template = tuple[tuple[int, str], ...]
"""A template has an (offset, attribute name) for each part, in sorted order."""

_PLAIN = {
    "bias": AttributeSpec(Form.BIAS),
    "word": AttributeSpec(Form.WORD),
    "lower": AttributeSpec(Form.LOWER),
    "squeezed": AttributeSpec(Form.SQUEEZED),
    "shape": AttributeSpec(Form.SHAPE),
    "initial": AttributeSpec(Form.SHAPE, cut=1),
    "final": AttributeSpec(Form.SHAPE, cut=-1),
    "kinds": AttributeSpec(Form.KINDS),
    "length": AttributeSpec(Form.LENGTH),
    "capitals": AttributeSpec(Form.CAPITALS),
    "tags": AttributeSpec(Form.LOOKUP, lexicon="tags"),
    "tag": AttributeSpec(Form.LOOKUP, lexicon="tag"),
    "head": AttributeSpec(Form.HEAD, lexicon="tag"),
    "root": AttributeSpec(Form.ROOT, lexicon="tag"),
    "stem": AttributeSpec(Form.STEM, lexicon="tag"),
    "cluster": AttributeSpec(Form.CLUSTER, lexicon="cluster"),
    "pieces": AttributeSpec(Form.N_PIECES, lexicon="vectors"),
    "lowerpieces": AttributeSpec(Form.N_PIECES, lexicon="vectors", letter_case=Case.LOWER_CASE),
    "titlepieces": AttributeSpec(Form.N_PIECES, lexicon="vectors", letter_case=Case.TITLE_CASE),
}
_OF_LISTS = {"list": Form.PLACE, "begins": Form.BEGINS, "ends": Form.ENDS, "inside": Form.INSIDE}
_CASES = {"": Case.AS_WRITTEN, "lower": Case.LOWER_CASE, "title": Case.TITLE_CASE}
_CODES = {
    case + name: AttributeSpec(form, lexicon="vectors", letter_case=letter_case)
    for case, letter_case in _CASES.items()
    for name, form in (("code", Form.FIRST_CODE), ("lastcode", Form.LAST_CODE))
}


def attribute_named(name: str) -> AttributeSpec:
    if name in _PLAIN:
        return _PLAIN[name]
    kind, _, subject = name.partition(":")
    if kind in _OF_LISTS and re.fullmatch(LIST_NAME, subject):
        return AttributeSpec(_OF_LISTS[kind], lexicon=f"list:{subject}")
    match = re.fullmatch(r"([a-z]+)([1-9][0-9]?)(?::column([2-9]|[1-9][0-9]))?", name)
    kind, number, column = (match[1], int(match[2]), match[3]) if match else ("", 0, None)
    if column:
        if kind == "bin" and 2 <= number <= MAX_BINS:
            return AttributeSpec(Form.BIN, column=int(column) - 1, lexicon=f"bins:{subject}", n_bins=number)
    elif kind in ("prefix", "suffix", "cluster"):
        return _PLAIN.get(kind, _PLAIN["lower"])._replace(cut=-number if kind == "suffix" else number)
    elif kind == "column" and number > 1:
        return AttributeSpec(Form.COLUMN, column=number - 1)
    elif kind in _CODES and number <= len(CODE_SIZES):
        return _CODES[kind]._replace(code=number - 1)
    raise ValueError(
        f"unknown feature {name!r}: the groups are {', '.join(GROUPS)}; the attributes are "
        f"{', '.join(_PLAIN)}, prefixN, suffixN, clusterN, {'N, '.join(_CODES)}N (to {len(CODE_SIZES)}), "
        f"columnN (from 2), binK:columnN and {':NAME, '.join(_OF_LISTS)}:NAME"
    )


def parse_parts(text: str) -> list[tuple[int, str]]:
    """Read a template's (offset, attribute name) pairs, in the order written."""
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
    """Read a template, such as `suffix3[-1]+shape`."""
    return tuple(sorted(parse_parts(text)))


def spell(template: Template) -> str:
    """Write a template as `parse` reads it."""
    return "+".join(f"{name}[{offset}]" if offset else name for offset, name in template)


def select(
    features: str | Iterable[str],
    n_columns: int,
    lexicons: Collection[str],
    *,
    continuous: Collection[str] = (),
) -> tuple[list[str], list[Template]]:
    """Do as `expand` does, but refuse features that ignore knowledge which the user gave."""
    groups, chosen = expand(features, n_columns, lexicons, continuous=continuous)
    read = lexicons_read(chosen)
    for lexicon in lexicons:
        group = {"cluster": "clusters", "vectors": "vectors", "list": "word-lists"}.get(lexicon.split(":")[0])
        if group and lexicon not in read:
            what = lexicon if group == "word-lists" else f"the {group}"
            raise ValueError(f"no chosen feature reads {what}: add {group} to the features, or leave it out")
    return groups, chosen


def expand(
    features: str | Iterable[str],
    n_columns: int,
    lexicons: Collection[str],
    *,
    continuous: Collection[str] = (),
) -> tuple[list[str], list[Template]]:
    """List the groups and the templates of a `features` setting, given the columns and lexicons at hand.

    A column holds numbers if it has bins among the lexicons, and categories unless it is `continuous`.
    """
    columns = [f"column{number}" for number in range(2, n_columns + 1)]
    fillers = {
        "{list}": [name.removeprefix("list:") for name in lexicons if name.startswith("list:")],
        "{column}": [column for column in columns if column not in continuous],
        "{numbers}": [column for column in columns if f"bins:{column}" in lexicons],
    }
    available = {
        "clusters": "cluster" in lexicons,
        "vectors": "vectors" in lexicons,
        "word-lists": bool(fillers["{list}"]),
        "columns": bool(columns),
    }
    names: list[str] = []
    for name in [features] if isinstance(features, str) else features:
        if not isinstance(name, str):
            raise TypeError(f"features must be group names or templates (str), not {type(name).__name__}")
        if not available.get(name, True):
            raise ValueError(f"the feature group {name!r} has nothing to read: no {name} were given")
        names += [group for group in GROUPS if available.get(group, True)] if name == "default" else [name]
    texts = []
    for text in (text for name in names for text in GROUPS.get(name, [name])):
        blank = next((blank for blank in fillers if blank in text), None)
        texts += [text.replace(blank, filler) for filler in fillers[blank]] if blank else [text]
    if not texts:
        raise ValueError("features names no template: give 'default', 'basic', groups or templates")
    return [name for name in dict.fromkeys(names) if name in GROUPS], list(dict.fromkeys(map(parse, texts)))


def lexicons_read(templates: Iterable[Template]) -> set[str]:
    return set(filter(None, (attribute_named(name).lexicon for parts in templates for _, name in parts)))


_SPECIAL = re.compile(r"[\\|]|\A(?=</?s>\Z)")
_VALUE = re.compile(r"((?:\\.|[^\\|])*)\|", re.DOTALL)


def _show_value(value: bytes) -> str:
    if value in EDGES:
        return value[1:].decode()
    return _SPECIAL.sub(r"\\\g<0>", value.decode(errors="surrogatepass"))


def _read_value(text: str) -> bytes:
    if text in ("<s>", "</s>"):
        return b"\xff" + text.encode()
    return normalize("NFC", re.sub(r"\\([\\|<])", r"\1", text)).encode(errors="surrogatepass")


def feature_name(template: str, values: Sequence[bytes]) -> str:
    return template if template == "bias" else f"{template}={'|'.join(map(_show_value, values))}"


def split_name(name: str) -> tuple[Template, list[bytes]]:
    """Read a feature's name into its template and the value of each part."""
    head, equals, tail = name.partition("=")
    parts = parse_parts(head)
    texts = [tail] if len(parts) == 1 else _VALUE.findall(tail + "|")
    if len(texts) != len(parts) or (not equals and head != "bias"):
        raise ValueError(f"the feature {name!r} needs a value for each part, as in 'lower[-1]+lower=the|dog'")
    ordered = sorted(zip(parts, map(_read_value, texts), strict=True))
    return tuple(part for part, _ in ordered), [value for _, value in ordered]
