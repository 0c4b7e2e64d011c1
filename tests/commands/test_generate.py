import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.io import decode_image

from blindside.cli import main
from blindside.models import load_classifier
from tests import toys


def generate(generator, images, out, *options):
    main(["generate", "--generator", str(generator), "--images", str(images), "--out", str(out), *options])


def pixels(path):
    return np.asarray(Image.open(path).convert("RGB"), dtype=int)


def test_each_image_keeps_its_size_and_path_and_stays_in_budget(unet, tmp_path):
    (tmp_path / "in" / "a [b]").mkdir(parents=True)
    sizes = {"a [b]/é.v2.JPG": (45, 30), "small.png": (3, 2), "wide.bmp": (70, 17)}
    for name, size in sizes.items():
        Image.effect_noise(size, 60).save(tmp_path / "in" / name)
    (leftover := tmp_path / "out" / "a [b]" / ".é.v2.png.123.partial").parent.mkdir(parents=True)
    leftover.touch()

    generate(unet, tmp_path / "in", tmp_path / "out", "--eps", "4/255")

    assert not leftover.exists()
    for name, size in sizes.items():
        written = (tmp_path / "out" / name).with_suffix(".png")
        assert (Image.open(written).format, Image.open(written).size) == ("PNG", size)
        assert np.abs(pixels(written) - pixels(tmp_path / "in" / name)).max() == 4


def test_the_files_score_as_the_images_in_memory_did(images, cgnc, victim, tmp_path):
    toys.score(
        "generator", images, tmp_path / "run", [victim], {"model.generator": cgnc, "model.targets": [2]}
    )
    generate(cgnc, images, tmp_path / "out", "--target", "Red", "--precision", "32")

    rows = [row for row in toys.read_csv(tmp_path / "run" / "predictions.csv") if row["row"] == "0"]
    files = torch.stack([decode_image(tmp_path / "out" / row["image"]) for row in rows])
    predictions = load_classifier(str(victim))(files / 255).argmax(1).tolist()
    assert predictions == [int(row["adversarial_prediction"]) for row in rows]
    assert predictions != [int(row["clean_prediction"]) for row in rows]


def test_a_target_must_fit_the_generator(images, unet, cgnc, tmp_path, refused):
    with refused("choose a --target from 0 blue, 1 green, 2 red"):
        generate(cgnc, images, tmp_path)
    with refused("unknown class '3'"):
        generate(cgnc, images, tmp_path, "--target", "3")
    with refused("untargeted"):
        generate(unet, images, tmp_path, "--target", "0")


@pytest.mark.parametrize(
    ("files", "out", "words"),
    [
        (["in/a.png"], "in", "inside --images"),
        (["in/a.png", "in/a.jpg"], "out", "would both become"),
        (["in/a.png", "out/a.png"], "out", "--overwrite"),
        (["in/a.png", "in/in/a.png"], ".", "one of the input images"),
        (["in/a.png", "in/broken.png"], "out", "broken.png"),
        (["other/a.png"], "out", "in"),
    ],
)
def test_nothing_is_written_or_lost_when_something_is_wrong(unet, tmp_path, refused, files, out, words):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name)
        if "broken" in name:
            (tmp_path / name).write_bytes(b"")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    with refused(words):
        generate(unet, tmp_path / "in", tmp_path / out)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
