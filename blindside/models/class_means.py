"""A classifier's head in closed form, from the features of labelled images."""

import torch
from torch import Tensor
from torch.nn import functional as F


class ClassMeans:
    """Running sums of features, whose memory does not grow with the number of images.

    Attributes:
        counts: The number of images of each class so far.
    """

    def __init__(self, classes: int, width: int) -> None:
        self.counts = torch.zeros(classes, dtype=torch.float64)
        self._sums = torch.zeros(classes, width, dtype=torch.float64)
        self._products = torch.zeros(width, width, dtype=torch.float64)

    def add(self, features: Tensor, labels: Tensor) -> None:
        """Count N x D features under their N labels."""
        features, labels = features.cpu().double(), labels.cpu()
        self.counts += labels.bincount(minlength=len(self.counts))
        self._sums.index_add_(0, labels, features)
        self._products += features.T @ features

    @property
    def length(self) -> float:
        """The root mean square of the features' lengths."""
        return float((self._products.trace() / self.counts.sum()).sqrt())

    def directions(self, shrinkage: float) -> Tensor:
        """A unit row for each class: its linear discriminant. A class that has no image gets zeros.

        Args:
            shrinkage: What is added to the variances within the classes, as a multiple of their mean. The
                larger it is, the nearer each row comes to the class's mean less that of all classes.
        """
        seen = self.counts > 0
        means = self._sums[seen] / self.counts[seen, None]
        scatter = self._products - means.T @ self._sums[seen]
        floor = shrinkage * scatter.diagonal().mean() + 1e-6 * self._products.diagonal().mean() + 1e-30
        scatter += floor * torch.eye(len(scatter))
        centre = means.mean(0)
        rows = torch.linalg.solve(scatter, (means - centre).T).T
        directions = torch.zeros_like(self._sums)
        directions[seen] = without(rows, centre)
        return directions.float()


def without(rows: Tensor, common: Tensor) -> Tensor:
    """Unit rows at right angles to what all features have in `common`, so that a head needs no bias."""
    common = F.normalize(common, dim=0)
    return F.normalize(rows - (rows @ common)[:, None] * common)
