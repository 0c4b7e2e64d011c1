"""Models that a user exported: `.pt2` and `.onnx`. Their input size and batch size come from the file."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.export.passes import move_to_device_pass
from torch.nn import functional as F

from blindside.errors import InputError, first_line
from blindside.models.classifier import Classifier, Preprocessing


class Exported(nn.Module):
    """A graph whose input has `shape`; None stands for a dimension of any size."""

    shape: list[int | None]
    largest_batch, dtype = 2**31, torch.float32

    def read_shape(self, shape: Sequence[object]) -> None:
        self.shape = [size if isinstance(size, int) else None for size in shape]
        if len(self.shape) != 4 or self.shape[1] not in (3, None):
            raise ValueError(f"its input is {list(shape)}, not N x 3 x H x W")

    def forward(self, images: Tensor) -> Tensor:
        # torch.export's dynamic batches start at 2.
        batch = self.shape[0] or min(max(len(images), 2), self.largest_batch)
        padded = F.pad(images, (0, 0, 0, 0, 0, 0, 0, -len(images) % batch)).contiguous().to(self.dtype)
        return torch.cat([self.run(chunk) for chunk in padded.split(batch)])[: len(images)]

    def run(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def train(self, mode: bool = True) -> Self:
        self.training = False  # the mode was fixed at export, and a graph refuses to be told one
        return self


class TorchExport(Exported):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.archive = path.read_bytes()  # kept in place of the program, which does not survive copying
        program = torch.export.load(io.BytesIO(self.archive))
        (name,) = program.graph_signature.user_inputs
        example = next(node for node in program.graph.nodes if node.name == name).meta["val"]
        self.read_shape(example.shape)
        self.dtype = example.dtype if example.is_floating_point() else self.dtype
        if self.shape[0] is None and (allowed := program.range_constraints.get(example.shape[0].node.expr)):
            self.largest_batch = int(min(allowed.upper, self.largest_batch))
        self.graph, self.device = move_to_device_pass(program, "cpu").module(), torch.device("cpu")

    def run(self, images: Tensor) -> Tensor:
        if images.device != self.device:  # `.to` moves the weights, but not the devices written in the graph
            with torch.inference_mode(False):
                program = move_to_device_pass(torch.export.load(io.BytesIO(self.archive)), images.device)
                self.graph, self.device = program.module().requires_grad_(False), images.device
        return self.graph(images)


class Onnx(Exported):
    """Runs on the CPU, and has no gradients."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            import onnxruntime
        except ImportError:
            raise ValueError("onnxruntime is not installed; install Blindside's `onnx` extra") from None
        self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        self.read_shape(self.session.get_inputs()[0].shape)
        self.dtype = torch.float16 if self.session.get_inputs()[0].type == "tensor(float16)" else self.dtype

    def run(self, images: Tensor) -> Tensor:
        if images.requires_grad:
            raise InputError("an ONNX model has no gradients: it can be a victim, but not a surrogate")
        logits = self.session.run(None, {self.session.get_inputs()[0].name: images.cpu().numpy()})[0]
        return torch.from_numpy(logits).to(images.device)


def load_exported(path: Path, spec: str) -> Classifier:
    try:
        network = Onnx(path) if path.suffix.lower() == ".onnx" else TorchExport(path)
    except Exception as error:
        raise InputError(f"cannot load {path}: {first_line(error)}") from error
    height, width = network.shape[2:]
    side = height or width
    classifier = Classifier(
        network, Preprocessing((height or side, width or side) if side else None), spec=spec
    )
    classifier.code = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    if isinstance(network, Onnx):
        # Large models keep their weights in a second file, under the name that torch.onnx gives it.
        files = [file for file in (path, path.with_name(f"{path.name}.data")) if file.is_file()]
        classifier.hash = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return classifier
