"""Splits that are held in memory, and a process's share of the machine."""

from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment
from PIL import Image

from blindside.datamodules import Batch, held, module, resources
from blindside.datamodules.resources import Limits, memory_limits
from blindside.datamodules.selection import Selection
from blindside.datamodules.stage_data import describe_loader, stage_data
from blindside.errors import InputError
from tests.datamodules.test_module import Recorder, epoch, fit

pytestmark = pytest.mark.filterwarnings("ignore")
PLACES = {"files": Limits(0, 0), "host": Limits(10**6, 0), "device": Limits(10**6, 10**6)}


@pytest.fixture
def pets(tree):
    tree.classes(cat=10, dog=10)
    return tree


@pytest.fixture
def keep_in(monkeypatch):
    """With `device`, the code that runs on a GPU runs on the CPU."""
    return lambda place: monkeypatch.setattr(module, "memory_limits", lambda *_: PLACES.get(place, place))


@pytest.mark.parametrize("augment", [True, False])
def test_batches_are_the_same_wherever_the_split_is_kept(pets, keep_in, augment):
    seen = {}
    for place in PLACES:
        keep_in(place)
        data = pets.open(batch_size=5, augment=augment)
        seen[place] = epoch(data)
        assert seen[place].is_contiguous()
        assert torch.equal(seen[place], (seen[place] * 255).round() / 255)
        framed = torch.stack([image for image, _, _ in data.validation])
        assert torch.equal(next(iter(data.val_dataloader())).images, framed)
    assert torch.equal(seen["files"], seen["host"])
    assert (seen["files"] - seen["device"]).abs().max() * 255 <= (2.01 if augment else 0)


@pytest.mark.parametrize(("place", "workers"), [("host", 0), ("host", 2), ("device", 2)])
def test_a_held_split_needs_its_files_only_once(pets, keep_in, monkeypatch, place, workers):
    keep_in(place)
    data = pets.open(batch_size=5, workers=workers)
    first, _ = epoch(data), list(data.val_dataloader())
    monkeypatch.delattr(Selection, "picture")
    loader = data.train_dataloader()
    assert torch.equal(torch.cat([batch.images for batch in loader]), first)
    assert len(next(iter(data.val_dataloader())).images) == 4
    assert (loader._iterator is not None) == (place == "host" and workers > 0)


@pytest.mark.parametrize(("limit", "is_held"), [(10 * 576, True), (10 * 576 - 1, False), (576, False)])
def test_a_split_over_the_limit_is_read_from_its_files(pets, keep_in, limit, is_held):
    keep_in(Limits(limit, 0))
    loader = pets.open().train_dataloader()
    assert len(next(iter(loader)).images) == 10
    assert (loader.dataset.held is not None) == is_held


@pytest.mark.parametrize(("most", "is_held"), [(10, True), (9, False)])
def test_too_many_images_are_not_held_however_small(pets, monkeypatch, most, is_held):
    monkeypatch.setattr(held, "MOST_IMAGES", most)
    loader = pets.open().train_dataloader()
    assert len(next(iter(loader)).images) == 10
    assert (loader.dataset.held is not None) == is_held


def test_a_crop_does_not_depend_on_the_batch_size(pets):
    def by_index(size):
        batches = pets.open(batch_size=size).train_dataloader()
        return {int(at): image for batch in batches for image, _, at in zip(*batch, strict=True)}

    torch.testing.assert_close(by_index(2), by_index(5), rtol=0, atol=0)


def test_a_run_on_the_device_resumes_exactly_and_frees_its_images(pets, keep_in, tmp_path):
    keep_in("device")
    unbroken = fit(pets.open(batch_size=4), 3, tmp_path / "a")
    start = fit(pets.open(batch_size=4), 1, tmp_path / "b").seen
    rest = fit(pets.open(batch_size=4), 3, tmp_path / "b", tmp_path / "b/last.ckpt").seen
    assert start + rest == unbroken.seen
    assert unbroken.trainer.train_dataloader.dataset.held is None


@pytest.mark.parametrize("place", PLACES)
def test_the_augmented_view_is_cropped_from_the_whole_picture(tree, keep_in, monkeypatch, tmp_path, place):
    picture = Image.new("RGB", (40, 20), "white")
    picture.paste((0, 0, 0), (6, 0, 34, 20))  # the framed square is all black
    for number in range(32):
        picture.save(tree.path(f"cat/{number}.png"))
    batches = []

    def training_step(self, batch):
        batches.append(stage_data(self.trainer, "fit").read(batch, 0))
        return self.weight * 0

    keep_in(place)
    monkeypatch.setattr(Recorder, "views", ["plain", "augmented"], raising=False)
    monkeypatch.setattr(Recorder, "training_step", training_step)
    fit(data := tree.open(augment=False, train_split="all", framing="cgnc"), 1, tmp_path)
    (images, _, _), crops = batches[0], batches[0].crops
    assert (images.max(), crops.max(), crops.shape) == (0, 1, images.shape)
    assert type(next(iter(data.train_dataloader()))) is Batch


def test_a_users_batch_is_checked_before_it_leaves_the_host():
    images, labels = torch.rand(4, 3, 8, 8), torch.arange(4)
    data = describe_loader(lambda: torch.utils.data.DataLoader([(images, labels)], batch_size=None))
    with pytest.raises(InputError, match="must be in the range"):
        data.check_on_host((2 * images, labels))
    data.check_on_host((images, labels))
    assert data.read((images.to("meta"), labels.to("meta")), 0).images.is_meta  # which has no values to read


@pytest.mark.parametrize(
    ("cluster", "devices", "allowed", "slurm", "workers"),
    [
        (SLURMEnvironment, 4, 8, {"PER_TASK": 8, "ON_NODE": 32}, 7),
        (SLURMEnvironment, 8, 8, {"PER_TASK": 8, "ON_NODE": 64}, 7),
        (SLURMEnvironment, 4, 128, {"PER_TASK": 4, "ON_NODE": 16}, 3),  # not bound
        (SLURMEnvironment, 4, 6, {"ON_NODE": 24}, 5),  # --cpus-per-gpu
        (SLURMEnvironment, 4, 24, {"ON_NODE": 24}, 5),
        (LightningEnvironment, 4, 16, {"PER_TASK": 16, "ON_NODE": 16}, 3),  # one task starts the others
        (LightningEnvironment, 4, 16, {}, 3),
        (LightningEnvironment, 2, 64, {}, 8),
    ],
)
def test_workers_follow_a_processs_own_cores(pets, monkeypatch, cluster, devices, allowed, slurm, workers):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(allowed), raising=False)
    monkeypatch.setattr("os.environ", {f"SLURM_CPUS_{name}": str(cores) for name, cores in slurm.items()})
    data = pets.open(workers=None)
    data.trainer = SimpleNamespace(
        num_devices=devices, strategy=SimpleNamespace(cluster_environment=cluster())
    )
    assert data._count_workers() == workers


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/task", "job/memory.max"), ("5:memory:/job/task", "memory/job/memory.limit_in_bytes")],
)
def test_the_processes_of_a_node_share_a_quarter_of_the_jobs_memory(tree, monkeypatch, line, file):
    tree.text("own", f"3:cpuset:/job\n{line}\n")
    tree.text("job/task/memory.max", "max\n")
    tree.text(file, "1600000\n")
    monkeypatch.setattr(resources, "CGROUPS", tree.root)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tree.root / "own")
    assert memory_limits(4, torch.device("cpu")) == (100_000, 0)
