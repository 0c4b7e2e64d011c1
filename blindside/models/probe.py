"""One trial pass through a classifier, so that a model that cannot work fails early and by name."""

import torch

from blindside.errors import InputError, first_line
from blindside.models.classifier import Classifier
from blindside.models.exported import Exported


@torch.no_grad()
def probe(model: Classifier, image_size: int) -> None:
    images = torch.rand(3, 3, image_size, image_size, generator=torch.Generator().manual_seed(0))
    images = images.to(model.mean.device)
    training = model.training
    try:
        logits = model.eval()(images[:2])
    except Exception as error:  # the network is anyone's code
        cause = f"{model.spec} fails on {image_size} px images: {first_line(error)}"
        if images.is_cuda and "cuda" in str(error).lower():  # quantised, or it makes tensors on the CPU
            cause += " (to run on the CPU, set CUDA_VISIBLE_DEVICES to nothing)"
        raise InputError(cause) from error
    model.train(training)
    if logits.dim() != 2 or len(logits) != 2:
        raise InputError(f"{model.spec} returns {list(logits.shape)} for 2 images, not 2 x classes")
    if isinstance(model.network, Exported):
        # Dropout would answer differently each time, and BatchNorm beside another image.
        again = model(torch.stack([images[0], images[2] / 2]))
        if not torch.allclose(logits[0], again[0], rtol=1e-3, atol=1e-4):
            raise InputError(f"{model.spec} was exported in training mode: call .eval() before exporting it")
