import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from blindside import configs
from blindside.core.pixels import to_bytes
from blindside.defenses import Average, Gaussian, Jpeg, Median
from blindside.errors import InputError
from tests import toys

IMAGES = toys.random_images()[..., :19]
SMOOTHING = ["gaussian-5-sigma-1", "median-3", "average-3"]
NAMES = {
    "jpeg": ["jpeg-75"],
    "gaussian": SMOOTHING[:1],
    "median": SMOOTHING[1:2],
    "average": SMOOTHING[2:],
    "cgnc-table3": [*SMOOTHING, "jpeg-70", "jpeg-75", "jpeg-80", "jpeg-85", "jpeg-90"],
}


@pytest.mark.parametrize(
    ("defense", "reference", "options"),
    [
        (Gaussian(), ndimage.gaussian_filter, {"sigma": 1, "radius": 2, "mode": "constant"}),
        (Gaussian(2.0, size=3), ndimage.gaussian_filter, {"sigma": 2, "radius": 1, "mode": "constant"}),
        (Median(), ndimage.median_filter, {"size": 3, "mode": "mirror"}),
        (Median(5), ndimage.median_filter, {"size": 5, "mode": "mirror"}),
        (Average(), ndimage.uniform_filter, {"size": 3, "mode": "constant"}),
    ],
)
def test_smoothing_matches_scipy(defense, reference, options):
    np.testing.assert_allclose(defense(IMAGES), reference(IMAGES.numpy(), axes=(2, 3), **options), atol=1e-6)


@pytest.mark.parametrize("quality", [1, 75, 100])
def test_jpeg_equals_saving_and_opening_a_file(quality, tmp_path):
    Image.fromarray(to_bytes(IMAGES[1]).permute(1, 2, 0).numpy()).save(tmp_path / "a.jpg", quality=quality)
    with Image.open(tmp_path / "a.jpg") as file:
        expected = torch.from_numpy(np.array(file)).permute(2, 0, 1) / 255
    assert torch.equal(Jpeg(quality)(IMAGES)[1], expected)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: Jpeg(0), "from 1 to 100"),
        (lambda: Gaussian(0), "sigma must be above 0"),
        (lambda: Gaussian(size=4), "must be odd"),
        (lambda: Average(1), "at least 3"),
        (lambda: Median(41)(IMAGES), "too wide"),
    ],
)
def test_bad_settings_are_refused(build, words):
    with pytest.raises(InputError, match=words):
        build()


@pytest.mark.parametrize("name", [name for name in configs.names() if name.startswith("defenses/")])
def test_the_command_runs_each_config(name, images, tmp_path):
    rows = toys.score(f"noise {name}", images, tmp_path, ["tests.toys.Tint"])
    assert [row["defense"] for row in rows] == ["", *NAMES[name.removeprefix("defenses/")]]
    assert {row["clean_accuracy"] for row in rows} == {"100.0"}


def test_stacked_configs_and_options_add_up(images, tmp_path):
    options = {"model.defenses+": "Jpeg", "model.defenses.quality": 30}
    rows = toys.score("noise defenses/jpeg defenses/median", images, tmp_path, ["tests.toys.Tint"], options)
    assert [row["defense"] for row in rows] == ["", "jpeg-75", "median-3", "jpeg-30"]
