"""The check that a step never waits for the device."""

import pytest
import torch

from tests.waits import Waited, no_waiting

WAITS = {
    "item": lambda x: x.sum().item(),
    "tolist": lambda x: x.tolist(),
    "bool": lambda x: bool(x.any()),
    "mask": lambda x: x[x > 0],
    "where": lambda x: torch.where(x > 0),
    "unique": lambda x: x.unique(),
    "repeats": lambda x: x.repeat_interleave(x.long()),
    "list": lambda x: x[[0, 1]],
    "tensor": lambda x: torch.tensor([1.0], device=x.device),
    "new_tensor": lambda x: x.new_tensor([1.0]),
    "to": lambda x: (2 * torch.rand(3)).to(x.device),
    "to like": lambda x: torch.rand(3).to(x),
    "host index": lambda x: x[torch.randperm(3)],
    "device draw": lambda x: float(torch.rand((), device=x.device)),
    "sent": lambda x: torch.rand(3).to(x.device, non_blocking=True).tolist(),
}


@pytest.mark.parametrize("name", WAITS)
def test_each_kind_of_wait_is_found(name):
    values = torch.ones(3)
    with pytest.raises(Waited), no_waiting(host_reads=True):
        WAITS[name](values)


def test_a_wait_in_the_backward_pass_is_found():
    values = torch.ones(3, requires_grad=True)
    values.register_hook(lambda gradient: gradient * gradient.sum().item())
    with pytest.raises(Waited), no_waiting():
        values.sum().backward()


def test_a_host_draw_is_read_only_where_that_is_allowed():
    with no_waiting(host_reads=True):
        float(2 * torch.rand(()))
    with pytest.raises(Waited), no_waiting():
        float(2 * torch.rand(()))


def test_work_that_is_only_queued_passes():
    values = torch.ones(3, requires_grad=True)
    with no_waiting():
        sent = torch.tensor([1.0, 2, 3]).to(values.device, non_blocking=True)
        (values.to(values.device) * sent).where(values > 0, 0).sum().backward()
    assert values.grad.tolist() == [1, 2, 3]
