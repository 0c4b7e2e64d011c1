import zlib

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.io import decode_image

from blindside import load_attack
from blindside.attacks import GeneratorAttack
from blindside.cli import main
from blindside.core.pixels import to_bytes
from blindside.models import load_classifier, load_generator
from blindside.models.weights import save_generator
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


@pytest.fixture
def photos(tmp_path):
    """Three images, of which the second needs tiles of 192 px."""
    (tmp_path / "in").mkdir()
    for name, size in {"a.png": (20, 20), "b.jpg": (230, 200), "c.png": (20, 20)}.items():
        Image.effect_noise(size, 60).convert("RGB").save(tmp_path / "in" / name)
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def files(folder):
    """A file that is written again has another inode."""
    return {path.name: (path.read_bytes(), path.stat().st_ino) for path in folder.iterdir()}


def on_large_images(monkeypatch, action):
    """Run `action` whenever the generator is given more than a small image."""
    real = GeneratorAttack.perturbation

    def perturbation(self, images, *others):
        if images.shape[-1] > 20:
            action()
        return real(self, images, *others)

    monkeypatch.setattr(GeneratorAttack, "perturbation", perturbation)


def test_an_image_of_640_px_gets_exactly_what_python_gives_it(unet, photos, out):
    Image.effect_noise((640, 640), 60).convert("RGB").save(photos / "a.png")
    generate(unet, photos, out, "--precision", "32")
    expected = to_bytes(load_attack(unet)(decode_image(photos / "a.png")[None] / 255))
    assert torch.equal(decode_image(out / "a.png"), expected[0])


def test_a_photo_in_tiles_is_upright_and_in_budget(unet, photos, out):
    (exif := Image.Exif())[274] = 6
    Image.open(photos / "b.jpg").copy().save(photos / "b.jpg", exif=exif)
    generate(unet, photos, out, "--tile", "192", "--eps", "4/255")
    assert np.abs(pixels(out / "b.png") - np.rot90(pixels(photos / "b.jpg"), -1)).max() == 4


def test_an_image_above_the_limit_is_refused_by_its_header(unet, photos, out, refused):
    header = b"IHDR" + (12_000).to_bytes(4) + (9_000).to_bytes(4) + b"\x08\x02\0\0\0"
    small = (photos / "a.png").read_bytes()
    (photos / "z.png").write_bytes(small[:12] + header + zlib.crc32(header).to_bytes(4) + small[33:])
    with refused("z.png is 12000 x 9000", "70 megapixels"):
        generate(unet, photos, out)
    with refused("--tile must be at least 192"):
        generate(unet, photos, out, "--tile", "191")
    assert not out.exists()


@pytest.mark.parametrize("allocate", [lambda size: torch.empty(size, dtype=torch.uint8), bytearray])
def test_a_lack_of_memory_names_the_file_and_smaller_tiles_go_on(unet, photos, out, capsys, allocate):
    with pytest.MonkeyPatch.context() as patch:
        on_large_images(patch, lambda: allocate(2**60))
        with pytest.raises(SystemExit, match="2"):
            generate(unet, photos, out)
    assert f"error: out of memory on {photos / 'b.jpg'}" in capsys.readouterr().err
    assert list(before := files(out)) == ["a.png"]

    generate(unet, photos, out, "--tile", "192")
    assert "Wrote 2 images" in capsys.readouterr().out
    assert before.items() < files(out).items()


def test_another_error_is_not_taken_for_a_lack_of_memory(unet, photos, out, monkeypatch):
    on_large_images(monkeypatch, lambda: torch.zeros(2) + torch.zeros(3))
    with pytest.raises(RuntimeError, match="must match"):
        generate(unet, photos, out)


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_a_rerun_makes_only_what_is_missing_or_cut_short(unet, photos, out, options):
    generate(unet, photos, out, "--tile", "192")
    before = files(out)
    (out / "b.png").write_bytes(before["b.png"][0][:-100])
    (out / "c.png").unlink()
    generate(unet, photos.rename(photos.with_name("moved")), out, "--tile", "192", *options)
    assert files(out)["a.png"] == before["a.png"]
    assert all(files(out)[name][0] == content for name, (content, _) in before.items())


def test_other_tiles_replace_finished_images_only_when_asked(unet, photos, out):
    generate(unet, photos, out)
    before = files(out)
    generate(unet, photos, out, "--tile", "192")
    assert files(out) == before
    generate(unet, photos, out, "--tile", "192", "--overwrite")
    assert [name for name in before if files(out)[name] != before[name]] == ["b.png"]


@pytest.mark.parametrize("change", ["generator", "budget", "target", "precision", "original"])
def test_a_rerun_that_differs_is_refused_until_told_to_overwrite(cgnc, photos, out, refused, change):
    network, file = load_generator(cgnc), photos.with_name("generator.safetensors")
    save_generator(file, network, network.provenance)
    generate(file, photos, out, "--target", "0")
    (out / "a.png").unlink()
    before = files(out)
    options = {"budget": ["--eps", "2/255"], "target": ["--target", "1"], "precision": ["--precision", "32"]}
    options = ["--target", "0", *options.get(change, [])]
    if change == "generator":
        network.decoder.out.bias.data += 1
        save_generator(file, network, network.provenance)
    if change == "original":
        Image.new("RGB", (20, 20)).save(photos / "c.png")

    with refused(f"was made with another {change}:", "--overwrite"):
        generate(file, photos, out, *options)
    assert files(out) == before
    generate(file, photos, out, *options, "--overwrite")
    assert files(out)["c.png"][0] != before["c.png"][0]


def test_other_images_join_a_folder_only_under_its_attack(unet, photos, out, refused, capsys):
    generate(unet, photos, out)
    (more := photos.with_name("more") / "deep").mkdir(parents=True)
    (photos / "a.png").rename(more / "d.png")
    with refused("a.png was made with another budget, and this run does not replace it"):
        generate(unet, more.parent, out, "--eps", "2/255")
    assert not (out / "deep").exists()
    generate(unet, more.parent, out)
    assert "warning" not in capsys.readouterr().err
    generate(unet, more.parent, out, "--eps", "2/255", "--overwrite")
    assert "(3 such in all)" in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_a_png_of_your_own_is_never_replaced(unet, photos, out, refused, options):
    out.mkdir()
    Image.open(photos / "b.jpg").save(out / "b.png")
    before = files(out)
    with refused("b.png exists, and `generate` did not write it"):
        generate(unet, photos, out, *options)
    assert files(out) == before


def test_a_file_that_appears_during_the_run_is_not_replaced(unet, photos, out, monkeypatch):
    on_large_images(monkeypatch, lambda: (out / "c.png").write_text("mine"))
    with pytest.raises(SystemExit, match="2"):
        generate(unet, photos, out)
    assert (out / "c.png").read_text() == "mine"


def test_the_images_of_version_0_1_can_still_be_overwritten(unet, photos, out, refused):
    out.mkdir()
    Image.open(photos / "b.jpg").save(out / "b.png", compress_level=1)
    with refused("b.png exists: choose another --out, or add --overwrite"):
        generate(unet, photos, out)
    generate(unet, photos, out, "--overwrite")
    assert (pixels(out / "b.png") != pixels(photos / "b.jpg")).any()
