"""A run's folder: the names of its files, and the lock that keeps a second launch out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from blindside.core.files import remove_leftovers
from blindside.errors import InputError


class RunDir:
    """The folder of one `fit`, `test` or audit. Every file name in it is spelt here and nowhere else.

    Attributes:
        path: The folder.
        config: The resolved configuration.
        card: Library versions, hardware and seconds.
        checkpoint: The state that an unfinished run resumes from.
        weights: The product of `fit`, which it writes last.
        results: The product of `test`, which it writes last.
        predictions: Each image's predictions, for each row of `results`.
        gallery: A few clean and adversarial images, for the report.
        examples: A picture of some of those.
        images: The folder of the adversarial images that a test was asked to save.
        features: Embeddings from before and after margin fine-tuning, for the report.
        journal: What an audit was asked, and what it decided.
        split: The images that an audit's attacker fits, and those that it may attack.
        scores: An audit's scores so far, image by image, which more images can join.
        failures: A few images that fooled an audit's victims, for the report.
        verdict: An audit's headline figures.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.yaml"
        self.card = self.path / "run.json"
        self.checkpoint = self.path / "last.ckpt"
        self.weights = self.path / "weights.safetensors"
        self.results = self.path / "results.csv"
        self.predictions = self.path / "predictions.csv"
        self.gallery = self.path / "gallery.npz"
        self.examples = self.path / "examples.png"
        self.images = self.path / "images"
        self.features = self.path / "features.npz"
        self.journal = self.path / "audit.json"
        self.split = self.path / "split.json"
        self.scores = self.path / "scores.ckpt"
        self.failures = self.path / "failures.npz"
        self.verdict = self.path / "verdict.json"

    def __str__(self) -> str:
        return str(self.path)

    def work(self) -> list[Path]:
        """The files here that took computing to make, and that another run must not replace."""
        files = (self.checkpoint, self.weights, self.results, self.predictions)
        return [file for file in files if file.exists()]

    def require_writable(self) -> None:
        """Raise an `InputError` unless the folder can be made and written to."""
        path = self.path.resolve()
        nearest = next(folder for folder in (path, *path.parents) if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write to {self}: {nearest} is not a writable folder")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for this process, and clear away what a killed launch was writing."""
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"another launch is running in {self}: wait for it, or stop it") from None
        try:
            for folder in (self.path, *self.images.glob("**/")):
                remove_leftovers(folder)
            yield
        finally:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
                if is_new:
                    self.path.rmdir()  # only if the run was refused before it wrote anything
            lock.release()
