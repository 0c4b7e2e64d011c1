import subprocess
import sys

import pytest
import torch
from lightning import Callback
from safetensors.torch import load_file

from blindside.datamodules import Batch
from blindside.lightning_modules.masked import patch_mask
from blindside.models import Generator, load_classifier, load_generator
from blindside.models.generators import Targets
from blindside.models.provenance import hash_weights
from blindside.objectives import CrossEntropy
from blindside.runner.lightning_cli import run
from blindside.training.health import collapse
from blindside.training.views import make_view
from tests import toys
from tests.toys import fit, read_csv

TINY_VICTIM = {"model.architecture": "timm:test_resnet"}


class Constant(Generator):
    def __init__(self, pattern):
        super().__init__()
        self.pattern = pattern

    def perturb(self, images, eps, embeddings):
        return eps * self.pattern.expand_as(images)


class NotesItsTargets(CrossEntropy):
    def __init__(self, folder: str):
        super().__init__()
        self.folder = folder

    def bind(self, model, clean, goal):
        with open(f"{self.folder}/rank{torch.distributed.get_rank()}", "a") as notes:  # noqa: PTH123
            print(*goal.labels.tolist(), file=notes)
        return super().bind(model, clean, goal)


class KeepsModule(Callback):
    def on_fit_start(self, trainer, pl_module):
        self.module = pl_module


def trained(recipe, root, run_dir, options):
    """The LightningModule after a `fit`."""
    watcher = KeepsModule()
    run(
        toys.arguments("fit", f"recipes/{recipe}", root, run_dir, {"trainer.max_epochs": 1} | options),
        watcher,
    )
    return watcher.module


def logged(weights, column):
    return [
        float(row[column]) for row in read_csv(weights.parent / "logs/version_0/metrics.csv") if row[column]
    ]


def test_each_stage_learns_and_logs_its_validation(victim, surrogate, unet, cgnc):
    assert logged(victim, "val/accuracy")[-1] == logged(surrogate, "val/accuracy")[-1] == 100
    assert logged(unet, "val/accuracy_drop")[-1] > 30
    per_target = [logged(cgnc, f"val/targeted_success/{target}")[-1] for target in range(3)]
    assert logged(cgnc, "val/targeted_success")[-1] == pytest.approx(sum(per_target) / 3)
    assert sum(per_target) / 3 > 60
    assert {path.name for path in cgnc.parent.iterdir()} == {
        "run.json",
        *("config.yaml", "weights.safetensors", "last.ckpt", "logs", "examples.png"),
    }


def test_the_schedule_is_two_cosine_cycles_stepped_by_epoch(images, tmp_path):
    options = TINY_VICTIM | {"trainer.max_epochs": 4, "data.batch_size": 24, "trainer.log_every_n_steps": 1}
    rates = logged(fit("victim", images, tmp_path, options), "train/lr")
    assert rates == pytest.approx([0.1, 0.1, 0.05, 0.05] * 2)


def test_adversarial_training_uses_images_that_raise_the_loss(images, tmp_path):
    module = trained("victim", images, tmp_path, TINY_VICTIM | {"model.pgd_steps": 3, "model.eps": "8/255"})
    clean, labels, _ = batch = next(iter(module.data.make_loader()))
    assert (module.perturb(clean, labels) - clean).abs().max().item() == pytest.approx(8 / 255)
    adversarial, module.pgd_steps = module.loss(batch), 0
    assert adversarial > module.loss(batch) + 0.05


@pytest.mark.parametrize("frozen", [False, True])
def test_margin_fine_tuning_can_keep_clips_statistics(images, clips, tmp_path, frozen):
    options = {"model.surrogate": clips["resnet"], "model.freeze_batch_norm": frozen, "trainer.max_epochs": 2}
    tuned = load_file(fit("mfclip-margin", images, tmp_path, options | {"data.image_size": 40}))
    assert bool(tuned["tower.bn1.running_mean"].any()) is not frozen
    assert not torch.equal(tuned["tower.bn1.weight"], torch.ones(2))


def test_a_head_of_class_means_classifies_before_any_tuning(images, clips, tmp_path):
    options = {"model.surrogate": clips["vit"], "model.head": "class-means", "model.optimizer.lr": 0}
    assert (
        logged(fit("mfclip-margin", images, tmp_path, options | {"data.augment": False}), "val/accuracy")[0]
        > 75
    )


def test_the_surrogate_is_untouched_and_stays_out_of_the_checkpoint(images, victim, tmp_path):
    options = toys.TINY_UNET | {"model.surrogate": victim, "trainer.precision": "bf16-mixed"}
    module = trained("mfclip-generator", images, tmp_path, options).train()
    assert hash_weights(module.surrogate.state_dict()) == load_classifier(str(victim)).hash
    assert not any(one.training for one in module.surrogate.modules())
    assert all(parameter.grad is None for parameter in module.surrogate.parameters())
    assert all(key.startswith("generator.") for key in torch.load(tmp_path / "last.ckpt")["state_dict"])


def test_cgnc_trains_on_unlabelled_images_with_its_three_views(images, victim, clips, tmp_path):
    options = toys.TINY_CGNC | {"model.surrogate": victim, "model.text_encoder": clips["vit"]}
    options |= {"model.targets": ["red", 0], "model.eps": "8/255", "trainer.precision": "bf16-mixed"}
    generator = load_generator(fit("cgnc", images / "train" / "blue", tmp_path, options))
    assert (generator.targets.indices, generator.eps) == ((2, 0), 8 / 255)
    assert generator.targets.prompts == ("a photo of a red", "a photo of a blue")


def test_masked_fine_tuning_continues_the_generator_on_one_target(images, cgnc, tmp_path):
    module = trained("cgnc-masked", images, tmp_path, {"model.generator": cgnc, "model.target": "green"})
    before, after = load_generator(cgnc), load_generator(tmp_path / "weights.safetensors")

    assert after.targets.indices == (1,)
    assert torch.equal(after.embeddings, before.embeddings[1:2])
    assert 0 < (after.decoder.out.weight - before.decoder.out.weight).abs().max() < 0.01
    assert after.provenance.surrogates == before.provenance.surrogates
    batch = next(iter(module.data.make_loader()))
    goal = module.goal(batch, batch.indices, module.data)
    assert (module.perturbation(batch.images, goal) == 0).float().mean() == 12 / 64
    assert (after(batch.images, goal.labels) == 0).sum() == 0


def test_the_mask_zeroes_nine_whole_patches_of_49_anew_for_each_image():
    masks = patch_mask(torch.empty(4, 3, 224, 224), 0.2, 32)
    patches = torch.nn.functional.avg_pool2d(masks.float(), 32).flatten(1)
    assert (patches == 0).sum(1).tolist() == [9] * 4
    assert (patches == 1).sum(1).tolist() == [40] * 4
    assert len(patches.unique(dim=0)) == 4


def test_at_299_px_the_mask_zeroes_16_of_9_by_9_patches():
    masks = patch_mask(torch.empty(4, 3, 299, 299), 0.2, 32)
    assert masks.shape == (4, 1, 299, 299)
    assert (masks == 0).sum((1, 2, 3)).tolist() == [16 * 32**2] * 4


def test_views_draw_for_each_image_and_keep_whole_levels():
    images = toys.random_images(1).repeat(32, 1, 1, 1)
    batch = Batch(images, torch.zeros(len(images)), torch.arange(len(images)))
    rotated, augmented = make_view("rotated", batch), make_view("augmented", batch) * 255
    assert len(rotated.unique(dim=0)) == 4
    assert len(augmented.unique(dim=0)) == 32
    torch.testing.assert_close(augmented, augmented.round())


def test_collapse_is_recognised():
    images, stripes = toys.random_images(), torch.tensor([1.0, -1.0]).repeat(16)
    assert collapse(Constant(stripes), images) is None
    assert "nearly zero" in collapse(Constant(stripes / 1000), images)
    assert "flat colour" in collapse(Constant(torch.tensor([1.0, -1.0, 1.0]).view(3, 1, 1)), images)
    deaf = Constant(stripes)
    deaf.aim(Targets(toys.CLASSES, (0, 1)))
    assert "same perturbation" in collapse(deaf, images)


def test_a_collapsed_generator_is_flagged_while_it_trains(unet):
    # A flat tint really is the best attack on these images. The first cosine cycle ends on it, in the fourth
    # epoch; whether the restart shakes it loose depends on the crops.
    flags = logged(unet, "val/collapsed")
    assert (flags[0], flags[3]) == (0, 1)


@pytest.mark.parametrize(
    ("recipe", "options", "words"),
    [
        ("mfclip-generator", {}, "--model.surrogate"),
        ("mfclip-generator", {"model.surrogate": "tests.toys.Tint", "model.eps": 16}, "write 16/255"),
        (
            "mfclip-generator",
            {"model.surrogate": {"spec": "tests.toys.Tint", "classes": list("abc")}},
            "do not match",
        ),
        (
            "cgnc",
            {"model.surrogate": "tests.toys.Tint", "model.targets": ["purple"]},
            "unknown class 'purple'",
        ),
        ("cgnc", {"model.surrogate": "tests.toys.Tint", "model.targets": None}, "--model.targets"),
        ("cgnc-masked", {}, "--model.generator"),
        ("cgnc-masked", {"model.generator": "gone.safetensors"}, "not found"),
        ("mfclip-margin", {"model.surrogate": "timm:resnet18.a1_in1k"}, "not a CLIP model"),
        ("victim", {"model.eps": "8/255"}, "--model.pgd_steps"),
        ("victim", {"model.architecture": "timm:resnet81"}, "unknown model"),
        (
            "victim",
            {"model.architecture": "torchvision:squeezenet1_0", "data.image_size": 8},
            "fails on 8 px",
        ),
        ("victim", TINY_VICTIM | {"model.optimizer.lr": -1}, "learning rate"),
        ("victim", {"seed_everything": -1}, "seed_everything"),
        ("victim", {"trainer.max_epochs": 0}, "no training step"),
        ("victim", {"model.cosine_cycles": "two"}, "cosine_cycles"),
        ("victim", {"model.no_such_option": 1}, "no_such_option"),
        ("victim", TINY_VICTIM | {"model.optimizer.lr": 1e30}, "not finite"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_weights(images, tmp_path, refused, recipe, options, words):
    with refused(words):
        fit(recipe, images, tmp_path, options)
    assert not {"config.yaml", "weights.safetensors"} & {path.name for path in tmp_path.iterdir()}


def test_an_unreadable_image_is_named_before_training(tmp_path, refused):
    root = toys.write_images(tmp_path / "data", 4)
    (root / "red" / "2.png").write_bytes(b"not a picture")
    with refused("2.png"):
        fit("victim", root, tmp_path / "run", TINY_VICTIM | {"data.train_split": "all"})
    assert not (tmp_path / "run" / "config.yaml").exists()


def test_two_processes_train_one_generator_on_different_targets(images, victim, tmp_path):
    options = toys.TINY_CGNC | {"model.surrogate": victim, "model.network.condition": "one-hot"}
    options |= {
        "model.objective": {"class_path": f"{__name__}.NotesItsTargets", "init_args": {"folder": tmp_path}}
    }
    argv = toys.arguments("fit", "recipes/cgnc", images, tmp_path / "run", options)
    command = [sys.executable, "-m", "blindside", *argv, "--trainer.devices=2", "--trainer.max_epochs=1"]
    command += ["--trainer.accelerator=cpu", "--data.batch_size=3"]  # in uneven shares
    subprocess.run(command, check=True, timeout=300)

    first, second = ((tmp_path / f"rank{rank}").read_text().split() for rank in range(2))
    assert (len(first), len(second)) == (3 * 32, 3 * 16)
    assert first[::2] != second
    assert load_generator(tmp_path / "run" / "weights.safetensors").targets.indices == (0, 1, 2)
