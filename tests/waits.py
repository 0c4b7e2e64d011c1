"""Finds the operations that would make the host wait for a GPU. It needs no GPU to do so."""

from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakTensorKeyDictionary

READS = {"item", "tolist", "numpy", "cpu", "equal", "allclose", "is_nonzero", "__array__", "__contains__"}
READS |= {"__bool__", "__int__", "__float__", "__index__"}
FROM_DATA = {"tensor", "as_tensor", "asarray"}
# aten's operations that return a number, or a tensor whose shape depends on the values.
SIZED_BY_VALUES = {"_local_scalar_dense", "nonzero", "masked_select", "bincount", "equal"}
SIZED_BY_VALUES |= {"_unique2", "unique_dim", "unique_consecutive"}


class Waited(BaseException):
    """Not an `Exception`, so that the code under test cannot swallow it."""


@contextmanager
def no_waiting(host_reads=False):
    """Raise `Waited` at a read of a tensor, at a shape that depends on values, and at a blocking copy.

    A CPU tensor stands for one on a GPU, unless it was made inside the block with no `device`, or only from
    such tensors. That is a host tensor: it must be sent with `non_blocking` before it meets the others.
    Where there is a GPU, CUDA's own check runs too, and raises a `RuntimeError`.

    Args:
        host_reads: Allow reading a host tensor, such as a random draw. By default no tensor may be read.
    """
    calls = _Calls(host_reads)
    with ExitStack() as stack:
        if torch.cuda.is_available():
            stack.callback(torch.cuda.set_sync_debug_mode, torch.cuda.get_sync_debug_mode())
            torch.cuda.set_sync_debug_mode("error")
        stack.enter_context(calls)
        stack.enter_context(_Kernels(calls))
        yield


class _Calls(TorchFunctionMode):
    """Sees what Python calls, with the devices that it names."""

    def __init__(self, host_reads):
        super().__init__()
        self.host_reads, self.host, self.excused = host_reads, WeakTensorKeyDictionary(), False

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, Tensor)]
        hosted = [one for one in tensors if one in self.host]
        placed = kwargs.get("device") is not None or name == "cuda"
        placed |= name == "to" and any(isinstance(one, str | torch.device) for one in args)
        on_host = len(hosted) == len(tensors) and not placed

        if name in READS and not (on_host and self.host_reads):
            raise Waited(f"{name} reads a tensor")
        if (name == "new_tensor" and not on_host) or (name in FROM_DATA and placed and not tensors):
            raise Waited(f"{name} makes a blocking copy to the device")
        if name in ("__getitem__", "__setitem__") and args[0] not in self.host:
            indices = args[1] if isinstance(args[1], tuple) else (args[1],)
            if any(isinstance(one, list) for one in indices):
                raise Waited("a list as an index makes a blocking copy to the device")
        if hosted and not on_host and not kwargs.get("non_blocking"):
            is_copy = placed or name in ("to", "copy_", "type_as")
            if is_copy or any(one.dim() for one in hosted):  # a lone number goes with the kernel's launch
                raise Waited(f"{name} takes a host tensor to the device without non_blocking")

        self.excused = on_host and self.host_reads
        try:
            result = func(*args, **kwargs)
        finally:
            self.excused = False
        for one in tree_leaves(result):
            if isinstance(one, Tensor) and on_host and one.is_cpu:
                self.host[one] = True
        # Between CPU tensors `to` returns its argument, which must stay a host tensor.
        return result.clone() if name == "to" and not on_host and result in self.host else result


class _Kernels(TorchDispatchMode):
    """Sees what those calls and the backward pass run."""

    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        masked = name in ("index", "index_put", "index_put_") and any(
            one is not None and one.dtype == torch.bool for one in args[1]
        )
        if masked and name != "index" and args[2].dim() == 0:  # it runs as `masked_fill`
            masked = False
        repeats = func is torch.ops.aten.repeat_interleave.Tensor and kwargs.get("output_size") is None
        if (name in SIZED_BY_VALUES or masked or repeats) and not self.calls.excused:
            raise Waited(f"{name} needs a tensor's values on the host")
        with torch._C.DisableTorchFunction():
            return func(*args, **kwargs)
