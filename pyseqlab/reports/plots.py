"""Draw learning curves and confusion matrices. These need matplotlib, from the `plot` extra."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyseqlab.errors import import_extra
from pyseqlab.metrics import Tally
from pyseqlab.reports.evaluation import Evaluation
from pyseqlab.storage.atomic import PathLike, check_writable, write_atomically
from pyseqlab.text.printing import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_TYPES = ("png", "svg", "pdf")
LABELS_SHOWN = 30

_CURVES = {
    "train": "train",
    "dev": "dev",
    "dev_plain": "dev, plain weights",
    "dev_averaged": "dev, averaged weights",
    "dev_f1": "dev, span F1",
}


def check_picture(path: PathLike) -> str:
    """Give a picture's type, or raise at once the error that drawing it would meet."""
    kind = os.path.splitext(path)[1][1:].lower()
    if kind not in PICTURE_TYPES:
        raise ValueError(f"{os.fspath(path)}: end a picture's name in .{', .'.join(PICTURE_TYPES)}")
    check_writable(path)
    _new_figure(1, 1)
    return kind


def plot_learning_curves(
    history: Sequence[Mapping[str, Any]],
    path: PathLike | None = None,
    *,
    levels: Mapping[str, float] | None = None,
    title: str = "Learning curves",
) -> "Figure":
    """Draw a model's `history_`, with a level line for each accuracy in `levels`, and save it to `path`."""
    curves = {key: [record for record in history if key in record] for key in _CURVES}
    if not any(curves.values()):
        raise ValueError("there are no scores to plot: use a model that trains in passes, with dev data")
    figure = _new_figure(9, 4.5)
    axes = figure.add_subplot()
    for key, records in curves.items():
        scores = [100 * (r[key].accuracy if isinstance(r[key], Tally) else r[key]) for r in records]
        if scores:
            name = "train, plain weights" if key == "train" and curves["dev_plain"] else _CURVES[key]
            marker = "o" if len(scores) <= 30 else ""
            axes.plot([record["pass"] for record in records], scores, marker=marker, markersize=4, label=name)
    for name, accuracy in (levels or {}).items():
        axes.axhline(100 * accuracy, color="0.35", linestyle="--", label=_drawable(name))
    axes.set_title(_drawable(title), **_plain_style())
    axes.set(xlabel="Pass", ylabel="Accuracy or F1 (%)" if curves["dev_f1"] else "Accuracy (%)")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.grid(alpha=0.3)
    for text in axes.legend(loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
        text.set(**_plain_style())
    return _save(figure, path)


def plot_confusions(evaluation: Evaluation, path: PathLike | None = None) -> "Figure":
    """Draw a confusion matrix, and save it to `path`. Past `LABELS_SHOWN`, the rarest labels are pooled."""
    labels = list(evaluation.labels)
    figure = _new_figure(1, 1)
    from matplotlib.colors import PowerNorm

    shown = map(str, labels[: LABELS_SHOWN + 1])
    names = [_drawable(name if len(name) <= 60 else f"{name[:28]}...{name[-28:]}") for name in shown]
    pooled = len(labels) > LABELS_SHOWN + 1
    if pooled:
        names[LABELS_SHOWN:] = [f"({len(labels) - LABELS_SHOWN:,} others)"]
    n, index = len(names), {label: min(i, len(names) - 1) for i, label in enumerate(labels)}
    counts = np.zeros((n, n), int)
    for (gold, predicted), count in evaluation.counts.items():
        counts[index[gold], index[predicted]] += count
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    cell = max(0.36, 0.065 * len(str(counts.max())) + 0.08)
    side = max(4, cell * n + 0.08 * max(map(len, names)) + 1)
    figure.set_size_inches(side + 1.2, side)
    axes = figure.add_subplot()
    # A square-root scale keeps rare mistakes visible beside a diagonal near 100%.
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100))
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 40 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", size=7, color=colour)
    axes.set_xticks(range(n), names, **_plain_style())
    for text in axes.get_xticklabels():
        text.set_rotation(90 if len(text.get_text()) > 2 else 0)  # On its side, ^ would read as <.
    axes.set_yticks(range(n), names, **_plain_style())
    note = "\nThe last cell pools right and wrong answers among the rarer labels" if pooled else ""
    axes.set(
        xlabel="Predicted" + note, ylabel="Gold", title=f"Confusions, accuracy {evaluation.accuracy:.2%}"
    )
    figure.colorbar(image, label="Share of the gold label (%)", shrink=0.7, ticks=[0, 1, 5, 20, 50, 100])
    return _save(figure, path)


def _new_figure(width: float, height: float) -> "Figure":
    """Make a figure that has no window, so that drawing works anywhere and changes no global state."""
    import_extra("matplotlib.figure", "plot", "drawing")
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=130, layout="constrained")


@functools.cache
def _font_files() -> dict[str, str]:
    """List the default font, then one face of each installed family. matplotlib tries them in order."""
    from matplotlib import font_manager

    default = font_manager.FontProperties()
    fonts = font_manager.fontManager.ttflist
    plain = (font for font in fonts if (font.weight, font.style) == (400, "normal"))
    # The Last Resort font claims every character, and draws a box for each.
    others = {font.name: font.fname for font in plain if "Last" not in font.name}
    return {default.get_family()[0]: font_manager.findfont(default), **dict(sorted(others.items()))}


def _plain_style() -> dict[str, Any]:
    """Give the style of a user's text: any font that has its characters, and never mathematics."""
    return {"fontfamily": list(_font_files()), "parse_math": False, "usetex": False}


def _drawable(text: str) -> str:
    """Replace each character that no font has by its code, since matplotlib would draw them all alike."""
    from matplotlib.font_manager import get_font

    def is_known(char: str) -> bool:
        return any(get_font(path).get_char_index(ord(char)) for path in _font_files().values())

    return "".join(char if is_known(char) else f"<U+{ord(char):04X}>" for char in printable(text))


def _save(figure: "Figure", path: PathLike | None) -> "Figure":
    if path is not None:
        kind = check_picture(path)
        with write_atomically(path) as file:
            figure.savefig(file, format=kind)
    return figure
