"""Read the input embeddings and the vocabulary of a Hugging Face model, without executing its code."""

import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyseqlab.errors import import_extra
from pyseqlab.formats.vectors import WordVectors, check_finite

PREFIX = "hf://"

TABLE_NAME = re.compile(
    r"(^|\.)(word_embeddings?|wte|embed_tokens|embed_in|tok_embeddings|shared)\.weight$|^embedding(s|\.weight)$"
)
"""The families of models give these names to their table of input embeddings."""

BERT_SETTINGS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
"""These settings of tokenizer_config.json overrule tokenizer.json. The normalizer calls them otherwise."""

FindFile = Callable[[str], Path | None]


def read_model(source: str) -> WordVectors:
    """Read a folder, or `hf://NAME` or `hf://NAME@REVISION`, which is downloaded to the hub's cache."""
    _, safetensors, _ = (
        import_extra(module, "vectors", "reading a Hugging Face model")
        for module in ("huggingface_hub", "safetensors", "tokenizers")
    )

    def find(file: str) -> Path | None:
        if source.startswith(PREFIX):
            return _download(source, file)
        return Path(source, file) if Path(source, file).is_file() else None

    tokenizer = _read_tokenizer(source, find)
    try:
        table = _read_table(source, find)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{source}: the weights are damaged or cut short ({error})") from None
    pieces = {row: piece for row, piece in _pieces(source, tokenizer).items() if row < len(table)}
    if not pieces:
        raise ValueError(f"{source}: the tokenizer's vocabulary is empty")
    replacements = _replacements(tokenizer, pieces.values())
    return check_finite(WordVectors(list(pieces.values()), table[list(pieces)], True, replacements), source)


def _download(source: str, file: str) -> Path | None:
    """Download a file of a model, or give None if it is not to be had. The hub's client shows progress."""
    from huggingface_hub import errors, hf_hub_download

    name, _, revision = source.removeprefix(PREFIX).partition("@")
    try:
        return Path(hf_hub_download(name, file, revision=revision or None))
    except errors.EntryNotFoundError:  # This also comes if the hub is out of reach and the cache is empty.
        return None
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        causes = {
            errors.HFValidationError: "this is not a model's name, which is written hf://OWNER/MODEL",
            errors.GatedRepoError: "the model is gated: ask for access on its page, and set HF_TOKEN",
            errors.RepositoryNotFoundError: "there is no such model, or it is private and needs HF_TOKEN",
            errors.RevisionNotFoundError: f"the model has no revision {revision!r}",
        }
        cause = causes.get(type(error)) or f"the hub refused: {' '.join(str(error).split())}"
        raise OSError(f"{source}: {cause}") from None


def _missing(source: str, files: str) -> OSError:
    advice = "; check the model's name and the connection" if source.startswith(PREFIX) else ""
    return FileNotFoundError(f"{source}: cannot find {files}{advice}")


def _read_tokenizer(source: str, find: FindFile) -> Any:
    import tokenizers

    whole = find("tokenizer.json")
    vocabulary = whole or find("vocab.txt")
    if not vocabulary:
        raise _missing(source, "tokenizer.json or vocab.txt")
    settings = find("tokenizer_config.json")
    try:
        if whole:
            tokenizer = tokenizers.Tokenizer.from_file(os.fspath(whole))
        else:
            bert = tokenizers.BertWordPieceTokenizer(os.fspath(vocabulary))
            tokenizer = tokenizers.Tokenizer.from_str(bert.to_str())
        if settings and isinstance(tokenizer.normalizer, tokenizers.normalizers.BertNormalizer):
            for name, value in json.loads(settings.read_bytes()).items():
                if name in BERT_SETTINGS:
                    setattr(tokenizer.normalizer, BERT_SETTINGS[name], value)
        return tokenizer
    except Exception as error:  # The library raises nothing more specific.
        raise ValueError(f"{source}: cannot read {vocabulary.name} or its settings ({error})") from None


def _read_table(source: str, find: FindFile) -> NDArray[Any]:
    """Read the embeddings. If the model is in several files, only the one that has them is fetched."""
    import safetensors

    def table_among(names: Iterable[str]) -> str:
        if not (found := sorted(filter(TABLE_NAME.search, names))):
            raise ValueError(f"{source}: the model has no table of input embeddings under a known name")
        return found[0]

    path = find("model.safetensors")
    if not path and (index := find("model.safetensors.index.json")):
        files = json.loads(index.read_bytes())["weight_map"]
        path = find(os.path.basename(files[table_among(files)]))
    if not path:
        raise _missing(source, "model.safetensors")
    with safetensors.safe_open(path, "numpy") as weights:
        name = table_among(names := weights.keys())
        stored = weights.get_slice(name)
        if len(stored.get_shape()) != 2 or stored.get_dtype() not in ("F64", "F32", "F16", "BF16", "I8"):
            raise ValueError(f"{source}: {name} is not a table of plain numbers")
        table = _read_bfloat16(path, name) if stored.get_dtype() == "BF16" else weights.get_tensor(name)
        try:  # In model2vec's files, pieces may share rows, and each piece may have a factor.
            if "mapping" in names:
                table = table[weights.get_tensor("mapping").astype(np.uint32)]
            if "weights" in names:
                table = np.einsum("ij,i->ij", table, weights.get_tensor("weights").astype(np.float32))
        except (IndexError, ValueError):
            raise ValueError(f"{source}: the tensor 'mapping' or 'weights' does not fit {name}") from None
        return table


def _read_bfloat16(path: Path, name: str) -> NDArray[np.float32]:
    """Read a table of bfloat16, which numpy lacks. Each such number is the upper half of a float32."""
    with open(path, "rb") as file:
        tensor = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
        start, stop = tensor["data_offsets"]
        halves = np.fromfile(file, "<u2", (stop - start) // 2, offset=start)
    bits: NDArray[np.uint32] = np.left_shift(halves.reshape(tensor["shape"]), 16, dtype=np.uint32)
    return bits.view(np.float32)


def _pieces(source: str, tokenizer: Any) -> dict[int, bytes]:
    """Map each row to the bytes that its piece stands for, with a space first if the piece begins a word."""
    if getattr(tokenizer.model, "end_of_word_suffix", None):
        raise ValueError(f"{source}: a vocabulary that marks the ends of words cannot be used")
    vocabulary = {row: piece for piece, row in tokenizer.get_vocab(with_added_tokens=False).items()}
    special = {row for row, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    as_bytes = _piece_reader(tokenizer)
    pieces = {row: as_bytes(vocabulary[row]) for row in sorted(vocabulary.keys() - special)}
    return {row: piece for row, piece in pieces.items() if piece.strip()}


def _piece_reader(tokenizer: Any) -> Callable[[str], bytes]:
    """Choose the function that turns a piece into bytes, since each family of tokenizers has its own way."""
    if '"ByteLevel"' in json.dumps(json.loads(tokenizer.to_str())["pre_tokenizer"]):
        # Bytes that are visible characters in Latin-1 stand for themselves, and the rest follow from U+0100.
        hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
        to_latin1 = dict(enumerate(hidden, 256))
        return lambda piece: piece.translate(to_latin1).encode("latin-1", "ignore")
    if prefix := getattr(tokenizer.model, "continuing_subword_prefix", None):  # This is WordPiece.
        return lambda piece: (piece[len(prefix) :] if piece.startswith(prefix) else f" {piece}").encode()
    is_byte = re.compile("<0x[0-9A-F]{2}>").fullmatch  # SentencePiece may spell a byte as <0x41>.
    return lambda piece: bytes.fromhex(piece[3:5]) if is_byte(piece) else piece.replace("▁", " ").encode()


def _replacements(tokenizer: Any, pieces: Iterable[bytes]) -> dict[str, str]:
    """Find what the tokenizer makes of each character that it changes, such as by case folding.

    Each is tried between two digits, which tokenizers leave alone. A replacement that no piece could match
    is left out, to keep the model small.
    """
    # WordPiece marks the pieces that continue a word, so what its tokenizer splits off begins a new one.
    splitter = getattr(tokenizer.model, "continuing_subword_prefix", None) and tokenizer.pre_tokenizer
    normalizer, alphabet = tokenizer.normalizer, set(b" ".join(pieces).decode(errors="ignore"))
    replacements = {}
    for character in filter(str.isprintable, map(chr, range(0x20000 if normalizer or splitter else 0))):
        text = normalizer.normalize_str(f"0{character}0") if normalizer else f"0{character}0"
        if splitter:
            text = " ".join(word for word, _ in splitter.pre_tokenize_str(text))
        text = text.replace("▁", " ").partition("0")[2].rpartition("0")[0]
        if text != character and alphabet.issuperset(text):
            replacements[character] = text
    return replacements
