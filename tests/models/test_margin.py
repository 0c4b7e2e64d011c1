import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from torch.nn import functional as F

from blindside.models.margin import MarginHead


def loss(head, features, labels):
    return F.cross_entropy(head.with_margin(head(features), labels), labels, reduction="none")


def loss_by_angles(weight, feature, label, scale, margin):
    """Eq. 7 for one image, through the angles themselves, in float64."""
    angles = np.arccos(weight @ feature / np.linalg.norm(weight, axis=1) / np.linalg.norm(feature))
    if angles[label] + margin < math.pi:
        angles[label] += margin
    return logsumexp(scale * np.cos(angles)) - scale * np.cos(angles[label])


@given(st.integers(0, 1000), st.floats(0, 1.5), st.floats(1, 64))
def test_loss_matches_an_independent_implementation(seed, margin, scale):
    torch.manual_seed(seed)
    head, features, labels = MarginHead(4, 5, scale, margin), torch.randn(16, 4), torch.randint(5, (16,))
    weight = head.weight.detach().double().numpy()
    expected = [
        loss_by_angles(weight, *one, scale, margin)
        for one in zip(features.double().numpy(), labels, strict=True)
    ]
    assert loss(head, features, labels).tolist() == pytest.approx(expected, abs=1e-3)


def test_no_margin_is_scaled_cosine_cross_entropy():
    head, features, labels = MarginHead(8, 3, margin=0), torch.randn(6, 8), torch.arange(6) % 3
    cosines = F.cosine_similarity(features[:, None], head.weight[None], dim=2)
    torch.testing.assert_close(
        loss(head, features, labels), F.cross_entropy(16 * cosines, labels, reduction="none")
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_loss_and_gradients_are_finite_at_both_poles(dtype):
    head = MarginHead(2, 2)
    head.weight.data = torch.eye(2)
    features = torch.tensor([[1, 0], [-1, 0]], dtype=dtype, requires_grad=True)
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
        assert head(features).tolist() == [[16, 0], [-16, 0]]
        assert head(features).dtype == torch.float32
        losses = loss(head, features, torch.tensor([0, 0]))
    losses.sum().backward()
    assert all(one.isfinite().all() for one in (losses, features.grad, head.weight.grad))
