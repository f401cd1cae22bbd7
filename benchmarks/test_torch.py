"""The CRF layer beside pytorch-crf, on one thread, for 32 sequences of 128."""

import pytest

torch = pytest.importorskip("torch")
torchcrf = pytest.importorskip("torchcrf")

from pyseqlab.torch import CRF  # noqa: E402

N, T = 32, 128


def problem(K):
    torch.manual_seed(K)
    torch.set_num_threads(1)
    ours, peer = CRF(K, batch_first=True), torchcrf.CRF(K, batch_first=True)
    ours.load_state_dict(peer.state_dict())
    emissions = torch.randn(N, T, K, requires_grad=True)
    return ours, peer, emissions, torch.randint(K, (N, T)), torch.ones(N, T, dtype=torch.bool)


@pytest.mark.parametrize("K", [9, 37])
def test_crf_layer_forward_and_backward(compare, K):
    ours, peer, emissions, tags, mask = problem(K)

    def gradients(layer):
        return torch.autograd.grad(-layer(emissions, tags, mask), [emissions, *layer.parameters()])

    peers = {"pytorch-crf": lambda: gradients(peer)}
    found = compare(lambda: gradients(ours), peers, target=15, count=N * T, rounds=30)
    torch.testing.assert_close(found, gradients(peer), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("K", [9, 37])
def test_crf_layer_decode(compare, K):
    ours, peer, emissions, _, mask = problem(K)
    peers = {"pytorch-crf": lambda: peer.decode(emissions, mask)}
    with torch.no_grad():
        paths = compare(lambda: ours.decode(emissions, mask), peers, target=20, count=N * T, rounds=30)
        assert paths == peer.double().decode(emissions.double(), mask)
