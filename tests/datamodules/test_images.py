import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms

from blindside.datamodules.framing import CentreCrop
from blindside.datamodules.images import check_image, find_images, read_image
from blindside.errors import InputError


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8))


@pytest.mark.parametrize(
    ("mode", "colour", "file_format", "expected"),
    [
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("L", 90, "JPEG", (90, 90, 90)),
        ("LA", (90, 10), "PNG", (90, 90, 90)),
        ("RGBA", (1, 2, 3, 0), "PNG", (1, 2, 3)),
        ("P", (10, 20, 30), "GIF", (10, 20, 30)),
        ("1", 1, "BMP", (255, 255, 255)),
        ("I;16", 0x8040, "PNG", (128, 128, 128)),
        ("I;16B", 0x4080, "TIFF", (64, 64, 64)),
    ],
)
def test_any_mode_under_a_jpg_name_gives_its_colour(tmp_path, mode, colour, file_format, expected):
    Image.new(mode, (8, 8), colour).save(tmp_path / "a.jpg", file_format)
    assert read_image(tmp_path / "a.jpg").getpixel((3, 3)) == expected


def test_own_photos_are_rotated_and_benchmarks_are_not(tree):
    exif = Image.Exif()
    exif[0x0112] = 6
    noise(20, 10).save(tree.path("Forest/a.jpg"), exif=exif)
    assert tree.open("folder").training.picture(0).size == (10, 20)
    assert tree.open("eurosat").training.picture(0).size == (20, 10)


def test_finding_passes_over_debris_and_link_loops(tree):
    tree.images("b/x (1).JPEG", "a.PnG", "b/._x.jpg", ".git/y.png", "__MACOSX/z.jpg", "b/a.mat", ".DS_Store")
    (tree.root / "b/loop").symlink_to(tree.root)
    assert find_images(tree.root) == [tree.root / "a.PnG", tree.root / "b/x (1).JPEG"]


def png_header(width, height):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT")
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "unknown format"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (png_header(16_000, 16_000), "250,000,000 pixels"),
        (png_header(90_000, 90_000), "250,000,000 pixels"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.jpg: .*{cause}"):
        read_image(tmp_path / "bad.jpg")


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_is_within_the_limit(tmp_path):
    (tmp_path / "phone.png").write_bytes(png_header(16_320, 12_240))
    check_image(tmp_path / "phone.png", decode=False)


def test_the_quick_check_finds_a_truncated_jpeg(tmp_path):
    noise(200, 200).save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="truncated"):
        check_image(path, decode=True)


def test_uncompressed_images_with_equal_borders_have_different_ids(tree):
    for level in (1, 2):
        image = Image.new("RGB", (400, 400))
        image.paste((level,) * 3, (150, 150, 250, 250))
        image.save(tree.path(f"cat/{level}.bmp"))
    assert len(set(tree.open().select("all").image_ids)) == 2


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    st.integers(20, 400),
    st.integers(20, 400),
    st.sampled_from([("mfclip", 224, 224), ("mfclip", 33, 33), ("cgnc", 224, 256), ("cgnc", 299, 300)]),
)
def test_framing_matches_the_papers_torchvision_pipelines(width, height, case):
    style, size, short = case
    resampling = Image.Resampling.BICUBIC if style == "mfclip" else Image.Resampling.BILINEAR
    image = noise(width, height)
    theirs = transforms.CenterCrop(size)(transforms.Resize(short, resampling)(image))
    assert np.array_equal(CentreCrop(size, style)(image), theirs)


def test_a_thin_strip_is_framed_on_its_middle():
    strip = Image.new("RGB", (2_000_000, 1))
    strip.paste((9, 9, 9), (999_990, 0, 1_000_010, 1))
    assert np.unique(CentreCrop(224, "mfclip")(strip)).tolist() == [9]
