"""Recording a step's work on a GPU once, as a CUDA graph, so that Python need not launch it again."""

import gc
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from blindside.errors import first_line
from blindside.training.backward import Differentiated

# A batch, which is a named tuple of tensors, to its loss and gradients.
Step = Callable[[Any], Differentiated]


class Replay:
    """Takes a step from its recording. A recording holds no Python, so the step must be the same every time.

    Draws on the GPU still follow its seed. A step that draws on the CPU, or reads from the GPU, is found out
    in a trial and is never recorded.

    Args:
        networks: All that the step runs.
    """

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        self.networks = networks
        self.layers = [layer for network in networks for layer in network.modules()]
        self.recorded_for: object = None
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, step: Step, batch: Any) -> Differentiated | None:
        """What `step(batch)` gives, valid until the next call. None if the step cannot be recorded."""
        if (conditions := self._conditions(batch)) != self.recorded_for:
            self.recorded_for = conditions
            self._record(step, batch)
        if self.graph is None:
            return None
        for recorded, new in zip(self.batch, batch, strict=True):
            recorded.copy_(new)
        self.graph.replay()
        return self.result

    def _conditions(self, batch: Any) -> object:
        """What a recording depends on: the batch's shapes, and each layer's mode and place in memory."""
        tensors = [
            (tensor.data_ptr(), tensor.requires_grad)
            for layer in self.layers
            for tensor in (*layer._parameters.values(), *layer._buffers.values())
            if tensor is not None
        ]
        return [one.shape for one in batch], [layer.training for layer in self.layers], tensors

    def _record(self, step: Step, batch: Any) -> None:
        self.graph, self.batch = None, type(batch)(*map(Tensor.clone, batch))
        stream = torch.cuda.Stream()
        # Autocast would keep the weights that it cast in a trial, and the recording would go on reading them.
        with torch.autocast("cuda", enabled=torch.is_autocast_enabled("cuda"), cache_enabled=False):
            if obstacle := self._try(step, stream):
                print(f"\nThis step cannot be replayed, so it runs more slowly: {obstacle}", flush=True)
                return
            gc.collect()  # an old recording that was freed during this one would spoil it
            self.graph = torch.cuda.CUDAGraph()
            # By thread, since the loader's own thread goes on pinning memory meanwhile.
            with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
                self.result = step(self.batch)

    def _try(self, step: Step, stream: torch.cuda.Stream) -> str | None:
        """What forbids a recording. The trial leaves no trace in BatchNorm or in the random streams."""
        buffers = [buffer for network in self.networks if network.training for buffer in network.buffers()]
        saved = [buffer.clone() for buffer in buffers]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([stream.device]), torch.cuda.stream(stream):
            step(self.batch)  # compiles, and chooses its kernels
            obstacle = _use_of_host(lambda: step(self.batch))
        torch.cuda.current_stream().wait_stream(stream)
        for buffer, values in zip(buffers, saved, strict=True):
            buffer.copy_(values)
        return obstacle


def _use_of_host(work: Callable[[], object]) -> str | None:
    """How the work depends on the host, if it does."""
    draws, mode = torch.get_rng_state(), torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # torch calls the check a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        work()
    except RuntimeError as error:  # any other fault is raised again when the step is taken plainly
        return first_line(error)
    finally:
        torch.cuda.set_sync_debug_mode(mode)
    return None if torch.equal(draws, torch.get_rng_state()) else "it draws on the CPU"
