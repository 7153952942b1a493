import copy
import threading

import pytest
import torch

from unilab.training.row_threads import row_threads


def network():
    torch.manual_seed(0)
    layers = torch.nn.Linear(5, 16), torch.nn.ELU(inplace=True), torch.nn.Linear(16, 3)
    return torch.nn.Sequential(*layers).double()


def outputs_and_gradients(net, rows):
    batch, target = torch.randn(
        rows, 8, generator=torch.Generator().manual_seed(1), dtype=torch.double
    ).split([5, 3], dim=1)
    output = net(batch)
    return [output, *torch.autograd.grad(((output - target) ** 2).mean(), list(net.parameters()))]


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("rows", [7, 513, 4099])
def test_gradients_equal_those_of_the_whole_batch_and_repeat(rows, count):
    net = network()
    whole = outputs_and_gradients(net, rows)
    with row_threads([net], count):
        first, second = outputs_and_gradients(net, rows), outputs_and_gradients(net, rows)
    torch.testing.assert_close(first, whole, rtol=1e-12, atol=1e-12)
    assert all(map(torch.equal, first, second))


def test_parts_run_at_the_same_time():
    net, meeting, sizes = network(), threading.Barrier(2, timeout=30), []

    def meet(_, args):
        meeting.wait()
        sizes.append(len(args[0]))

    net[0].register_forward_pre_hook(meet)
    with row_threads([net], 2):
        outputs_and_gradients(net, 1000)
    assert sizes == [500, 500]


def test_an_error_in_a_part_is_raised_and_leaves_all_as_it_was():
    net, threads = network(), torch.get_num_threads()
    with pytest.raises(RuntimeError, match="shapes"), row_threads([net], 2):
        net(torch.zeros(1000, 4, dtype=torch.double))
    assert torch.get_num_threads() == threads
    assert all(
        map(
            torch.equal,
            outputs_and_gradients(copy.deepcopy(net), 999),
            outputs_and_gradients(net, 999),
        )
    )
