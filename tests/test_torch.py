"""The CRF layer against pytorch-crf, numerical gradients and enumeration."""

import copy
import itertools
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import pyseqlab as sl
from tests.oracles import Enumeration

torch = pytest.importorskip("torch")

from pyseqlab.torch import CRF  # noqa: E402

EXAMPLES = Path(__file__).parent.parent / "docs" / "examples"
LABELS = ["O", "B-X", "I-X"]
HOLES = torch.tensor([[0, 1, 0, 1, 1], [1, 1, 1, 1, 0], [0, 0, 0, 0, 0], [0, 0, 1, 0, 0]])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def constrained():
    layer = CRF(3, batch_first=True, constraints=sl.span_constraints(LABELS, "iob2")).double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    return layer, torch.randn(4, 5, 3, dtype=torch.float64, requires_grad=True)


def partial_labels():
    allowed = torch.rand(4, 5, 3) < 0.5
    allowed[:, :, 1] = True
    return allowed


@pytest.mark.filterwarnings("ignore:.*uint8")
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("mask_type", [None, torch.bool])
def test_pytorch_crf_agrees(reduction, batch_first, mask_type):
    peer = pytest.importorskip("torchcrf").CRF(7, batch_first).double()
    ours = CRF(7, batch_first).double()
    ours.load_state_dict(peer.state_dict())
    assert (list(ours.state_dict()), repr(ours)) == (list(peer.state_dict()), repr(peer))
    emissions, tags = torch.randn(5, 9, 7, dtype=torch.float64), torch.randint(7, (5, 9))
    mask = torch.arange(9) < torch.tensor([9, 1, 4, 2, 9])[:, None]
    if not batch_first:
        emissions, tags, mask = (tensor.transpose(0, 1).contiguous() for tensor in (emissions, tags, mask))
    mask, weights, results = mask.to(mask_type) if mask_type else None, torch.randn(5).double(), []
    for layer in (ours, peer):
        likelihood = layer(emissions.requires_grad_(), tags, mask, reduction)
        gradients = torch.autograd.grad((likelihood * weights).sum(), [emissions, *layer.parameters()])
        with torch.no_grad():
            results.append((likelihood, layer(emissions, tags, mask, reduction), *gradients))
    torch.testing.assert_close(*results, rtol=1e-10, atol=1e-10)
    assert ours.decode(emissions, mask) == peer.decode(emissions, mask)


@pytest.mark.parametrize("reduction", ["none", "token_mean"])
@pytest.mark.parametrize("partial", [False, True])
def test_gradcheck(reduction, partial):
    layer, emissions = constrained()
    tags, names = partial_labels() if partial else torch.randint(2, (4, 5)), list(layer.state_dict())

    def likelihood(emissions, *parameters):
        values = dict(zip(names, parameters, strict=True))
        return torch.func.functional_call(layer, values, (emissions, tags, HOLES, reduction))

    assert torch.autograd.gradcheck(likelihood, (emissions, *layer.parameters()))


def test_holes_constraints_and_partial_labels_agree_with_enumeration():
    layer, emissions = constrained()
    allowed, (A, start, end) = partial_labels(), layer.decoder().transitions.tables()
    likelihoods, marginals = layer(emissions, allowed, HOLES, "none"), layer.marginals(emissions, HOLES)
    paths, listed = layer.decode(emissions, HOLES), layer.nbest(emissions, 1000, HOLES)
    assert (likelihoods[2], paths[2], listed[2]) == (0, [], [([], 0)])
    assert not marginals[HOLES == 0].any()
    for s in (0, 1, 3):
        kept = HOLES[s].bool()
        truth = Enumeration(A, emissions[s, kept].detach().numpy(), start, end)
        assert not any(pair == (0, 2) for path in truth.paths for pair in itertools.pairwise((0, *path)))
        chances = {path: np.exp(truth.scores[path] - truth.log_partition) for path in truth.paths}
        fitting = [p for path, p in chances.items() if allowed[s, kept][range(len(path)), path].all()]
        assert likelihoods[s].item() == pytest.approx(np.log(sum(fitting)))
        assert marginals[s, kept].numpy() == pytest.approx(truth.marginals)
        assert tuple(paths[s]) == truth.paths[0]
        assert {tuple(path): np.exp(score) for path, score in listed[s]} == pytest.approx(chances)


def test_the_label_minus_100_skips_as_a_mask_does():
    layer, emissions = constrained()
    tags = torch.randint(2, (4, 5))
    expected = layer(emissions, tags, HOLES, "token_mean")
    assert layer(emissions, tags.masked_fill(HOLES == 0, -100), None, "token_mean") == expected
    assert layer(emissions, tags.masked_fill(HOLES == 0, 99), HOLES.byte(), "token_mean") == expected
    nothing = layer(emissions, torch.full((4, 5), -100), None, "token_mean")
    assert nothing == 0
    assert not any(each.any() for each in torch.autograd.grad(nothing, [emissions, *layer.parameters()]))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("whole_layer", [False, True])
def test_any_float_type(dtype, whole_layer):
    layer, tags = CRF(3).to(dtype if whole_layer else torch.float32), torch.randint(3, (6, 2))
    emissions = torch.randn(6, 2, 3).to(dtype).requires_grad_()
    wide = emissions.detach().double().requires_grad_()
    found, expected = layer(emissions, tags), copy.deepcopy(layer).double()(wide, tags)
    (found + expected).backward()
    assert found.dtype == layer.transitions.dtype
    torch.testing.assert_close((found, emissions.grad), (expected.to(found.dtype), wide.grad.to(dtype)))
    assert layer.marginals(emissions).dtype == dtype
    assert layer.marginals(emissions).shape == emissions.shape


def test_a_pickled_layer_keeps_its_constraints():
    layer, emissions = constrained()
    emissions = emissions + torch.tensor([0, 0, 50])
    assert pickle.loads(pickle.dumps(layer)).decode(emissions) == [[1, 2, 2, 2, 2]] * 4


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"tags": torch.tensor([[0, 3]])}, ValueError, "position 1 of sequence 0 is 3"),
        ({"tags": torch.tensor([[-1, 0]])}, ValueError, "position 0 of sequence 0 is -1"),
        ({"tags": torch.tensor([[0, 2]])}, ValueError, "sequence 0 are impossible at position 1"),
        ({"tags": torch.zeros(1, 2, 3).bool()}, ValueError, "sequence 0 are impossible at position 0"),
        ({"tags": torch.zeros(1, 2)}, TypeError, "integers"),
        ({"tags": torch.tensor([[0], [0]])}, ValueError, "emissions and tags must match"),
        ({"mask": torch.ones(2, 1)}, ValueError, "emissions and mask must match"),
        ({"mask": torch.tensor([[1, -100]])}, ValueError, "0 and 1"),
        ({"emissions": torch.zeros(1, 2)}, ValueError, "dimension of 3"),
        ({"emissions": torch.zeros(1, 2, 4)}, ValueError, "is 3, got 4"),
        ({"emissions": torch.full((1, 2, 3), torch.nan)}, ValueError, "NaN"),
        ({"reduction": "most"}, ValueError, "invalid reduction"),
    ],
)
def test_bad_input_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        constrained()[0](**{"emissions": torch.zeros(1, 2, 3), "tags": torch.tensor([[0, 1]]), **change})


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="invalid number of tags"):
        CRF(0)
    with pytest.raises(ValueError, match="for 3 labels, not 4"):
        CRF(4, constraints=sl.span_constraints(LABELS, "iob2"))


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_the_example_network_learns(monkeypatch, capsys):
    run_example("train_bilstm_crf.py", monkeypatch)
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines() if "loss" in line]
    assert losses[-1] < losses[0] / 10


def test_the_example_mends_a_token_classifiers_spans(monkeypatch, capsys, tmp_path):
    """This classifier likes I-PER best at every token, and B-PER next."""
    transformers = pytest.importorskip("transformers")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ada", "love", "##lace"]
    transformers.BertTokenizer({piece: i for i, piece in enumerate(pieces)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=8, id2label={0: "O", 1: "I-PER", 2: "B-PER"}, **sizes)
    model = transformers.BertForTokenClassification(config)
    model.classifier.bias.data = torch.tensor([0.0, 20, 10])
    model.save_pretrained(tmp_path)
    run_example("decode_token_classifier.py", monkeypatch, "--model", tmp_path, "Ada Lovelace")
    assert capsys.readouterr().out == "0 12 PER Ada Lovelace\n"
