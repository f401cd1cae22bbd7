"""Read word clusters in the `paths` format, and word lists."""

from pyseqlab.formats.text_input import open_text
from pyseqlab.storage.atomic import PathLike


def read_clusters(path: PathLike, *, encoding: str = "utf-8") -> dict[str, str]:
    """Read {word: bits} from lines of `bits<TAB>word<TAB>count`. The count is optional."""
    clusters = {}
    with open_text(path, encoding) as stream:
        for number, line in enumerate(stream.lines(), 1):
            bits, _, rest = line.rstrip("\r\n").partition("\t")
            bits, word = bits.strip(" \ufeff"), rest.partition("\t")[0]
            if word and bits and not bits.strip("01"):
                clusters[word.strip(" ") or word] = bits
            elif bits or rest.strip():
                raise stream.fault(number, "expected a string of 0s and 1s, a tab and a word")
        if not clusters:
            raise stream.fault(None, "there are no clusters in the file")
    return clusters


def read_word_list(path: PathLike, *, encoding: str = "utf-8") -> list[str]:
    """Read the entries of a file that has one on each line."""
    with open_text(path, encoding) as stream:
        return [word for line in stream.lines() if (word := line.strip(" \t\r\n\ufeff"))]
