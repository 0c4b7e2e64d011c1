"""Compiling a network block by block. Equal blocks share their code, so each kind is compiled once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn

from blindside.errors import InputError, first_line
from blindside.models import Generator
from blindside.models.generators.resnet import Trunk

LISTS = (nn.Sequential, nn.ModuleList)
VARIANTS = 64  # of block and shape; torch's own limit is 8


class CompiledBlocks:
    """The blocks of some networks. Outside `running`, they are plain modules that copy and save as usual."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        self.blocks = {block: list(block.modules()) for one in networks for block in worth_compiling(one)}
        self.compiled = torch.compile(_forward, dynamic=False)

    @contextmanager
    def running(self) -> Iterator[None]:
        dynamo, functorch = torch._dynamo.config, torch._functorch.config
        for block in self.blocks:
            vars(block)["forward"] = partial(self._run, block)
        try:
            # Donated buffers would forbid a second backward pass, which PGD takes in float16.
            with dynamo.patch(recompile_limit=VARIANTS), functorch.patch(donated_buffer=False):
                yield
        except torch._dynamo.exc.TorchDynamoException as error:
            raise InputError(f"compiling failed ({first_line(error)}): add `model.compile false`") from error
        finally:
            for block in self.blocks:
                del vars(block)["forward"]

    def _run(self, block: nn.Module, *inputs: Any, **options: Any) -> Any:
        # Compiled code would pass over a hook that is added later, as an objective on features does.
        watched = any(layer._forward_hooks or layer._forward_pre_hooks for layer in self.blocks[block][1:])
        run = _forward if watched or not torch.is_grad_enabled() else self.compiled
        return run(block, *inputs, **options)


def _forward(block: nn.Module, *inputs: Any, **options: Any) -> Any:
    return type(block).forward(block, *inputs, **options)


def worth_compiling(network: nn.Module) -> list[nn.Module]:
    """All of a generator's few blocks. A classifier has many, so only those that it repeats."""
    if isinstance(network, Generator):
        blocks = list(_outermost_blocks(network))
    else:
        listed = [block for block in _listed_blocks(network) if not _listed_blocks(block)]
        repeats = Counter(map(_form, listed))
        blocks = [block for block in listed if repeats[_form(block)] > 1]
    return [block for block in blocks if "forward" not in vars(block)]


def _outermost_blocks(module: nn.Module) -> Iterator[nn.Module]:
    for part in module.children():
        if isinstance(part, (*LISTS, Trunk)) and any(map(_has_layers, part.children())):
            yield from _outermost_blocks(part)
        elif _has_layers(part):
            yield part


def _listed_blocks(module: nn.Module) -> list[nn.Module]:
    """The members of any list within it that are made of layers themselves."""
    lists = [part for part in module.modules() if isinstance(part, LISTS)]
    members = [member for part in lists for member in part.children()]
    return [member for member in members if _has_layers(member) and not isinstance(member, LISTS)]


def _has_layers(module: nn.Module) -> bool:
    return any(
        isinstance(part, nn.Conv2d | nn.ConvTranspose2d | nn.Linear) for part in [*module.modules()][1:]
    )


def _form(block: nn.Module) -> object:
    return type(block), tuple(weight.shape for weight in block.parameters())
