import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from blindside.attacks import Attack, Noise, Task
from blindside.core.budget import levels, parse_eps
from blindside.errors import InputError
from tests import toys

ALL_GREYS = (torch.arange(256) / 255).view(1, 1, 16, 16).repeat(1, 3, 1, 1)


class Add(Attack):
    def __init__(self, amount, dtype=torch.float32):
        self.amount, self.dtype = amount, dtype

    def perturb(self, images, task):
        return images.add_(self.amount).to(self.dtype)


@pytest.mark.parametrize(
    ("text", "whole"), [("16/255", 16), (" 8 / 255", 8), (0.0627, 16), ("0.05", 12), (0, 0), ("1e-2", 2)]
)
def test_eps_is_read_as_whole_levels(text, whole):
    assert levels(parse_eps(text)) == whole


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (16, "write 16/255"),
        (1, "write 1/255"),
        ("-1/255", "less than"),
        (0.001, "less than"),
        ("1/0", "not a number"),
    ],
)
def test_a_bad_eps_is_refused_with_the_right_spelling(text, words):
    with pytest.raises(InputError, match=words):
        parse_eps(text)


@given(
    st.integers(0, 254),
    st.sampled_from([-1, 1]),
    st.sampled_from([torch.float32, torch.float16, torch.bfloat16]),
)
def test_every_grey_level_reaches_the_budget_and_never_passes_it(budget, direction, dtype):
    clean = ALL_GREYS.clone()
    with torch.autocast("cpu"):
        delivered = Add(direction * (budget + 2) / 255, dtype)(clean, Task(budget / 255))
    assert torch.equal(clean, ALL_GREYS)
    assert torch.equal(delivered, ((ALL_GREYS * 255).round() + direction * budget).clamp(0, 255) / 255)


def test_nan_is_rejected():
    with pytest.raises(InputError, match="attack add produced NaN"):
        Add(float("nan"))(ALL_GREYS, Task(16 / 255))


def test_an_images_noise_does_not_depend_on_its_batch():
    images, state = toys.random_images(3), torch.get_rng_state()
    together = Noise()(images, Task(16 / 255, seeds=[5, 6, 7]))
    assert torch.equal(together[2:], Noise()(images[2:], Task(16 / 255, seeds=[7])))
    assert not torch.equal(together[2:], Noise()(images[2:], Task(16 / 255, seeds=[8])))
    assert torch.equal(torch.get_rng_state(), state)
