"""Published generator checkpoints, read into Blindside's networks."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from blindside.models.checkpoints import load_strictly, read_state_dict
from blindside.models.generators.base import Generator
from blindside.models.generators.cgnc import CGNC, AttentionBlock
from blindside.models.generators.resnet import ResNet

_RELEASES: dict[str, Callable[[], Generator]] = {
    "cgnc": CGNC,
    "c-gsp": partial(CGNC, attention_blocks=0, condition="one-hot", embedding_dim=1000),
    "bia": ResNet,
    "cd-ap": ResNet,
    "ttp": partial(ResNet, smooth=True),
}
# The published layers, and their names here.
_ENCODER = [("block1.1", "block1.2"), ("block2.0", "block2.1"), ("block3.0", "block3.1")]
_PURIFIER = {
    "snlinear.weight_orig": "purifier.parametrizations.weight.original",
    "snlinear.weight_u": "purifier.parametrizations.weight.0._u",
    "snlinear.weight_v": "purifier.parametrizations.weight.0._v",
}
_RESIDUAL_LAYERS = {"block.1": "body.0", "block.2": "body.1", "block.6": "body.4", "block.7": "body.5"}
_ATTENTION_LAYERS = {
    "norm": "norm",
    "proj_in": "enter",
    "proj_out": "leave",
    "transformer_blocks.0.norm1": "attention_norm",
    "transformer_blocks.0.attn1.to_q": "queries",
    "transformer_blocks.0.attn1.to_k": "keys",
    "transformer_blocks.0.attn1.to_v": "values",
    "transformer_blocks.0.attn1.to_out.0": "attention_out",
    "transformer_blocks.0.attn2.to_v": "text.0",
    "transformer_blocks.0.attn2.to_out.0": "text.1",
    "transformer_blocks.0.norm3": "gate_norm",
    "transformer_blocks.0.ff.net.0.proj": "gate_in",
    "transformer_blocks.0.ff.net.2": "gate_out",
}
# The fixed blur, and the parts of the cross-attention that cannot affect its output.
_UNUSED = re.compile(r"alf_layer\.weight|.*\.attn2\.to_[qk]\.weight|.*\.transformer_blocks\.0\.norm2\..*")


def read_released(path: Path, method: str) -> Generator:
    """A published checkpoint holds no targets, so a targeted generator is yet to be aimed."""
    generator = _RELEASES[method]()
    names = _cgnc_names(generator) if isinstance(generator, CGNC) else _resnet_names()
    state = {}
    for key, value in read_state_dict(path).items():
        layer, _, tensor = key.rpartition(".")
        if not _UNUSED.fullmatch(key):
            ours = names.get(key) or f"{names.get(layer, layer)}.{tensor}"
            # A 1 x 1 convolution there is a linear layer here.
            state[ours] = value.flatten(1) if key.endswith(("proj_in.weight", "proj_out.weight")) else value
    load_strictly(generator, state, f"{path} as a checkpoint of {method}")
    return generator.eval()


def _resnet_names() -> dict[str, str]:
    names = _trunk_names([f"resblock{number}" for number in range(1, 7)], "0", "1")
    return {theirs: f"trunk.{ours}" for theirs, ours in names.items()}


def _cgnc_names(generator: CGNC) -> dict[str, str]:
    blocks, residual = [], 0
    for block in generator.blocks:
        if isinstance(block, AttentionBlock):
            blocks.append(f"cross_att{residual}")
        else:
            residual += 1
            blocks.append(f"resblock{residual}")
    return _PURIFIER | _trunk_names(blocks, "convolution", "norm")


def _trunk_names(blocks: list[str], convolution: str, norm: str) -> dict[str, str]:
    names = {"blockf.1": "decoder.out"}
    names |= {f"upsampl{stage}.{layer}": f"decoder.up{stage}.{layer}" for stage in (1, 2) for layer in (0, 1)}
    for stage, theirs in enumerate(_ENCODER):
        names |= {theirs[0]: f"encoder.{stage}.{convolution}", theirs[1]: f"encoder.{stage}.{norm}"}
    for position, block in enumerate(blocks):
        layers = _RESIDUAL_LAYERS if block.startswith("resblock") else _ATTENTION_LAYERS
        names |= {f"{block}.{theirs}": f"blocks.{position}.{ours}" for theirs, ours in layers.items()}
    return names
