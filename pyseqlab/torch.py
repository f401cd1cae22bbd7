"""A linear-chain CRF layer for PyTorch, which can replace pytorch-crf's.

The recursions run in pyseqlab's decoder, on the CPU and in float64. The gradient of log Z is the marginals
and the expected transition counts, so no graph is built over the positions of a sequence.
"""

import contextlib
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from pyseqlab._core._chain import Transitions
from pyseqlab.decoder import Decoder, Floats
from pyseqlab.errors import NoPathError, warn

__all__ = ["CRF", "SKIPPED"]

SKIPPED = -100
"""A position with this tag is left out, as in `torch.nn.CrossEntropyLoss`."""

_REDUCTIONS = ("none", "sum", "mean", "token_mean")


class CRF(nn.Module):
    """A conditional random field over a network's scores, with the interface of `torchcrf.CRF`.

    Emissions have shape (T, N, num_tags), and tags and masks (T, N). A position whose mask is 0 is skipped,
    wherever it stands: its two neighbours follow one another. Tensors may have any float type and be on any
    device. They are copied to the CPU if need be, and results are copied back.

    Parameters
    ----------
    num_tags : int
        The number of labels.
    batch_first : bool
        Whether the first two axes are (N, T) instead.
    constraints : (A, start, end), optional
        Fixed scores that are added to the learned ones, with -inf for what is forbidden, as
        `pyseqlab.span_constraints` gives them. They are not part of the `state_dict`.
    n_jobs : int
        The number of threads for a batch, or -1 for one per core. It never changes a result.

    Attributes
    ----------
    transitions : Parameter of shape (num_tags, num_tags)
        The score of label i followed by label j.
    start_transitions, end_transitions : Parameter of shape (num_tags,)
        The scores of the first and the last label.

    References
    ----------
    Lafferty, McCallum and Pereira (2001), Conditional random fields.
    """

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        constraints: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        if num_tags <= 0:
            raise ValueError(f"invalid number of tags: {num_tags}")
        super().__init__()
        self.num_tags, self.batch_first, self.n_jobs = num_tags, batch_first, n_jobs
        self.constraints = None if constraints is None else Transitions(*constraints).tables()
        if self.constraints and len(self.constraints[0]) != num_tags:
            raise ValueError(f"the constraints are for {len(self.constraints[0])} labels, not {num_tags}")
        self.start_transitions = nn.Parameter(torch.zeros(num_tags))
        self.end_transitions = nn.Parameter(torch.zeros(num_tags))
        self.transitions = nn.Parameter(torch.zeros(num_tags, num_tags))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw every transition score uniformly from -0.1 to 0.1."""
        for parameter in (self.start_transitions, self.end_transitions, self.transitions):
            nn.init.uniform_(parameter, -0.1, 0.1)
        self._lacks_values = self.transitions.is_meta

    def __getattr__(self, name: str) -> Any:
        # Hugging Face's from_pretrained builds a model without values, and initialises only layers that it
        # knows. It asks each layer for this flag just before, and has put it on the parameters it loaded.
        if name == "_is_hf_initialized" and vars(self).get("_lacks_values"):
            for parameter in self.parameters():
                if not getattr(parameter, name, False):
                    nn.init.uniform_(parameter, -0.1, 0.1)
        return super().__getattr__(name)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    @torch.compiler.disable
    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """Return the log likelihood of the tags. Its negative is the loss.

        `tags` has a label for each position, or -100 to skip it. For partial labels, it is instead a bool
        tensor in the shape of `emissions` that is true for each label that a position may take.

        `reduction` is "none" for one number per sequence, "sum", "mean" over sequences, or "token_mean" over
        the positions that are not skipped.
        """
        if reduction not in _REDUCTIONS:
            raise ValueError(f"invalid reduction: {reduction}; it must be one of {', '.join(_REDUCTIONS)}")
        kept = self._kept(emissions, mask)
        gold, kept = self._gold(emissions, tags, kept)
        likelihoods = self._likelihoods(self._batch_major(emissions), gold, kept)
        if reduction == "none":
            return likelihoods
        if reduction == "mean":
            return likelihoods.mean()
        return likelihoods.sum() / max(1, int(kept.sum())) if reduction == "token_mean" else likelihoods.sum()

    def _likelihoods(self, B: Tensor, gold: NDArray[Any], kept: NDArray[np.bool_]) -> Tensor:
        """Score each sequence. One whose emissions overflowed gets NaN, so that a step can be skipped."""
        tables = self.transitions, self.start_transitions, self.end_transitions
        wants_gradient = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in (B, *tables))
        with contextlib.suppress(ValueError):
            return _LogLikelihood.apply(B, *tables, self, gold, kept, wants_gradient)
        # With harmless emissions, this raises the error again if the tags or the parameters are at fault.
        _LogLikelihood.apply(torch.zeros_like(B), *tables, self, gold, kept, False)
        if len(B) == 1:
            return (B.sum((1, 2)) + sum(table.sum().to(B.device) for table in tables)) * torch.nan
        return torch.cat([self._likelihoods(B[[i]], gold[[i]], kept[[i]]) for i in range(len(B))])

    @torch.compiler.disable
    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """Return the best path of each sequence, with a label for each position that the mask keeps."""
        kept, B = self._kept(emissions, mask), _to_numpy(self._batch_major(emissions))
        try:
            paths, _ = self.decoder().viterbi_batch(B, mask=kept, n_jobs=self.n_jobs)
        except ValueError:  # Many networks decode at each step of training, which must survive an overflow.
            B = np.where(np.isfinite(B.max(axis=2, keepdims=True)), B, 0)
            paths, _ = self.decoder().viterbi_batch(B, mask=kept, n_jobs=self.n_jobs)
            warn("some emissions are NaN or infinite, as after an overflow, so their paths mean nothing")
        return [path[row].tolist() for path, row in zip(paths, kept, strict=True)]

    @torch.compiler.disable
    def nbest(
        self, emissions: Tensor, n: int, mask: Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """List for each sequence up to n pairs of a path and its log probability, best first."""
        kept, B = self._kept(emissions, mask), _to_numpy(self._batch_major(emissions))
        decoder = self.decoder()
        log_z = decoder.log_partition_batch(B, mask=kept, n_jobs=self.n_jobs).tolist()
        return [
            [(path.tolist(), score - total) for path, score in decoder.nbest(scores[row], n)]
            for scores, row, total in zip(B, kept, log_z, strict=True)
        ]

    @torch.compiler.disable
    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return each label's probability at each position, or 0 where it is skipped. It has no gradient."""
        kept, B = self._kept(emissions, mask), _to_numpy(self._batch_major(emissions))
        marginals = self.decoder().marginals_batch(B, mask=kept, n_jobs=self.n_jobs)
        return self._batch_major(_to_tensor(marginals, emissions)).contiguous()

    def decoder(self) -> Decoder:
        """Return a `pyseqlab.Decoder` of the present scores, which works on numpy arrays without PyTorch."""
        A, start, end = self._tables(self.transitions, self.start_transitions, self.end_transitions)
        return Decoder(A, start=start, end=end)

    def _tables(self, *learned: Tensor) -> list[Floats]:
        """Copy A, start and end, and add the constraints."""
        fixed = self.constraints or (0.0, 0.0, 0.0)
        return [_to_numpy(a).astype(np.float64) + b for a, b in zip(learned, fixed, strict=True)]

    def _batch_major(self, tensor: Tensor) -> Tensor:
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _kept(self, emissions: Tensor, mask: Tensor | None) -> NDArray[np.bool_]:
        """Check the shapes, and return an (N, T) array of the positions that count."""
        if emissions.dim() != 3:
            raise ValueError(f"emissions must have dimension of 3, got {emissions.dim()}")
        if emissions.size(2) != self.num_tags:
            raise ValueError(
                f"expected last dimension of emissions is {self.num_tags}, got {emissions.size(2)}"
            )
        if mask is None:
            return np.ones(self._batch_major(emissions).shape[:2], bool)
        _check_shape("mask", mask, emissions.shape[:2])
        given = _to_numpy(self._batch_major(mask))
        kept: NDArray[np.bool_] = given.astype(bool, order="C")
        if not np.array_equal(kept, given):
            raise ValueError("mask must hold only booleans, or 0 and 1")
        return kept

    def _gold(
        self, emissions: Tensor, tags: Tensor, kept: NDArray[np.bool_]
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Check the tags. Return a batch-major copy, and the positions that neither they nor `kept` skip."""
        partial = tags.dim() == 3 and tags.dtype == torch.bool
        _check_shape("tags", tags, emissions.shape if partial else emissions.shape[:2])
        if tags.is_floating_point():
            raise TypeError(f"tags must hold integers, or booleans for partial labels, not {tags.dtype}")
        gold = _to_numpy(self._batch_major(tags)).astype(bool if partial else np.int64, order="C")
        if partial:
            return gold, kept
        kept = kept & (gold != SKIPPED)
        if (wrong := kept & ((gold < 0) | (gold >= self.num_tags))).any():
            sequence, position = np.argwhere(wrong)[0]
            raise ValueError(
                f"the tag at position {position} of sequence {sequence} is {gold[sequence, position]}, "
                f"but must be 0 to {self.num_tags - 1}, or {SKIPPED} to skip it"
            )
        return gold, kept


class _Likelihoods(NamedTuple):
    """Each sequence's log likelihood, its gradient by B, and the weighted sum of its gradients by A."""

    values: Floats
    by_emissions: Floats
    by_transitions: Floats


class _Sequences:
    """One batch as numpy arrays. A log likelihood is the gold paths' log total less that of all paths."""

    def __init__(
        self, tables: list[Floats], B: Floats, gold: NDArray[Any], kept: NDArray[np.bool_], n_jobs: int | None
    ) -> None:
        self.A, self.start, self.end = tables
        self.decoder = Decoder(self.A, start=self.start, end=self.end)
        self.B, self.gold, self.kept, self.n_jobs = B, gold, kept, n_jobs
        # These list the kept positions end to end, and those that begin and end a sequence.
        lengths = kept.sum(axis=1)
        self.sequences = np.arange(len(kept)).repeat(lengths)
        self.positions = np.flatnonzero(kept) - self.sequences * kept.shape[1]
        self.lasts = lengths.cumsum()[lengths > 0] - 1
        self.firsts = self.lasts + 1 - lengths[lengths > 0]

    def values(self) -> Floats:
        log_z = self.decoder.log_partition_batch(self.B, mask=self.kept, n_jobs=self.n_jobs)
        return (self._partial_posteriors(None)[0] if self.gold.ndim == 3 else self._path_scores()) - log_z

    def with_gradients(self, weights: Floats | None = None) -> _Likelihoods:
        log_z, marginals, counts = self._posteriors(self.B, weights)
        if self.gold.ndim == 3:
            gold_log_z, gold_marginals, gold_counts = self._partial_posteriors(weights)
            return _Likelihoods(gold_log_z - log_z, gold_marginals - marginals, gold_counts - counts)
        labels, K = self.gold[self.kept], len(self.A)
        by_emissions = np.negative(marginals, out=marginals)
        by_emissions[self.sequences, self.positions, labels] += 1
        shares = np.ones(len(labels)) if weights is None else weights[self.sequences]
        shares[self.lasts] = 0  # No transition leads from one sequence to the next.
        seen = np.bincount(labels[:-1] * K + labels[1:], shares[:-1], K * K).reshape(K, K)
        return _Likelihoods(self._path_scores() - log_z, by_emissions, seen - counts)

    def _posteriors(self, B: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
        return self.decoder.posteriors_batch(B, mask=self.kept, weights=weights, n_jobs=self.n_jobs)

    def _partial_posteriors(self, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
        try:
            return self._posteriors(np.where(self.gold, self.B, -np.inf), weights)
        except NoPathError as error:
            raise _forbidden(error.sequence, error.position) from None

    def _path_scores(self) -> Floats:
        labels = self.gold[self.kept]
        terms = self.A.take(np.roll(labels, 1) * len(self.A) + labels)
        terms[self.firsts] = self.start[labels[self.firsts]]
        terms[self.lasts] += self.end[labels[self.lasts]]
        terms += self.B[self.sequences, self.positions, labels]
        if terms.min(initial=0) == -np.inf:
            raise _forbidden(self.sequences[terms.argmin()], self.positions[terms.argmin()])
        return np.bincount(self.sequences, terms, len(self.kept)).astype(np.float64)


class _LogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        emissions: Tensor,
        transitions: Tensor,
        start: Tensor,
        end: Tensor,
        layer: CRF,
        gold: NDArray[Any],
        kept: NDArray[np.bool_],
        wants_gradient: bool,
    ) -> Tensor:
        tables = layer._tables(transitions, start, end)
        batch = _Sequences(tables, _to_numpy(emissions), gold, kept, layer.n_jobs)
        if wants_gradient:
            ctx.save_for_backward(emissions, transitions)
            ctx.batch, ctx.likelihoods = batch, batch.with_gradients()
        values = ctx.likelihoods.values if wants_gradient else batch.values()
        dtype = torch.promote_types(emissions.dtype, transitions.dtype)
        return torch.tensor(values, dtype=dtype, device=emissions.device)

    @staticmethod
    @np.errstate(invalid="ignore")  # A scaled loss may have overflowed.
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("the CRF layer has no second derivatives, so create_graph must be False")
        emissions, transitions = ctx.saved_tensors
        batch, likelihoods, weights = ctx.batch, ctx.likelihoods, _to_numpy(gradient).astype(np.float64)
        # The counts were summed with equal weights. Only a loss that weighs sequences needs a second pass.
        # If a weight overflowed, it is taken for all, so that the gradient is not finite either.
        if len(weights) and ((weights == weights[0]).all() or not np.isfinite(weights).all()):
            by_transitions = weights[np.abs(weights).argmax()] * likelihoods.by_transitions
        else:
            by_transitions = batch.with_gradients(weights).by_transitions
        by_start, by_end = (
            weights[batch.sequences[at]] @ likelihoods.by_emissions[batch.sequences[at], batch.positions[at]]
            for at in (batch.firsts, batch.lasts)
        )
        by_emissions = _to_tensor(likelihoods.by_emissions, emissions) * gradient[:, None, None]
        by_tables = (_to_tensor(array, transitions) for array in (by_transitions, by_start, by_end))
        return by_emissions, *by_tables, None, None, None, None


def _to_numpy(tensor: Tensor) -> Any:
    """Give a tensor to numpy, as a view if it is on the CPU. Narrow floats are widened for numpy."""
    if torch.jit.is_tracing():
        raise RuntimeError("the CRF layer cannot be traced: trace the network alone, and then call the layer")
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()


def _to_tensor(array: Floats, other: Tensor) -> Tensor:
    """Give an array the type of `other`, and only then its device, since some devices lack float64."""
    return torch.from_numpy(array).to(other.dtype).to(other.device)


def _check_shape(name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise ValueError(
            f"the first two dimensions of emissions and {name} must match: "
            f"{name} must have shape {tuple(shape)}, not {tuple(tensor.shape)}"
        )


def _forbidden(sequence: int | None, position: int) -> ValueError:
    return ValueError(
        f"the tags of sequence {sequence} are impossible at position {position}: "
        "the constraints or a score of -inf forbid them, or they allow no label there"
    )
