import json
import subprocess
import sys

import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from blindside.errors import InputError
from blindside.models import load_classifier, load_generator
from blindside.runner.lightning_cli import run
from tests import toys


def read_card(path):
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["blindside"])


def rewrite_card(source, destination, **changes):
    header = {"blindside": json.dumps(read_card(source) | changes), "blindside.images": ""}
    save_file(load_file(source), destination, header)
    return destination


def test_a_tuned_clip_gives_identical_logits_in_a_new_process(images, clips, tmp_path):
    options = {"model.surrogate": clips["vit"], "trainer.max_epochs": 1, "data.image_size": 48}
    modules = []
    observer = LambdaCallback(on_fit_end=lambda trainer, module: modules.append(module))
    run(toys.arguments("fit", "recipes/mfclip-margin", images, tmp_path, options), observer)
    trained = modules[0].classifier
    # The new process has never heard of the tiny architecture, or of its activation.
    script = "import sys, torch; from blindside.models import load_classifier; torch.set_num_threads(1)\n"
    script += "torch.save(load_classifier(sys.argv[1])(torch.load(sys.argv[2])), sys.argv[2])"
    torch.save(toys.random_images(), tmp_path / "x.pt")
    subprocess.run(
        [sys.executable, "-c", script, tmp_path / "weights.safetensors", tmp_path / "x.pt"], check=True
    )
    assert torch.equal(torch.load(tmp_path / "x.pt"), trained.freeze()(toys.random_images()))


def test_the_card_holds_all_that_the_next_stage_needs(cgnc, surrogate):
    card = read_card(cgnc)
    assert card["format"] == 1
    assert card["prompts"] == [f"a photo of a {name}" for name in toys.CLASSES]
    assert torch.tensor(card["embeddings"]).norm(dim=1).tolist() == pytest.approx([1, 1, 1])
    assert card["eps"] == 16 / 255
    origin = card["provenance"]
    assert origin["parents"] == {"surrogate": {"spec": str(surrogate), "hash": read_card(surrogate)["hash"]}}
    assert (origin["seed"], origin["versions"]["torch"]) == (0, torch.__version__.partition("+")[0])
    assert load_classifier(str(surrogate)).hash == read_card(surrogate)["hash"]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: b"", lambda data: data[:-2000] + bytes(2000)]
)
def test_damage_is_noticed(unet, tmp_path, damage):
    (tmp_path / "w.safetensors").write_bytes(damage(unet.read_bytes()))
    with pytest.raises(InputError, match=r"w\.safetensors is damaged"):
        load_generator(tmp_path / "w.safetensors")


def test_the_wrong_kind_of_file_is_named(unet, victim, tmp_path):
    with pytest.raises(InputError, match="holds a classifier, where a generator is needed"):
        load_generator(victim)
    with pytest.raises(InputError, match="holds a generator, where a classifier is needed"):
        load_classifier(str(unet))
    with pytest.raises(InputError, match="is a checkpoint"):
        load_generator(unet.with_name("last.ckpt"))
    with pytest.raises(InputError, match="newer Blindside"):
        load_generator(rewrite_card(unet, tmp_path / "w.safetensors", format=2))


def test_a_card_cannot_have_anything_imported_or_downloaded(unet, victim, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    named = {"name": "planted.Network", "settings": {}}
    with pytest.raises(InputError, match="`import planted`") as refusal:
        load_generator(rewrite_card(unet, tmp_path / "g.safetensors", architecture=named))
    assert refusal.value.for_command_line().endswith("add --import planted")
    assert "planted" not in sys.modules
    remote = {"library": "timm", "name": f"local-dir:{tmp_path}"}
    with pytest.raises(InputError, match="unknown model"):
        load_classifier(str(rewrite_card(victim, tmp_path / "c.safetensors", architecture=remote)))
