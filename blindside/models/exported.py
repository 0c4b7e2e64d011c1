"""Models that a user exported: `.pt2`, `.onnx` and TorchScript. The first two state the input they take."""

import hashlib
import io
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self, get_args

import torch
import yaml
from torch import Tensor, nn
from torch.export.passes import move_to_device_pass
from torch.nn import functional as F
from torch.utils._pytree import tree_map

from blindside.core.spec import Dtype, ModelSpec
from blindside.errors import InputError, first_line
from blindside.models.checkpoints import is_torchscript, refuse_bare_checkpoint, require_file
from blindside.models.classifier import Classifier, Preprocessing
from blindside.models.names import carried_names

CLASS_KEYS = ("names", "classes", "class_names", "labels", "id2label")  # in an ONNX file's metadata
ONNX_TYPES = {"float": "float32", "double": "float64"}


class Exported(nn.Module):
    """A graph, run in batches of a size that it allows.

    Attributes:
        preprocessing: What the file says about its input.
        batch: The one batch size that it takes, or None.
        listed: The class names in its metadata.
    """

    preprocessing = Preprocessing()
    batch: int | None = None
    largest_batch = 2**31
    listed: Sequence[str] = ()

    def read_input(self, shape: Sequence[object], dtype: Any) -> None:
        sizes = [size if isinstance(size, int) else None for size in shape]
        is_nhwc = len(sizes) == 4 and sizes[1] not in (1, 3) and sizes[3] in (1, 3)
        if is_nhwc:
            sizes.insert(1, sizes.pop())
        if len(sizes) != 4 or sizes[1] not in (1, 3, None) or dtype not in get_args(Dtype):
            raise ValueError(
                f"its input is {list(shape)} of {dtype}, not NCHW or NHWC with 1 or 3 channels of floats or "
                "uint8"
            )
        self.batch, channels, height, width = sizes
        side = height or width
        self.preprocessing = Preprocessing(
            (height or side, width or side) if side else None,
            channels="grey" if channels == 1 else None,
            layout="nhwc" if is_nhwc else "nchw" if channels else None,
            dtype=dtype,
        )

    def forward(self, images: Tensor) -> Any:
        # torch.export's dynamic batches start at 2.
        batch = self.batch or min(max(len(images), 2), self.largest_batch)
        padded = F.pad(images, (0, 0, 0, 0, 0, 0, 0, -len(images) % batch)).contiguous()

        def join(*parts: Any) -> Any:
            if not isinstance(parts[0], Tensor):
                return parts[0]
            if batch == 1:  # which the graph may have squeezed away
                return torch.stack(parts)
            return torch.cat(parts)[: len(images)] if parts[0].shape[:1] == (batch,) else None

        return tree_map(join, *map(self.run, padded.split(batch)))

    def run(self, images: Tensor) -> Any:
        raise NotImplementedError

    def train(self, mode: bool = True) -> Self:
        self.training = False  # the mode was fixed at export, and a graph refuses to be told one
        return self


class TorchExport(Exported):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.archive = path.read_bytes()  # kept in place of the program, which does not survive copying
        program = torch.export.load(io.BytesIO(self.archive))
        name = _only_input(program.graph_signature.user_inputs)
        example = next(node for node in program.graph.nodes if node.name == name).meta["val"]
        self.read_input(example.shape, str(example.dtype).removeprefix("torch."))
        if self.batch is None and (allowed := program.range_constraints.get(example.shape[0].node.expr)):
            self.largest_batch = int(min(allowed.upper, self.largest_batch))
        self.graph, self.device = move_to_device_pass(program, "cpu").module(), torch.device("cpu")

    def run(self, images: Tensor) -> Any:
        if images.device != self.device:  # `.to` moves the weights, but not the devices written in the graph
            with torch.inference_mode(False):
                program = move_to_device_pass(torch.export.load(io.BytesIO(self.archive)), images.device)
                self.graph, self.device = program.module().requires_grad_(False), images.device
        return self.graph(images)


class Onnx(Exported):
    """Runs on the CPU, and has no gradients.

    Attributes:
        is_random: Its random operators are to follow torch's generator, so that their draws can be repeated.
    """

    is_random = False

    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            import onnxruntime
        except ImportError:
            raise ValueError("onnxruntime is not installed; install Blindside's `onnx` extra") from None
        self.open = partial(onnxruntime.InferenceSession, path.resolve(), providers=["CPUExecutionProvider"])
        self.session = self.open()
        self.input = _only_input([one.name for one in self.session.get_inputs()])
        self.outputs = [
            one.name for one in self.session.get_outputs() if re.match(r"tensor\((?!str)", one.type)
        ]
        dtype = self.session.get_inputs()[0].type.removeprefix("tensor(").removesuffix(")")
        self.read_input(self.session.get_inputs()[0].shape, ONNX_TYPES.get(dtype, dtype))
        self.listed = _listed_classes(self.session.get_modelmeta().custom_metadata_map)

    def forward(self, images: Tensor) -> Any:
        if self.is_random:  # an operator reads the seed only as its session opens
            import onnxruntime

            onnxruntime.set_seed(int(torch.randint(2**31, ())))
            self.session = self.open()
        return super().forward(images)

    def run(self, images: Tensor) -> dict[str, Tensor]:
        if images.requires_grad:
            raise InputError("an ONNX model has no gradients: it can be a victim, but not a surrogate")
        results = self.session.run(self.outputs, {self.input: images.cpu().numpy()})
        pairs = zip(self.outputs, results, strict=True)
        return {name: torch.from_numpy(result).to(images.device) for name, result in pairs}


def load_exported(model: ModelSpec) -> Classifier:
    path = model.file
    assert path is not None
    if model.kind == "torchscript" and not is_torchscript(path):
        refuse_bare_checkpoint(path)
    require_file(path)
    try:
        network = {"onnx": Onnx, "pt2": TorchExport, "torchscript": _load_script}[model.kind](path)
    except Exception as error:
        raise InputError(f"cannot load {path}: {first_line(error)}") from error
    classifier = Classifier(network, spec=model.spec)
    if isinstance(network, Exported):
        classifier.expect(network.preprocessing)
        classifier.classes = carried_names(network.listed)
    classifier.code = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    if isinstance(network, Onnx):
        # Large models keep their weights in a second file, under the name that torch.onnx gives it.
        files = [file for file in (path, path.with_name(f"{path.name}.data")) if file.is_file()]
        classifier.hash = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return classifier


def _load_script(path: Path) -> nn.Module:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # the format is deprecated
        return torch.jit.load(path, "cpu")


def _only_input(names: Sequence[Any]) -> str:
    if len(names) != 1:
        raise ValueError(f"it takes the inputs {', '.join(map(str, names))}: export it with the images alone")
    return names[0]


def _listed_classes(metadata: Mapping[str, str]) -> list[str]:
    """From a list or a numbered mapping, in JSON or as Python prints them; or from commas or lines."""
    entries = {key.lower(): text.strip() for key, text in metadata.items()}
    text = next((entries[key] for key in CLASS_KEYS if key in entries), "")
    if not text.startswith(("[", "{")):
        return [name.strip() for name in (text.splitlines() if "\n" in text else text.split(","))]
    try:
        names = yaml.load(text, yaml.BaseLoader)  # it reads both spellings, and leaves every value as text
        return [names[number] for number in sorted(names, key=int)] if isinstance(names, dict) else names
    except (yaml.YAMLError, ValueError):
        return []
