"""Trial passes through a classifier. They find the input that it takes, or fail early and by name."""

from dataclasses import replace
from itertools import product
from typing import Any, get_args

import torch
from torch import Tensor

from blindside.core.spec import Dtype
from blindside.errors import InputError, first_line
from blindside.models.classifier import Classifier
from blindside.models.exported import Exported


def trial_images(size: int | tuple[int, int], device: torch.device) -> Tensor:
    """Noise, black, white and darker noise: far enough apart that a logit is seldom in [0, 1] for all."""
    shape = (size, size) if isinstance(size, int) else size
    images = torch.rand(4, 3, *shape, generator=torch.Generator().manual_seed(0))
    images[1], images[2], images[3] = 0, 1, images[3] / 2
    return images.to(device)


@torch.inference_mode(False)  # a network may keep a tensor that it makes, which an attack differentiates
def probe(model: Classifier, size: int | tuple[int, int]) -> None:
    """Settle what nobody has stated about the input and the output of a model, or of each member."""
    training, device = model.training, model.mean.device
    unmoved = torch.random.fork_rng([device] if device.type == "cuda" else [])
    with unmoved, torch.no_grad(), torch.autocast(device.type, enabled=False):
        for member in model.eval().members:
            images = trial_images(size, device)
            logits = _find_input(member, images)
            if isinstance(member.network, Exported | torch.jit.ScriptModule) and not member.randomized:
                _require_evaluation_mode(member, images, logits)
            if member.classes:
                member.name_outputs(member.classes, images.shape[2])
            try:
                member(images[:1])
            except Exception:  # it squeezes the batch away, and then trips over that
                member.needs_pairs = True
    model.train(training)


def _find_input(model: Classifier, images: Tensor) -> Tensor:
    """The logits under the first form of input that the network accepts. The usual one is tried first."""
    given, errors = model.preprocessing, []
    choices: dict[str, Any] = {
        "dtype": [given.dtype] if given.dtype else [None, *get_args(Dtype)[1:]],
        "layout": [given.layout] if given.layout else [None, "nhwc"],
        "channels": [given.channels] if given.channels else [None, "grey"],
    }
    for form in product(*choices.values()):
        try:
            model.expect(replace(given, **dict(zip(choices, form, strict=True))))
            return model(images)
        except Exception as error:  # the network is anyone's code
            errors.append(error)
            if isinstance(errors[0], InputError):  # it ran, and its result is at fault
                break
    model.preprocessing, failure = given, errors[0]
    if isinstance(failure, InputError):
        raise failure
    height, width = given.size or images.shape[2:]
    side = height if height == width else f"{height} x {width}"
    cause = f"{model.spec} fails on {side} px images: {first_line(failure)}"
    if images.is_cuda and "cuda" in str(failure).lower():  # quantised, or it makes tensors on the CPU
        cause += " (to run on the CPU, set CUDA_VISIBLE_DEVICES to nothing)"
    elif not given.size:
        cause += " (if it takes one size only, set its `size`)"
    raise InputError(cause) from failure


def _require_evaluation_mode(model: Classifier, images: Tensor, logits: Tensor) -> None:
    """Dropout would answer differently each time, and BatchNorm beside other images."""
    advice = f"{model.spec} was exported in training mode: call .eval() before exporting it"
    if not torch.allclose(logits, model(images), rtol=1e-3, atol=1e-4, equal_nan=True):
        raise InputError(f"{advice}; or, if it answers at random on purpose, declare it `randomized`")
    # Dynamic quantisation depends on the batch too, but only a little.
    if (model(images[[0, 3, 3, 3]])[0] - logits[0]).abs().max() > 0.05 * logits[0].abs().max() + 1e-4:
        raise InputError(advice)
