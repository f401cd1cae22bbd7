r"""Feature names: a template, `=`, and the value of each part, as in `lower[-1]+lower=the|dog`.

`<s>` and `</s>` are the values before and after a sentence. A backslash marks `|`, `\` and those two as text.
"""

import re
from collections.abc import Sequence
from unicodedata import normalize

from pyseqlab.features.templates import Template, parse_parts

EDGES = (b"\xff<s>", b"\xff</s>")
"""The two values beyond a sentence. No text equals them, since 0xFF is not UTF-8."""

PREVIOUS = "<prev>="
"""A transition is named as a feature, such as `<prev>=DET`, of the label that follows."""

_SPECIAL = re.compile(r"[\\|]|\A(?=</?s>\Z)")
_VALUE = re.compile(r"((?:\\.|[^\\|])*)\|", re.DOTALL)


def _show(value: bytes) -> str:
    if value in EDGES:
        return value[1:].decode()
    return _SPECIAL.sub(r"\\\g<0>", value.decode(errors="surrogatepass"))


def _read(text: str) -> bytes:
    if text in ("<s>", "</s>"):
        return b"\xff" + text.encode()
    return normalize("NFC", re.sub(r"\\([\\|<])", r"\1", text)).encode(errors="surrogatepass")


def feature_name(template: str, values: Sequence[bytes]) -> str:
    return template if template == "bias" else f"{template}={'|'.join(map(_show, values))}"


def split_name(name: str) -> tuple[Template, list[bytes]]:
    """The inverse of `feature_name`."""
    head, equals, tail = name.partition("=")
    parts = parse_parts(head)
    texts = [tail] if len(parts) == 1 else _VALUE.findall(tail + "|")
    if len(texts) != len(parts) or (not equals and head != "bias"):
        raise ValueError(f"the feature {name!r} needs a value for each part, as in 'lower[-1]+lower=the|dog'")
    ordered = sorted(zip(parts, map(_read, texts), strict=True))
    return tuple(part for part, _ in ordered), [value for _, value in ordered]
