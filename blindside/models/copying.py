"""Copying a caller's module, so that freezing, moving and running it leave theirs as it was."""

import copy
from collections import OrderedDict
from contextlib import suppress
from types import CellType, FunctionType, MethodType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

AnyModule = TypeVar("AnyModule", bound=nn.Module)


def independent_copy(module: AnyModule) -> AnyModule:
    """A module that computes the same, with layers, weights and buffers of its own.

    Unlike `copy.deepcopy`, it accepts any module. An attribute that cannot be copied, such as a lock or an
    ONNX session, is shared. Hooks and lambdas that close over the original are pointed at the copy.
    """
    copier = _Copier()
    with torch.inference_mode(False), torch.no_grad():  # an attack must be able to differentiate the copy
        copied = copier.copy(module)
    copier.fill_closures()
    return copied


class _Copier:
    def __init__(self) -> None:
        self.copies: dict[int, Any] = {}  # by the original's id, as `copy.deepcopy` keeps them
        self.functions: list[FunctionType] = []

    def copy(self, value: Any) -> Any:
        if id(value) in self.copies:
            return self.copies[id(value)]
        if isinstance(value, Tensor) and not value.is_leaf:  # such as the weight under the old weight_norm
            return value.detach().clone()
        if isinstance(value, Tensor | torch.jit.ScriptModule):
            return copy.deepcopy(value, self.copies)
        if isinstance(value, nn.Module):
            return self.copy_module(value)
        if isinstance(value, FunctionType) and "<locals>" in value.__code__.co_qualname:  # a nested function
            return self.copy_function(value)
        if type(value) is tuple:
            return tuple(self.copy(item) for item in value)
        if type(value) in (list, dict, OrderedDict):
            container = self.copies[id(value)] = value.copy()
            for key in range(len(value)) if isinstance(value, list) else value:
                container[key] = self.copy(value[key])
            return container
        return self.copy_or_share(value)

    def copy_module(self, module: nn.Module) -> nn.Module:
        # All the layers exist before any is filled in, since an attribute of one may refer to another.
        layers = [one for one in module.modules() if not isinstance(one, torch.jit.ScriptModule)]
        layers = [layer for layer in layers if id(layer) not in self.copies]
        self.copies |= {id(layer): object.__new__(type(layer)) for layer in layers}
        for layer in layers:
            for name, value in vars(layer).items():
                # A LightningModule's Trainer holds the datasets, and is no part of the model.
                vars(self.copies[id(layer)])[name] = None if name == "_trainer" else self.copy(value)
        return self.copies[id(module)]

    def copy_or_share(self, value: Any) -> Any:
        known = len(self.copies)
        try:
            return copy.deepcopy(value, self.copies)
        except Exception:  # anyone's object may refuse in any way
            while len(self.copies) > known:  # forget its half-made parts
                self.copies.popitem()
            return value

    def copy_function(self, function: FunctionType) -> FunctionType:
        """Its closure and defaults stay empty until `fill_closures`, when all the copies are known."""
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copied = FunctionType(function.__code__, function.__globals__, function.__name__, None, cells)
        copied.__qualname__ = function.__qualname__
        vars(copied).update(vars(function))
        self.copies[id(function)] = copied
        self.functions.append(function)
        return copied

    def fill_closures(self) -> None:
        while self.functions:
            function = self.functions.pop()
            copied = self.copies[id(function)]
            copied.__defaults__ = tuple(self.redirect(value) for value in function.__defaults__ or ())
            keywords = function.__kwdefaults__ or {}
            copied.__kwdefaults__ = {name: self.redirect(value) for name, value in keywords.items()}
            for old, new in zip(function.__closure__ or (), copied.__closure__ or (), strict=True):
                with suppress(ValueError):  # a variable that has no value yet
                    new.cell_contents = self.redirect(old.cell_contents)

    def redirect(self, value: Any) -> Any:
        """What a copied function sees in place of `value`. What the module does not hold is shared."""
        if isinstance(value, MethodType):
            return MethodType(value.__func__, self.redirect(value.__self__))
        if isinstance(value, FunctionType):
            return self.copy(value)
        return self.copies.get(id(value), value)
