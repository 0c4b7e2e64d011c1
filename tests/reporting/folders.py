"""Run folders with chosen predictions, written by the code that writes real ones."""

import csv
import hashlib
import json
from html.parser import HTMLParser

import numpy as np
import yaml

from blindside.reporting.study import Study
from blindside.runs.folder import RunDir
from blindside.runs.gallery import Examples, write_gallery
from blindside.runs.migration import ADDED_COLUMNS
from blindside.runs.results import make_table, write_results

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


def record(attack, adversarial, victim="timm:net", classes=CLASSES, clean=None, **changes):
    """A row whose clean predictions are wrong on the first four images. `changes` are further columns."""
    control = attack in ("noise", "worst-case")
    surrogate, target = changes.get("surrogate", None if control else "clip:RN50"), changes.get("target")
    row = {"attack": attack, "victim": victim, "surrogate": surrogate, "eps": 16, "white_box": False}
    row |= {"target": target, "target_name": None if target is None else classes[target]}
    row |= {"split": "pets/test", "split_fingerprint": "abc", "image_size": 8, "framing": "mfclip"}
    row |= {"seed": 0, "protocol": "held-out", "normalization": "none", "images_hash": "0123456789abcdef"}
    row |= {"victim_hash": digest(victim), "surrogate_hash": digest(surrogate)}
    row |= {"generator_hash": digest(changes.get("generator"))}
    row |= {"attack_settings": "{}", "victim_settings": '{"input size": "8x8"}'}
    row |= {"image_names": [f"{classes[label]}/{index}.png" for index, label in enumerate(LABELS)]}
    row |= {"class_names": classes, "true_labels": LABELS, "adversarial_predictions": adversarial}
    row |= {"clean_predictions": wrong(4) if clean is None else clean}
    if not control:
        row |= {"seconds": 2.0, "psnr": 25.0, "ssim": 0.8}
    return row | changes


def write_run(folder, records, card=None, pixels=0):
    """A test's folder. Its gallery, seeded by `pixels`, shows the first row with a change of 16 levels."""
    run = RunDir(folder)
    write_results(run, make_table(records))
    clean = np.random.default_rng(pixels).integers(16, 240, (2, 3, 8, 8), np.uint8)
    write_gallery(run, {0: Examples(np.array([0, 5]), clean, clean + 16)})
    facts = {"format": 1, "versions": {"torch": "9.9"}, "hardware": {"cpu": "Abacus"}, "seconds": 3}
    run.card.write_text(json.dumps(facts | (card or {})))
    return folder


def write_older_run(folder, records, config=None, pixels=0):
    """The same, as it was written before rows held their whole identity."""
    run = RunDir(write_run(folder, records, pixels=pixels))
    rows = read_table(run.results)
    with run.results.open("w", encoding="utf-8", newline="") as stream:
        columns = [name for name in rows[0] if name not in ADDED_COLUMNS]
        writer = csv.DictWriter(stream, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    model = {"victims": list(dict.fromkeys(row["victim"] for row in records))} | (config or {})
    run.config.write_text(yaml.safe_dump({"model": model}))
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
        controls = [row("noise", wrong(6), target=one["target"]) for one in records]
        write_run(folder / name, records + controls)
    worst = [row("worst-case", wrong(26))]
    worst += [
        row("worst-case", one["adversarial_predictions"], target=one["target"]) for one in stages["cgnc"]
    ]
    copies = [one | {"l2": 1.0} for own in stages.values() for one in own]
    write_run(folder, [*worst, *copies, noise])
    for name in ("gallery.npz", "run.json"):
        (folder / name).unlink()
    content = {"threat_model": ["The attacker never sees it."], "notes": ["A note."], "min_accuracy": None}
    (folder / "audit.json").write_text(json.dumps(content | audit))
    return folder


def study(*folders):
    return Study(folders)


def loaded(folder, *records):
    """The study of a folder, into which any records are first written, and its one table of results."""
    found = study(write_run(folder, records) if records else folder)
    (results,) = found.image_sets.values()
    return found, results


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
