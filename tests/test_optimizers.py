import torch

from blindside.optimizers import OrthogonalAdam


def test_a_convolution_takes_the_steps_of_torchs_muon_on_its_matrix():
    torch.manual_seed(0)
    kernel = torch.zeros(6, 4, 3, 3).contiguous(memory_format=torch.channels_last).requires_grad_()
    matrix = torch.zeros(6, 36, requires_grad=True)
    ours = OrthogonalAdam([kernel], lr=0.1)
    theirs = torch.optim.Muon([matrix], lr=0.1, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        matrix.grad = torch.randn(6, 36)
        kernel.grad = matrix.grad.view(6, 4, 3, 3).clone()
        ours.step()
        theirs.step()
    assert (kernel.flatten(1) - matrix).norm() < 0.03 * matrix.norm()  # torch's iterates in bf16


def test_a_bias_moves_by_the_rate_whatever_the_size_of_its_gradient():
    bias = torch.zeros(2, requires_grad=True)
    optimizer = OrthogonalAdam([bias], lr=0.1, momentum=0)
    optimizer.step(lambda: (bias @ torch.tensor([1e-3, -1e3])).backward())
    torch.testing.assert_close(bias.data, torch.tensor([-0.1, 0.1]))
