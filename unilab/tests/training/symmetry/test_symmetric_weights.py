"""Networks whose weights are tied by a mirror."""

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from unilab.errors import ConfigError
from unilab.runs.cfg import PpoCfg
from unilab.training.algorithms.networks import build_actor
from unilab.training.symmetry import SignedPermutation, SymmetricWeights

INPUTS = SignedPermutation(torch.tensor([0, 1, 4, 5, 2, 3]), torch.tensor([1.0, -1, 1, -1, 1, -1]))
OUTPUTS = SignedPermutation(torch.tensor([1, 0, 2, 3]), torch.tensor([-1.0, -1, -1, 1]))


def network(hidden=(64, 32)):
    torch.manual_seed(0)
    return build_actor(PpoCfg(actor_hidden_dims=hidden), {"actor": 6}, 4, {})


@pytest.mark.parametrize("outputs", [OUTPUTS, None])
def test_a_network_stays_symmetric_while_it_learns_something_that_is_not(outputs):
    model = network()
    tie = SymmetricWeights(model, INPUTS, outputs)
    tie.project_weights()
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.01), []
    x = torch.randn(256, 6) * torch.arange(1, 7) + 1
    for _ in range(30):
        model.update_normalization({"actor": x})
        tie.project_normalizer()
        model({"actor": x}, stochastic_output=True)
        losses.append(-model.get_output_log_prob(x[:, :4]).mean())
        optimizer.zero_grad()
        losses[-1].backward()
        tie.project_gradients()
        optimizer.step()
    assert losses[-1] < losses[0] - 1
    y = model({"actor": x})
    assert y.std(0).min() > 0.01
    torch.testing.assert_close(model({"actor": INPUTS(x)}), outputs(y) if outputs else y)
    flat = parameters_to_vector(model.parameters())
    torch.testing.assert_close(flat[tie.index] * tie.sign, flat)
    if outputs:
        torch.testing.assert_close(outputs.unsigned()(model.output_std), model.output_std)


def test_tying_keeps_the_initial_variance_and_noise():
    model = network((256, 256))
    weight, noise = model.mlp[2].weight, model.distribution.log_std_param
    before = weight.std().item(), noise.tolist()
    SymmetricWeights(model, INPUTS, OUTPUTS).project_weights()
    assert weight.std().item() == pytest.approx(before[0], rel=0.02)
    assert noise.tolist() == before[1]


def test_the_normalizer_holds_the_statistics_of_samples_and_their_images():
    model, x = network(), torch.randn(100, 6) * torch.arange(1, 7) + torch.arange(6)
    tie = SymmetricWeights(model, INPUTS, OUTPUTS)
    for batch in x.split(20):
        model.update_normalization({"actor": batch})
        tie.project_normalizer()
    both = torch.cat([x, INPUTS(x)])
    torch.testing.assert_close(model.obs_normalizer.mean, both.mean(0))
    torch.testing.assert_close(model.obs_normalizer.std, both.std(0, correction=0))


def test_an_odd_width_is_refused():
    with pytest.raises(ConfigError, match=r"one has 33.*actor_hidden_dims"):
        SymmetricWeights(network((64, 33)), INPUTS, OUTPUTS)
