"""Published generator checkpoints, read into Blindside's networks."""

import re
from pathlib import Path

from blindside.errors import InputError
from blindside.models.checkpoints import load_strictly, read_state_dict
from blindside.models.generators.cgnc import CGNC

_RENAMES = {
    r"snlinear\.weight_orig": "purifier.parametrizations.weight.original",
    r"snlinear\.weight_([uv])": r"purifier.parametrizations.weight.0._\1",
    r"block1\.1\.": "encoder.0.convolution.",
    r"block1\.2\.": "encoder.0.norm.",
    r"block2\.0\.": "encoder.1.convolution.",
    r"block2\.1\.": "encoder.1.norm.",
    r"block3\.0\.": "encoder.2.convolution.",
    r"block3\.1\.": "encoder.2.norm.",
    r"upsampl(\d)\.": r"decoder.up\1.",
    r"blockf\.1\.": "decoder.out.",
}
_RESIDUAL_LAYERS = {1: 0, 2: 1, 6: 4, 7: 5}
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


def read_cgnc(path: Path) -> CGNC:
    """A checkpoint of CGNC's release. It holds no targets, so the generator is yet to be aimed."""
    released = read_state_dict(path)
    if "cross_att2.norm.weight" not in released:
        raise InputError(f"{path} is not a CGNC checkpoint: it has no cross_att2 block")
    order = ["resblock1", "resblock2", "cross_att2", "resblock3", "resblock4", "cross_att4"]
    renames = _RENAMES | _block_renames([*order, "resblock5", "resblock6"])
    state = {
        _rename(key, renames): value.flatten(1) if re.search(r"proj_(in|out)\.weight", key) else value
        for key, value in released.items()
        if not _UNUSED.fullmatch(key)
    }
    generator = CGNC()
    load_strictly(generator, state, f"{path} as a CGNC checkpoint")
    return generator.eval()


def _block_renames(order: list[str]) -> dict[str, str]:
    residual = {f"block.{theirs}": f"body.{ours}" for theirs, ours in _RESIDUAL_LAYERS.items()}
    return {
        re.escape(f"{block}.{theirs}."): f"blocks.{position}.{ours}."
        for position, block in enumerate(order)
        for theirs, ours in (residual if block.startswith("res") else _ATTENTION_LAYERS).items()
    }


def _rename(key: str, renames: dict[str, str]) -> str:
    return next((re.sub(old, new, key, count=1) for old, new in renames.items() if re.match(old, key)), key)
