"""CLIP, through open_clip: image towers, text embeddings and the zero-shot classifier."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from blindside.core.classes import prompt
from blindside.core.spec import ModelSpec
from blindside.errors import InputError, first_line
from blindside.models.checkpoints import require_file
from blindside.models.classifier import Classifier, Preprocessing
from blindside.models.margin import MarginHead, MarginNetwork
from blindside.models.provenance import Parent, Provenance, hash_weights
from blindside.models.speedups import speed_up
from blindside.models.zoo import suggest


@dataclass
class Clip:
    """A pretrained model, and the settings from which `build_tower` makes its image tower again."""

    model: Any
    name: str
    tower_config: dict[str, Any]

    @property
    def preprocessing(self) -> Preprocessing:
        config = self.model.visual.preprocess_cfg
        size = config["size"]
        size = (size, size) if isinstance(size, int) else tuple(size)
        return Preprocessing(size, tuple(config["mean"]), tuple(config["std"]))

    @cached_property
    def hash(self) -> str:
        return hash_weights(self.model.visual.state_dict())

    def architecture(self, head: MarginHead) -> dict[str, Any]:
        """The image tower under `head`, as a weight file records it."""
        classes, features = head.weight.shape
        settings = {"features": features, "classes": classes, "scale": head.scale, "margin": head.margin}
        return {"tower": self.tower_config, "head": settings}

    @torch.no_grad()
    def encode(self, prompts: Sequence[str]) -> Tensor:
        """One unit-length float32 embedding per prompt."""
        import open_clip

        tokens = open_clip.get_tokenizer(self.name)(list(prompts))
        with torch.autocast("cpu", enabled=False):
            return torch.cat([self.model.encode_text(chunk, normalize=True) for chunk in tokens.split(64)])

    def zero_shot(self, classes: Sequence[str], spec: str) -> Classifier:
        """The model as it was published, with a head made of its embeddings of the class names."""
        embeddings = self.encode([prompt(classes, index) for index in range(len(classes))])
        head = MarginHead(embeddings.shape[1], len(classes), self.model.logit_scale.exp().item(), margin=0)
        head.weight.data.copy_(embeddings)
        classifier = Classifier(MarginNetwork(self.model.visual, head), self.preprocessing, classes, spec)
        classifier.hash = self.hash  # one model, whichever classes it is asked
        return classifier


def load_clip(spec: str, image_size: int | None = None) -> Clip:
    """`clip:ARCH` (OpenAI's weights), `clip:ARCH.TAG` or `clip:ARCH@FILE`, optionally at another size.

    The size is rounded up to whole patches, since the tower would silently drop the rest.
    """
    import open_clip

    named = ModelSpec(spec)
    if named.library != "clip":
        raise InputError(f"{spec} is not a CLIP model: write it like clip:RN50")
    if named.file:
        require_file(named.file)
    if named.name not in open_clip.list_models():
        raise InputError(f"unknown model {spec}{suggest(named.name, open_clip.list_models())}")
    tag = named.tag or (None if named.file else "openai")
    weights = open_clip.get_pretrained_cfg(named.name, tag) if tag else {}
    if tag and not weights:
        tags = ", ".join(open_clip.list_pretrained_tags_by_model(named.name)) or "none"
        raise InputError(f"{spec} has no weights tagged {tag}; its tags: {tags}")

    config = open_clip.get_model_config(named.name)
    # OpenAI's weights under the plain name would run with GELU, and open_clip would only warn.
    quick_gelu = bool(weights.get("quick_gelu") or config.get("quick_gelu"))
    vision = config["vision_cfg"]
    if image_size:
        stride = 32 if isinstance(vision.get("layers"), list) else vision.get("patch_size") or 1
        vision["image_size"] = image_size = math.ceil(image_size / stride) * stride
    try:
        model = open_clip.create_model(
            named.name,
            pretrained=str(named.file or tag),
            force_quick_gelu=quick_gelu,
            force_image_size=image_size,
            force_preprocess_cfg={key: weights[key] for key in ("mean", "std") if key in weights},
            require_pretrained=True,
        )
    except Exception as error:
        raise InputError(f"cannot load the weights of {spec}: {first_line(error)}") from error
    tower = {"embed_dim": config["embed_dim"], "vision_cfg": vision, "quick_gelu": quick_gelu}
    _sped_up(model.visual)
    return Clip(model.eval(), named.name, tower)


def with_margin_head(
    spec: str, classes: tuple[str, ...], image_size: int, scale: float, margin: float
) -> tuple[Classifier, dict[str, Any]]:
    """CLIP's image tower under a random margin head; and its architecture."""
    clip = load_clip(spec, image_size)
    head = MarginHead(clip.tower_config["embed_dim"], len(classes), scale, margin)
    origin = Provenance(parents={"initial weights": Parent(spec, clip.hash)})
    network = MarginNetwork(clip.model.visual, head)
    return Classifier(network, clip.preprocessing, classes, spec, origin), clip.architecture(head)


def build_tower(embed_dim: int, vision_cfg: dict[str, Any], quick_gelu: bool) -> nn.Module:
    """An image tower with random weights. Nothing is downloaded."""
    import open_clip
    import timm

    if (name := vision_cfg.get("timm_model_name")) and (":" in name or not timm.is_model(name)):
        raise InputError(f"unknown image tower {name}")
    no_text = {"layers": 1, "width": 8, "heads": 1, "vocab_size": 1}
    vision_cfg = vision_cfg | {"timm_model_pretrained": False}
    return _sped_up(open_clip.CLIP(embed_dim, vision_cfg, no_text, quick_gelu).visual)


def _sped_up(tower: Any) -> nn.Module:
    if hasattr(tower, "attnpool"):
        # A checkpoint matches optimiser state to parameters by position, and has them in this order.
        projections = tower.attnpool._modules
        for name in ("q_proj", "k_proj", "v_proj", "c_proj"):
            projections[name] = projections.pop(name)
    return speed_up(tower)


def zero_shot(spec: str, classes: Sequence[str], image_size: int | None = None) -> Classifier:
    if not classes:
        raise InputError(f"{spec} needs class names for its head, and the data has none")
    return load_clip(spec, image_size).zero_shot(classes, spec)
