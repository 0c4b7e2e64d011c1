import pytest
import torch
from torch import nn

from blindside.attacks import GeneratorAttack, Task
from blindside.attacks.tiles import attack_in_tiles
from blindside.core.pixels import to_bytes
from blindside.models.generators import CGNC, GAP, Generator, ResNet, Targets, TextureTint, UNet
from blindside.objectives import Goal

TILE = 192


class Flat(Generator):
    """One level everywhere: the next of `levels` at each call."""

    def __init__(self, levels):
        super().__init__()
        self.levels, self.shapes = levels, []

    def perturb(self, images, eps, embeddings):
        self.shapes.append(images.shape[2:])
        return torch.full_like(images, self.levels[(len(self.shapes) - 1) % len(self.levels)] / 255)


def picture(height, width):
    """Noise that grows from left to right, so that tiles differ in their statistics."""
    noise = torch.rand(3, height, width, generator=torch.Generator().manual_seed(0))
    return to_bytes(0.5 + 0.8 * (noise - 0.5) * torch.linspace(0, 1, width))


def changes(generator, pixels, tile=TILE):
    """What tiles add to the pixels, and what one pass adds."""
    goal = Goal(torch.tensor([1]), targeted=True) if generator.targets else None
    attack, task = GeneratorAttack(generator), Task(16 / 255, goal=goal)
    tiled = attack_in_tiles(attack, pixels, task, tile, "cpu")
    return tiled.float() - pixels, to_bytes(attack(pixels[None] / 255, task))[0].float() - pixels


def lively(build):
    """A random network whose BatchNorm has seen images, or its output would hardly depend on its input."""
    torch.manual_seed(0)
    generator = build()
    if generator.condition:
        generator.aim(Targets(("a", "b"), (0, 1)), torch.randn(2, generator.embedding_dim))
    for layer in generator.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    generator(picture(64, 64).expand(2, -1, -1, -1) / 255, torch.tensor([0, 1]))
    return generator.eval()


def test_an_image_with_no_more_pixels_than_a_tile_takes_one_pass():
    assert torch.equal(*changes(lively(lambda: UNet(4, 1)), picture(TILE // 2, 2 * TILE)))


@pytest.mark.parametrize(
    ("height", "width", "tile"), [(193, 193, 192), (1, 40_000, 192), (415, 700, 223), (641, 1_153, 640)]
)
def test_tiles_keep_to_their_size_and_give_every_pixel_its_whole_share(height, width, tile):
    tiled, _ = changes(generator := Flat([16]), picture(height, width), tile)
    assert max(map(max, generator.shapes[:-1])) <= tile
    assert (tiled == 16).all()


def test_tiles_that_disagree_fade_into_each_other():
    tiled, _ = changes(Flat([16, -16]), picture(TILE, 300))
    assert (tiled.min(), tiled.max()) == (-16, 16)
    assert tiled.diff(dim=2).abs().max() == 2


@pytest.mark.parametrize(("height", "width"), [(224, 256), (229, 263)])
@pytest.mark.parametrize(
    "build",
    [lambda: ResNet(4, smooth=True), lambda: GAP(4), lambda: CGNC(4, 6, 0, embedding_dim=8, gain=4)],
    ids=["resnet", "gap", "cgnc"],
)
def test_convolutions_give_what_one_pass_gives_but_for_rounding(build, height, width):
    tiled, whole = changes(lively(build), picture(height, width))
    assert whole.std((1, 2)).min() > 1
    assert (tiled - whole).abs().max() <= 1
    assert (tiled != whole).float().mean() < 0.002


@pytest.mark.parametrize(
    ("build", "agreement"),
    [(lambda: TextureTint(8), 0.95), (lambda: CGNC(4, 2, embedding_dim=8), 0.99), (lambda: UNet(4, 1), 0.7)],
    ids=["texture-tint", "cgnc", "unet"],
)
def test_networks_that_pool_over_the_image_keep_their_pattern_and_strength(build, agreement):
    tiled, whole = changes(lively(build), picture(229, 263))
    assert torch.corrcoef(torch.stack([tiled.flatten(), whole.flatten()]))[0, 1] > agreement
    assert 0.95 < tiled.abs().mean() / whole.abs().mean() < 1.05
    assert tiled.abs().max() <= 16
