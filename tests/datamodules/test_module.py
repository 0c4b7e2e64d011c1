import pickle
import shutil
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from blindside.datamodules import selection
from blindside.datamodules.loading import InOrder, Shuffled
from blindside.datamodules.stage_data import describe_loader
from blindside.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore")
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


class Recorder(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.seen = []
        self.validated = 0

    def training_step(self, batch):
        self.seen.append((self.current_epoch, batch.indices.tolist(), batch.images.sum().item()))
        return self.weight * 0

    def validation_step(self, batch):
        self.validated += len(batch.indices)

    def configure_optimizers(self):
        # Schedulers ask for this, which builds the loader before a checkpoint's epoch is restored.
        _ = self.trainer.estimated_stepping_batches
        return torch.optim.SGD(self.parameters())


def fit(data, epochs, folder, resume=None):
    Trainer(
        accelerator="cpu",
        max_epochs=epochs,
        logger=False,
        callbacks=ModelCheckpoint(folder, "last", save_on_train_epoch_end=True, enable_version_counter=False),
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    ).fit(model := Recorder(), data, ckpt_path=resume)
    return model


def epoch(data):
    return torch.cat([batch.images for batch in data.train_dataloader()])


@pytest.fixture
def pets(tree):
    tree.classes(cat=10, dog=10)
    return tree


def test_a_batch_holds_whole_levels_and_agrees_with_the_selection(pets):
    data = pets.open(batch_size=4)
    batches = list(data.test_dataloader())
    assert [batch.indices.tolist() for batch in batches] == [[0, 1, 2, 3], [4, 5]]
    images, labels, _ = batches[0]
    assert (images.shape, images.dtype, labels.tolist()) == ((4, 3, 8, 8), torch.float32, [0, 0, 0, 1])
    assert torch.equal(images, (images * 255).round() / 255)
    assert 0.5 < images.max() <= 1
    assert torch.equal(images[3], data.scored[3][0])
    assert list(data.scored.of_class(1).keys) == data.scored.keys[3:]


def test_the_run_seed_changes_the_batches_but_not_the_membership(pets):
    first = pets.open(seed=0)
    images = epoch(first)
    torch.manual_seed(0)
    assert torch.equal(images, epoch(pets.open()))
    torch.manual_seed(1)
    assert not torch.equal(images, epoch(pets.open()))
    assert first.training.fingerprint == pets.open().training.fingerprint
    assert first.training.fingerprint != pets.open(split_seed=1).training.fingerprint


def test_a_fingerprint_follows_labels_and_not_the_root(pets, tmp_path):
    before = pets.open().select("all").fingerprint
    shutil.copytree(pets.root, tmp_path / "moved")
    assert pets.open(root=tmp_path / "moved").select("all").fingerprint == before
    pets.path("cat/cat0.png").rename(pets.path("dog/cat0.png"))
    assert pets.open().select("all").fingerprint != before


def test_names_show_fractions_and_limits(pets):
    data = pets.open(fraction=0.5, test_limit=5, split_seed=3)
    assert [(part.name, len(part)) for part in (data.training, data.validation, data.scored)] == [
        ("folder/seed3/train/fraction=0.5,seed=3", 4),
        ("folder/seed3/val", 4),
        ("folder/seed3/test/limit=5,seed=3", 5),
    ]


def test_augmentation_options_take_effect(pets):
    plain = pets.open(augment=False)
    batch = next(iter(plain.train_dataloader()))
    assert torch.equal(batch.images, torch.stack([plain.training[index][0] for index in batch.indices]))
    assert not torch.equal(epoch(pets.open()), epoch(pets.open(min_crop_area=0.9)))
    pairs = list(zip(epoch(pets.open()), epoch(pets.open(flip=False)), strict=True))
    flipped = sum(torch.equal(one, other.flip(-1)) for one, other in pairs)
    assert 0 < flipped == len(pairs) - sum(torch.equal(one, other) for one, other in pairs) < len(pairs)


def test_loading_leaves_the_global_generator_alone(pets):
    state = torch.get_rng_state()
    epoch(pets.open())
    assert torch.equal(torch.get_rng_state(), state)


def test_a_resumed_run_with_workers_sees_what_an_unbroken_one_without_does(pets, tmp_path):
    unbroken = fit(pets.open(batch_size=4), 3, tmp_path / "a").seen
    assert len({str(step[1:]) for step in unbroken}) == 6
    start = fit(pets.open(batch_size=4, workers=2), 1, tmp_path / "b").seen
    rest = fit(pets.open(batch_size=4, workers=2), 3, tmp_path / "b", tmp_path / "b/last.ckpt").seen
    assert start + rest == unbroken


def test_a_tiny_folder_trains_without_validation(tree, tmp_path):
    tree.classes(cat=2, dog=1)
    model = fit(tree.open(), 1, tmp_path)
    assert ([sorted(indices) for _, indices, _ in model.seen], model.validated) == ([[0, 1]], 0)


def test_it_survives_pickling_for_spawned_processes(pets):
    data = pets.open()
    assert torch.equal(epoch(data), epoch(pickle.loads(pickle.dumps(data))))


@quick
@given(st.integers(1, 50), st.integers(1, 5), st.integers(1, 4))
def test_ranks_share_the_training_batches_of_one_process(count, per_rank, world):
    size = per_rank * world
    alone = [set(order.indices) for order in Shuffled(count, size, 0, 1, seed=7)]
    steps = list(zip(*(Shuffled(count, size, rank, world, seed=7) for rank in range(world)), strict=True))
    assert [{index for order in step for index in order.indices} for step in steps] == alone
    assert all(len({len(order.indices) for order in step}) == 1 for step in steps)
    assert len(set().union(*alone)) == (count // size * size or count)


@quick
@given(st.integers(1, 50), st.integers(1, 9), st.integers(1, 4))
def test_ranks_get_equally_many_of_the_same_test_batches(count, size, world):
    alone = [tuple(order.indices) for order in InOrder(range(count), size, 0, 1)]
    shares = [InOrder(range(count), size, rank, world) for rank in range(world)]
    assert [index for batch in alone for index in batch] == list(range(count))
    assert {tuple(order.indices) for share in shares for order in share} == set(alone)
    assert {len(share) for share in shares} == {-(-len(alone) // world)}


def test_uneven_shares_are_weighted_to_the_mean_over_the_images(pets):
    data, means = pets.open(batch_size=3), []
    for rank in (0, 1):
        device = SimpleNamespace(root_device=torch.device("cpu"))
        data.trainer = SimpleNamespace(world_size=2, global_rank=rank, num_devices=2, strategy=device)
        data.trainer.state, data.trainer.lightning_module = SimpleNamespace(stopped=False), None
        batch = next(iter(data.train_dataloader()))
        means.append(batch.images.mean() * describe_loader(data.train_dataloader).weight(batch))
    data.trainer = None
    assert sum(means) / 2 == pytest.approx(next(iter(data.train_dataloader())).images.mean())


def test_every_device_needs_an_image(pets):
    data = pets.open(batch_size=1)
    data.trainer = Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False)
    with pytest.raises(InputError, match="cannot occupy 2"):
        data.setup("fit")


def test_setup_checks_the_files_of_its_stage(pets):
    data = pets.open()
    for key in data.scored.keys[:2]:
        pets.text(key, "")
    data.setup("fit")
    with pytest.raises(InputError, match=rf"{data.scored.keys[0]}: the file is empty \(and 1 more"):
        data.setup("test")


@pytest.mark.parametrize("workers", [0, 1])
def test_damage_that_a_header_hides_is_one_line_when_it_is_met(pets, monkeypatch, workers):
    monkeypatch.setattr(selection, "DECODE_LIMIT", 5)
    data = pets.open(workers=workers)
    path = pets.path(data.scored.keys[0])
    path.write_bytes(path.read_bytes()[:200])
    data.setup("test")
    with pytest.raises(InputError, match=rf"\Acannot read the image .*{path.name}: .*truncated.*\Z"):
        list(data.test_dataloader())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset": "flowers"}, "unknown dataset 'flowers': choose from pets, flowers102"),
        ({"fraction": 10}, "`fraction` must be above 0 and at most 1"),
        ({"batch_size": 0}, "`batch_size` must be at least 1"),
        ({"test_split": "tset"}, "unknown split 'tset'"),
    ],
)
def test_bad_options_are_refused(tree, options, message):
    with pytest.raises(InputError, match=message):
        tree.open(**options)
