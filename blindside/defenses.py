"""Input defences. Each is applied to the clean images too, before the victim's own resizing."""

from abc import ABC, abstractmethod

from torch import Tensor


class Defense(ABC):
    """N x 3 x H x W images in [0, 1] in, and out."""

    @abstractmethod
    def __call__(self, images: Tensor) -> Tensor: ...

    @property
    def name(self) -> str:
        """The `defense` column. Two settings of one defence need different names."""
        return type(self).__name__.lower()
