"""Run folders with chosen predictions, written by the code that writes real ones."""

import csv
import hashlib
import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import yaml

from blindside.records import Examples, Record
from blindside.reporting.inputs import find_inputs
from blindside.reporting.results import write_gallery, write_results
from blindside.reporting.study import Study

CLASSES = ("cat", "dog", "fox", "owl")
IMAGES = 40
LABELS = np.arange(IMAGES) % len(CLASSES)


def wrong(images):
    """Predictions that are wrong on the given images, or on so many of the first."""
    chosen = np.isin(np.arange(IMAGES), range(images) if isinstance(images, int) else images)
    return np.where(chosen, (LABELS + 1) % len(CLASSES), LABELS)


def hitting(target, count):
    """The first `count` images go to the target, and all others to the class after it."""
    return np.where(np.arange(IMAGES) < count, target, (target + 1) % len(CLASSES))


def digest(text):
    return text and hashlib.sha256(text.encode()).hexdigest()


def record(attack, adversarial, victim="timm:net", classes=CLASSES, **changes):
    """Clean predictions are wrong on the first four images. `changes` are fields or further columns."""
    control = attack in ("noise", "worst-case")
    fields = {"surrogate": None if control else "clip:RN50", "defense": None, "eps": 16, "target": None}
    fields |= {"white_box": False, "clean": wrong(4), "labels": LABELS}
    fields |= {name: changes.pop(name) for name in list(changes) if name in fields}
    details = {"split": "pets/test", "split_fingerprint": "abc", "image_size": 8, "framing": "mfclip"}
    details |= {"seed": 0, "protocol": "held-out", "victim_hash": digest(victim)}
    details |= {"surrogate_hash": digest(fields["surrogate"])}
    details |= {"generator_hash": digest(changes.get("generator"))}
    details |= {"target_name": None if fields["target"] is None else classes[fields["target"]]}
    details |= {} if control else {"seconds": 2.0, "psnr": 25.0, "ssim": 0.8}
    return Record(attack, victim=victim, adversarial=adversarial, details=details | changes, **fields)


def write_run(folder, records, classes=CLASSES, config=None, card=None):
    """A test's folder. Its gallery shows the first record, with a perturbation of 16 levels."""
    files = [f"{classes[label]}/{index}.png" for index, label in enumerate(LABELS)]
    write_results(folder, records, files, classes)
    clean = np.random.default_rng(0).integers(16, 240, (2, 3, 8, 8), np.uint8)
    write_gallery(folder, [0, 5], {0: Examples(clean, clean + 16)})
    model = {"victims": list(dict.fromkeys(one.victim for one in records))} | (config or {})
    (folder / "config.yaml").write_text(yaml.safe_dump({"model": model}))
    facts = {"format": 1, "versions": {"torch": "9.9"}, "hardware": {"cpu": "Abacus"}, "seconds": 3}
    (folder / "run.json").write_text(json.dumps(facts | (card or {})))
    return folder


def write_audit(folder, classes=CLASSES, victim="model.onnx", **audit):
    """Clean 90%, noise 85%, three attacks at 75%, 65% and 60%, their worst case 35%, and white-box 0%."""

    def row(attack, adversarial, **changes):
        return record(attack, adversarial, victim, classes, **changes)

    noise = row("noise", wrong(6))
    aimed = {"method": "cgnc", "generator": "cgnc/weights.safetensors"}
    stages = {
        "dim-a": [row("dim", wrong(10), method="dim on CLIP")],
        "dim-b": [row("dim", wrong([*range(4), *range(10, 20)]), method="dim on ResNet", surrogate="timm:r")],
        "mfclip": [
            row("generator", wrong([*range(10), *range(20, 26)]), generator="g.safetensors", method="mfclip")
        ],
        "cgnc": [
            row("generator", hitting(aim, hits), target=aim, **aimed) for aim, hits in ((0, 8), (1, 16))
        ],
        "pgd": [row("pgd", wrong(IMAGES), surrogate=victim, white_box=True)],
    }
    for name, records in stages.items():
        controls = [row("noise", noise.adversarial, target=one.target) for one in records]
        write_run(folder / name, records + controls, classes, {"attack": {"steps": 10}})
    worst = [row("worst-case", wrong(26))]
    worst += [row("worst-case", one.adversarial, target=one.target) for one in stages["cgnc"]]
    copies = [replace(one, details=one.details | {"l2": 1.0}) for own in stages.values() for one in own]
    write_run(folder, [*worst, *copies, noise], classes)
    for name in ("config.yaml", "gallery.npz", "run.json"):
        (folder / name).unlink()
    content = {"threat_model": ["The attacker never sees it."], "notes": ["A note."], "min_accuracy": None}
    (folder / "audit.json").write_text(json.dumps(content | audit))
    return folder


def study(*folders):
    return Study(find_inputs(folders))


def read_table(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


class Page(HTMLParser):
    """A report's elements as (tag, attributes), and its visible text."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.pieces = [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style"):
            self.pieces.append(data)
