"""Every stage under a Trainer with none of Blindside's settings or callbacks."""

import os
import pickle
import subprocess
import sys
from functools import partial

import pytest
import torch
from lightning import Trainer, seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint, WeightAveraging
from torch.utils.data import DataLoader, TensorDataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToTensor

import blindside
from blindside.datamodules import FolderDataModule
from blindside.errors import InputError
from blindside.lightning_modules import (
    GeneratorTraining,
    MarginFineTuning,
    MaskedFineTuning,
    TargetMatching,
    VictimTraining,
)
from blindside.models.generators import CGNC, UNet
from blindside.models.provenance import hash_weights
from blindside.objectives import Logit
from tests import toys

BUILT = []


class Trap(toys.Tint):
    def __init__(self):
        super().__init__()
        BUILT.append(self)


def stock(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return Trainer(**{"accelerator": "cpu", "max_epochs": 1, "enable_checkpointing": False} | quiet | options)


def weights(module):
    return hash_weights(module.state_dict())


def unnamed(folder, **options):
    images, labels = next(iter(DataLoader(ImageFolder(folder, ToTensor()), batch_size=99)))
    return DataLoader(TensorDataset(images, labels), batch_size=8, **options)


@pytest.fixture
def stages(victim, clips, cgnc):
    torch.manual_seed(0)
    return {
        "victim": lambda: VictimTraining("timm:test_resnet", pgd_steps=1),
        "margin": lambda: MarginFineTuning(clips["vit"], head="class-means"),
        "untargeted": lambda: GeneratorTraining(UNet(4, 1), victim, eps="8/255"),
        "targeted": lambda: GeneratorTraining(
            CGNC(width=4, depth=1, embedding_dim=4, condition="one-hot"),
            victim,
            eps="64/255",
            targets=["red", "blue"],
        ),
        "masked": lambda: MaskedFineTuning(cgnc, target="green"),
        "ttp": lambda: TargetMatching(network=UNet(4, 1), surrogate=victim, targets="red"),
    }


@pytest.mark.parametrize("own_loader", [False, True], ids=["datamodule", "dataloader"])
@pytest.mark.parametrize("name", ["victim", "margin", "untargeted", "targeted", "masked", "ttp"])
def test_every_entry_point_uses_the_trained_weights(name, own_loader, stages, images, tmp_path):
    module, trainer = stages[name](), stock()
    if own_loader:
        data = unnamed(images / "test")
        trainer.fit(module, unnamed(images / "train", shuffle=True), data)
    else:
        data = FolderDataModule(images, image_size=32, batch_size=8, val_split="test")
        trainer.fit(module, data)
    trained, during = weights(module), {key: float(one) for key, one in trainer.callback_metrics.items()}
    trainer.save_checkpoint(tmp_path / "a.ckpt")

    (validated,), (tested,) = (
        trainer.validate(module, data, verbose=False),
        trainer.test(module, data, verbose=False),
    )
    predicted = torch.cat(trainer.predict(module, data))
    assert weights(module) == trained
    assert validated == {key: value for key, value in during.items() if key.startswith("val/")} != {}
    assert list(tested.values()) == list(validated.values())

    loaded = type(module).load_from_checkpoint(tmp_path / "a.ckpt")
    clean = next(iter(unnamed(images / "test")))[0]
    torch.testing.assert_close(loaded(clean), predicted[:8])
    if name in ("victim", "margin"):
        assert predicted.shape == (24, 3)
    else:
        assert 0 < (predicted[:8] - clean).abs().max() <= loaded.generator.eps + 1e-6
    assert stock().validate(loaded, data, verbose=False) == [validated]
    assert stock().test(stages[name](), data, ckpt_path=tmp_path / "a.ckpt", verbose=False) == [tested]

    for number, one in enumerate((module, loaded)):
        one.export(tmp_path / f"{number}.safetensors")
    assert (tmp_path / "0.safetensors").stat().st_size == (tmp_path / "1.safetensors").stat().st_size
    stock().fit(loaded, data)
    assert weights(loaded) != trained


def test_a_second_fit_continues_and_remembers_both_sets_of_images(images):
    module = VictimTraining("timm:test_resnet", optimizer=partial(torch.optim.SGD, lr=0))
    stock().fit(module, FolderDataModule(images, image_size=32, batch_size=8))
    first = [weight.clone() for weight in module.parameters()]
    stock().fit(module, FolderDataModule(images, batch_size=8, train_split="test"))
    assert all(map(torch.equal, first, module.parameters()))
    assert (len(module.provenance.images), module.provenance.image_size) == (48 + 24, 32)
    with pytest.raises(InputError, match="trained on 24 of the 24"):
        blindside.evaluate("noise", victims=module, data=FolderDataModule(images))


def test_a_stage_that_trains_on_is_scored_as_another_model(images):
    module, data = VictimTraining("timm:test_resnet"), FolderDataModule(images, image_size=32, batch_size=8)
    rows = []
    for _ in range(2):
        stock().fit(module, data)
        rows.append(blindside.evaluate("noise", victims=module, data=data, min_clean_accuracy=0).iloc[0])
    assert rows[0]["victim"] == "VictimTraining(test_resnet)"
    assert rows[0]["victim_hash"] != rows[1]["victim_hash"]


def test_a_trained_generator_keeps_its_budget(stages, victim, images, tmp_path):
    module, trainer, data = stages["untargeted"](), stock(), FolderDataModule(images)
    trainer.fit(module, data)
    trainer.save_checkpoint(tmp_path / "a.ckpt")
    assert GeneratorTraining(module.generator, victim).generator.eps == 8 / 255
    stock().test(fresh := GeneratorTraining(UNet(4, 1), victim), data, ckpt_path=tmp_path / "a.ckpt")
    assert fresh.generator.eps == 8 / 255
    assert GeneratorTraining(module.generator, victim, eps="16/255").generator.eps == 16 / 255


def test_images_from_a_users_loader_are_never_claimed_to_be_held_out(images):
    module, data = VictimTraining("timm:test_resnet"), FolderDataModule(images, image_size=32, batch_size=8)
    stock(callbacks=[WeightAveraging()]).fit(module, unnamed(images / "test", shuffle=True))
    module = pickle.loads(pickle.dumps(module))
    stock().fit(module, data)
    table = blindside.evaluate("mim", surrogate=module, victims=module, data=data, min_clean_accuracy=0)
    assert table[["protocol", "seen_by_attacker", "seen_by_victim"]].isna().all(axis=None)


def test_seed_everything_decides_a_run_and_a_stock_checkpoint_resumes_it(stages, images, tmp_path):
    def fit(seed, epochs, **options):
        seed_everything(seed, verbose=False)
        module = stages["targeted"]()
        saver = ModelCheckpoint(tmp_path, "last", enable_version_counter=False)
        trainer = stock(max_epochs=epochs, enable_checkpointing=True, callbacks=[saver])
        trainer.fit(module, FolderDataModule(images, batch_size=16), **options)
        trainer.save_checkpoint(tmp_path / f"after-{seed}-{epochs}.ckpt")
        return weights(module)

    whole = fit(1, 2)
    assert fit(2, 2) != whole
    fit(1, 1)
    assert fit(3, 2, ckpt_path=tmp_path / "last.ckpt") == whole
    assert fit(3, 2, ckpt_path=tmp_path / "after-1-1.ckpt") == whole


def test_objects_are_asked_for_again_and_never_replaced_by_defaults(images, tmp_path):
    data, surrogate = FolderDataModule(images, image_size=32, batch_size=8), toys.Tint()
    trainer = stock()
    trainer.fit(GeneratorTraining(UNet(4, 1), surrogate, objective=Logit()), data)
    trainer.save_checkpoint(tmp_path / "a.ckpt")
    assert (surrogate.training, surrogate.weight.requires_grad) == (True, True)

    loaded = GeneratorTraining.load_from_checkpoint(tmp_path / "a.ckpt")
    assert len(stock().predict(loaded, data)) == 3
    with pytest.raises(InputError, match=r"surrogate=\.\.\."):
        stock().validate(loaded, data)
    loaded = GeneratorTraining.load_from_checkpoint(tmp_path / "a.ckpt", surrogate=surrogate)
    assert "val/accuracy_drop" in stock().validate(loaded, data, verbose=False)[0]
    with pytest.raises(InputError, match=r"objective=\.\.\."):
        stock().fit(loaded, data)
    with pytest.raises(InputError, match="as a VictimTraining"):
        VictimTraining.load_from_checkpoint(tmp_path / "a.ckpt")


@pytest.mark.parametrize("named", [f"{__name__}.Trap", {"class_path": f"{__name__}.Trap"}])
def test_a_checkpoint_builds_no_class_that_it_names(named, unet, images, tmp_path):
    checkpoint = torch.load(unet.with_name("last.ckpt"))
    checkpoint["hyper_parameters"] |= dict.fromkeys(("surrogate", "objective", "_instantiator"), named)
    old = checkpoint["header"]["blindside"]
    spec = blindside.load_generator(unet).provenance.surrogates[0].spec
    checkpoint["header"]["blindside"] = old.replace(spec, f"{__name__}.Trap")
    torch.save(checkpoint, tmp_path / "a.ckpt")

    loaded = GeneratorTraining.load_from_checkpoint(tmp_path / "a.ckpt")
    assert hash_weights(loaded.generator.state_dict()) == toys.weights_hash(unet)
    with pytest.raises(InputError, match="surrogate"):
        stock().validate(loaded, FolderDataModule(images))
    torch.save(checkpoint | {"extra": Trap.__new__(Trap)}, tmp_path / "b.ckpt")
    with pytest.raises(InputError, match="not a checkpoint"):
        GeneratorTraining.load_from_checkpoint(tmp_path / "b.ckpt", weights_only=False)
    assert BUILT == []


def test_an_untrained_stage_and_other_classes_are_refused(stages, images, victim, tmp_path):
    data = FolderDataModule(images, image_size=32)
    for name in ("victim", "untargeted"):
        for run in (stock().test, stock().predict):
            with pytest.raises(InputError, match="is untrained"):
                run(stages[name](), data)
    other = toys.write_images(tmp_path, 4, classes=("ant", "bee", "cat"))
    with pytest.raises(InputError, match="other classes"):
        stock().test(
            VictimTraining.load_from_checkpoint(victim.with_name("last.ckpt")), FolderDataModule(other)
        )


ON_TWO_PROCESSES = """
import sys, torch
from blindside.datamodules import FolderDataModule
from blindside.errors import InputError
from blindside.lightning_modules import Evaluation, VictimTraining
from tests import toys
from tests.lightning_modules.test_stock_trainer import DataLoader, TensorDataset, stock, unnamed
from pathlib import Path

class Notes(VictimTraining):
    seen = []

    def loss(self, batch):
        self.seen += batch.indices.tolist()
        return super().loss(batch)

root, trainer, module = Path(sys.argv[1]), stock(devices=2, strategy="ddp"), Notes("timm:test_resnet")
trainer.fit(module, FolderDataModule(root, image_size=32, batch_size=8))
assert sorted(module.all_gather(torch.tensor(module.seen)).flatten().tolist()) == list(range(48))

images, labels = (one[:23] for one in unnamed(root / "test").dataset.tensors)
labels[0] = 1  # the one mistake, on the image that DDP repeats
evaluation = Evaluation(toys.Tint(), attacks=["noise"])
(logged,) = trainer.test(evaluation, DataLoader(TensorDataset(images, labels), 4), verbose=False)
assert evaluation.results.loc[0, ["images", "clean_correct"]].tolist() == [23, 22]
assert round(logged["test/clean_accuracy"], 1) == 95.7

try:
    trainer = stock(devices=2, strategy="ddp", use_distributed_sampler=False)
    trainer.test(evaluation, DataLoader(TensorDataset(images, labels), 4))
except InputError as error:
    assert "needs a DistributedSampler" in str(error)
else:
    raise AssertionError("each image was counted twice")
"""

FORKED = """
import sys
import blindside
from blindside.datamodules import FolderDataModule
from tests.lightning_modules.test_stock_trainer import GeneratorTraining, UNet, VictimTraining, stock, weights

data, victim = FolderDataModule(sys.argv[1], image_size=32, batch_size=8), VictimTraining("timm:test_resnet")
for number, module in enumerate([victim, GeneratorTraining(UNet(4, 1), "0.safetensors", targets="red")]):
    stock(devices=2, strategy="ddp_fork", enable_checkpointing=True).fit(module, data)
    module.export(f"{number}.safetensors")
    saved = type(module).load_from_checkpoint(f"checkpoints/epoch=0-step=6{'-v1' if number else ''}.ckpt")
    assert weights(module) == weights(saved)
    assert len(module.provenance.images) == 48
assert blindside.load_generator("1.safetensors").targets.indices == (2,)
"""


@pytest.mark.parametrize("script", [ON_TWO_PROCESSES, FORKED], ids=["ddp", "ddp_fork"])
def test_two_unseeded_processes_share_out_the_images_and_return_the_result(script, images, tmp_path):
    (tmp_path / "script.py").write_text(f"import sys; sys.path[:0] = {sys.path!r}\n{script}")
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "script.py", images], check=True, timeout=300, cwd=tmp_path, env=environment
    )
