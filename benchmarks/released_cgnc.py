"""CGNC's generator as its release runs it. The layers have the names of a released checkpoint."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH, TEXT, CODE = 256, 512, 16


class ReleasedCGNC(nn.Module):
    def __init__(self, eps: float = 16 / 255) -> None:
        super().__init__()
        self.eps = eps
        self.snlinear = nn.utils.spectral_norm(nn.Linear(TEXT, CODE, bias=False))
        self.block1 = nn.Sequential(nn.ReflectionPad2d(3), *_normed(nn.Conv2d(3 + CODE, 64, 7, bias=False)))
        self.block2 = _normed(nn.Conv2d(64 + CODE, 128, 3, 2, 1, bias=False))
        self.block3 = _normed(nn.Conv2d(128 + CODE, WIDTH, 3, 2, 1, bias=False))
        for number in range(1, 7):
            self.add_module(f"resblock{number}", Residual())
        self.cross_att2, self.cross_att4 = SpatialTransformer(), SpatialTransformer()
        self.upsampl1 = _normed(nn.ConvTranspose2d(WIDTH, 128, 3, 2, 1, 1, bias=False))
        self.upsampl2 = _normed(nn.ConvTranspose2d(128, 64, 3, 2, 1, 1, bias=False))
        self.blockf = nn.Sequential(nn.ReflectionPad2d(3), nn.Conv2d(64, 3, 7))
        self.alf_layer = nn.Conv2d(3, 3, 3, padding=1, groups=3, bias=False).requires_grad_(False)
        line = torch.tensor([-0.5, 0, -0.5]).softmax(0)
        self.alf_layer.weight.copy_(line.outer(line))

    def forward(self, images: Tensor, text: Tensor) -> Tensor:
        features, code = images, self.snlinear(text)[..., None, None]
        for block in (self.block1, self.block2, self.block3):
            features = block(torch.cat([features, code.expand(-1, -1, *features.shape[2:])], 1))
        for number in range(1, 7):
            features = self.get_submodule(f"resblock{number}")(features)
            if number in (2, 4):
                features = self.get_submodule(f"cross_att{number}")(features, text[:, None])
        output = self.blockf(self.upsampl2(self.upsampl1(features)))
        return self.eps * self.alf_layer(output[..., -images.shape[2] :, : images.shape[3]].tanh())


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.block = nn.Sequential(
            nn.ReflectionPad2d(1),
            *_normed(nn.Conv2d(WIDTH, WIDTH, 3, bias=False)),
            nn.Dropout(0.5),
            nn.ReflectionPad2d(1),
            nn.Conv2d(WIDTH, WIDTH, 3, bias=False),
            nn.BatchNorm2d(WIDTH),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.block(features)


class SpatialTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, WIDTH, eps=1e-6)
        self.proj_in, self.proj_out = nn.Conv2d(WIDTH, WIDTH, 1), nn.Conv2d(WIDTH, WIDTH, 1)
        self.transformer_blocks = nn.ModuleList([Transformer()])
        for weight in self.proj_out.parameters():
            nn.init.zeros_(weight)

    def forward(self, features: Tensor, text: Tensor) -> Tensor:
        tokens = self.transformer_blocks[0](self.proj_in(self.norm(features)).flatten(2).mT, text)
        return features + self.proj_out(tokens.mT.reshape_as(features))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attn1, self.attn2 = Attention(WIDTH), Attention(TEXT)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(WIDTH) for _ in range(3))
        self.ff = nn.ModuleDict({"net": nn.Sequential(Gate(), nn.Identity(), nn.Linear(4 * WIDTH, WIDTH))})

    def forward(self, tokens: Tensor, text: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        tokens = tokens + self.attn1(normed, normed)
        tokens = tokens + self.attn2(self.norm2(tokens), text)
        return tokens + self.ff["net"](self.norm3(tokens))


class Attention(nn.Module):
    def __init__(self, context: int) -> None:
        super().__init__()
        self.to_q = nn.Linear(WIDTH, WIDTH, bias=False)
        self.to_k, self.to_v = nn.Linear(context, WIDTH, bias=False), nn.Linear(context, WIDTH, bias=False)
        self.to_out = nn.Sequential(nn.Linear(WIDTH, WIDTH))

    def forward(self, tokens: Tensor, context: Tensor) -> Tensor:
        weights = (self.to_q(tokens) @ self.to_k(context).mT * WIDTH**-0.5).softmax(-1)
        return self.to_out(weights @ self.to_v(context))


class Gate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.proj = nn.Linear(WIDTH, 8 * WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        value, gate = self.proj(tokens).chunk(2, -1)
        return value * F.gelu(gate)


def _normed(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True))
