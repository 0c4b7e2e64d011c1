import json

import numpy as np
import open_clip
import pytest
import torch
from torch.nn import functional as F

from blindside.cli import main
from blindside.core.classes import STANDARD_TARGETS
from blindside.models import load_generator
from tests import released, toys

C_GSP = {key: shape for key, shape in released.CGNC_SHAPES.items() if not key.startswith("cross_att")}
C_GSP |= {"snlinear.weight_orig": (16, 1000), "snlinear.weight_v": (1000,)}
SHARED = {key: shape for key, shape in C_GSP.items() if not key.startswith(("snlinear", "alf_layer"))}
SHARED |= {
    "block1.1.weight": (64, 3, 7, 7),
    "block2.0.weight": (128, 64, 3, 3),
    "block3.0.weight": (256, 128, 3, 3),
}


def convert(state, folder, method, *options, name="model.pth"):
    torch.save(state, folder / name)
    main(
        ["convert", str(folder / name), "--method", method, "--out", str(folder / "g.safetensors"), *options]
    )
    return load_generator(folder / "g.safetensors")


def checkpoint(shapes):
    return released.fill(shapes, np.random.RandomState(0))


def run_published(state, images, code=None):
    """The documented layout, layer by layer from its own names, up to the last convolution."""

    def norm(values, name):
        return F.batch_norm(
            values, *(state[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        )

    def reflected(values, name):
        weight = state[f"{name}.weight"]
        return F.conv2d(
            F.pad(values, [weight.shape[-1] // 2] * 4, "reflect"), weight, state.get(f"{name}.bias")
        )

    def coded(values):
        return (
            values
            if code is None
            else torch.cat([values, code.view(1, -1, 1, 1).expand(1, -1, *values.shape[2:])], 1)
        )

    values = norm(reflected(coded(images), "block1.1"), "block1.2").relu()
    for name in ("block2", "block3"):
        values = norm(F.conv2d(coded(values), state[f"{name}.0.weight"], None, 2, 1), f"{name}.1").relu()
    for name in (f"resblock{number}.block" for number in range(1, 7)):
        inner = norm(reflected(values, f"{name}.1"), f"{name}.2").relu()
        values = values + norm(reflected(inner, f"{name}.6"), f"{name}.7")
    for name in ("upsampl1", "upsampl2"):
        values = norm(
            F.conv_transpose2d(values, state[f"{name}.0.weight"], None, 2, 1, 1), f"{name}.1"
        ).relu()
    return reflected(values, "blockf.1")[..., 1:, :-1]


def blurred(values):
    return F.conv2d(
        values, checkpoint({"alf_layer.weight": (3, 1, 3, 3)})["alf_layer.weight"], padding=1, groups=3
    )


def test_cgnc_gets_the_eight_standard_targets(tmp_path):
    (tmp_path / "tiny-wide.json").write_text(json.dumps(toys.TINY_CLIP_VIT | {"embed_dim": 512}))
    open_clip.add_model_config(tmp_path / "tiny-wide.json")
    torch.save(open_clip.create_model("tiny-wide").state_dict(), tmp_path / "clip.pt")
    state = {f"module.{key}": value for key, value in checkpoint(released.CGNC_SHAPES).items()}

    options = "--text-encoder", f"clip:tiny-wide@{tmp_path / 'clip.pt'}", "--surrogate", "tests.toys.Tint"
    generator = convert(state, tmp_path, "cgnc", *options)

    assert generator.targets.indices == STANDARD_TARGETS
    assert generator.targets.prompts[0] == "a photo of a sea_lion"
    assert generator.embeddings.shape == (8, 512)
    assert [parent.spec for parent in generator.provenance.surrogates] == ["tests.toys.Tint"]


def test_c_gsp_computes_what_its_layout_says(tmp_path):
    state, images = checkpoint(C_GSP), toys.random_images(1, 19)
    generator = convert(state, tmp_path, "c-gsp", "--targets", "fig", "7")
    weight, u, v = (state[f"snlinear.weight_{part}"] for part in ("orig", "u", "v"))
    expected = 16 / 255 * blurred(run_published(state, images, weight[:, 952] / (u @ weight @ v)).tanh())
    assert generator.targets.indices == (952, 7)
    torch.testing.assert_close(generator(images, torch.tensor([952])), expected)


@pytest.mark.parametrize(
    ("method", "name", "targets"),
    [
        ("bia", "netG_BIA+DA_0.pth", None),
        ("cd-ap", "netG_-1_img_res152_imagenet_0_rl.pth", None),
        ("cd-ap", "netG_99_img_vgg19_comics_0_rl.pth", (99,)),
        ("ttp", "netG_resnet50_IN_19_24.pth", (24,)),
    ],
)
def test_the_shared_layout_computes_what_it_says(tmp_path, method, name, targets):
    state, images = checkpoint(SHARED), toys.random_images(1, 19)
    generator = convert(state, tmp_path, method, name=name)
    drawn = (run_published(state, images).tanh() + 1) / 2
    expected = (blurred(drawn) if method == "ttp" else drawn) - images
    assert getattr(generator.targets, "indices", None) == targets
    torch.testing.assert_close(generator(images, eps=0.9), expected.clamp(-0.9, 0.9), atol=1e-4, rtol=0)


def test_a_file_that_does_not_fit_is_refused(tmp_path, refused):
    state = checkpoint(SHARED)
    with refused("as a checkpoint of cgnc"):
        convert(state, tmp_path, "cgnc")
    with refused("whole pickled model", "runs its code"):
        convert(toys.Tint(), tmp_path, "bia")
    with refused("does not give its target"):
        convert(state, tmp_path, "ttp")
    assert not (tmp_path / "g.safetensors").exists()
    convert(state, tmp_path, "bia")
    with refused("exists"):
        convert(state, tmp_path, "bia")
