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


def test_second_derivatives_are_refused():
    layer, emissions = constrained()
    with pytest.raises(RuntimeError, match="no second derivatives"):
        torch.autograd.grad(layer(emissions, torch.randint(2, (4, 5))), emissions, create_graph=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "query",
    [
        lambda layer, emissions, tags: layer(emissions, tags),
        lambda layer, emissions, tags: torch.tensor(layer.decode(emissions)),
        lambda layer, emissions, tags: layer.marginals(emissions),
    ],
)
def test_tracing_is_refused(query):
    layer, emissions = constrained()
    layer.requires_grad_(False)
    with pytest.raises(RuntimeError, match="cannot be traced"):
        torch.jit.trace(lambda *inputs: query(layer, *inputs), (emissions, torch.randint(2, (4, 5))))


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_an_overflow_spoils_its_own_sequence_only(value):
    peer, ours = pytest.importorskip("torchcrf").CRF(3, batch_first=True), CRF(3, batch_first=True)
    ours.load_state_dict(peer.state_dict())
    emissions, tags = torch.randn(3, 4, 3), torch.randint(2, (3, 4))
    emissions[1, 2], emissions[2, 0, 2] = value, -torch.inf
    found, expected = (layer(emissions, tags, reduction="none") for layer in (ours, peer))
    assert found.isnan().tolist() == [False, True, False]
    torch.testing.assert_close(found, expected, equal_nan=True)
    with pytest.warns(UserWarning, match="overflow"):
        assert ours.decode(emissions)[::2] == peer.decode(emissions)[::2]


def test_an_overflow_hides_no_fault_of_the_tags_or_the_parameters():
    layer, emissions = constrained()[0], torch.full((2, 2, 3), torch.nan)
    with pytest.raises(ValueError, match="sequence 1 are impossible"):
        layer(emissions, torch.tensor([[0, 1], [0, 2]]))
    layer.transitions.data[0, 0] = torch.nan
    with pytest.raises(ValueError, match="A holds NaN"):
        layer(emissions, torch.tensor([[0, 1], [0, 1]]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("weights", [[1.0, 1.0], [0.001, 1.0]])
def test_a_grad_scaler_skips_the_steps_that_it_does_with_pytorch_crf(weights):
    """The first steps overflow in the scaled gradient, and the third in the emissions too."""
    results = []
    for kind in CRF, pytest.importorskip("torchcrf").CRF:
        torch.manual_seed(0)
        network, layer = torch.nn.Linear(4, 3), kind(3)
        inputs, tags, scales = torch.randn(5, 2, 4), torch.randint(3, (5, 2)), []
        parameters = [*network.parameters(), *layer.parameters()]
        optimizer, scaler = torch.optim.SGD(parameters, 0.01), torch.amp.GradScaler("cpu")
        for step in range(10):
            emissions = network(inputs * (1e9 if step == 2 else 1)).half()
            loss = -layer(emissions, tags, reduction="none").half() * torch.tensor(weights).half()
            optimizer.zero_grad()
            scaler.scale(loss.float().sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            scales.append(scaler.get_scale())
        assert scales[0] > scales[-2] == scales[-1]
        results.append((scales, parameters))
    torch.testing.assert_close(*results, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "saved", [[], ["transitions"], ["transitions", "start_transitions", "end_transitions"]]
)
def test_from_pretrained_initialises_what_the_checkpoint_lacks(tmp_path, saved):
    transformers = pytest.importorskip("transformers")

    class Network(transformers.BertPreTrainedModel):
        def __init__(self, config):
            super().__init__(config)
            self.head, self.crf = torch.nn.Linear(2, 30), CRF(30)
            self.crf.transitions.data.fill_(7)
            self.post_init()

    network = Network(transformers.BertConfig())
    assert (network.crf.transitions == 7).all()
    kept = {key: value for key, value in network.state_dict().items() if key[4:] in saved or "head" in key}
    network.save_pretrained(tmp_path, state_dict=kept)
    for name, parameter in Network.from_pretrained(tmp_path).crf.named_parameters():
        if name in saved:
            assert torch.equal(parameter, getattr(network.crf, name))
        else:
            assert -0.1 <= parameter.min() < -0.05 < 0.05 < parameter.max() <= 0.1
            assert len(parameter.unique()) > 25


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
