"""Signs that a model tells its classes apart, and only has their names in the wrong order."""

import numpy as np
from numpy.typing import NDArray


def traded(truth: NDArray[np.int64], predicted: NDArray[np.int64]) -> list[int]:
    """Classes that are never recognised, and whose usual answers lead round in a ring among them."""
    usual = {}
    for label in np.unique(truth).tolist():
        counts = np.bincount(answers := predicted[truth == label])
        if label not in answers and counts.max() >= max(4, 0.6 * len(answers)):
            usual[label] = int(counts.argmax())
    while loose := [label for label, answer in usual.items() if answer not in usual]:
        del usual[loose[0]]
    return list(usual.values())


def misordered(truth: NDArray[np.int64], predicted: NDArray[np.int64]) -> bool:
    """Whether images of one class get one answer, far more often than they get the right one."""
    pairs = np.triu_indices(len(truth), 1)
    kin, agree = (truth[:, None] == truth)[pairs], (predicted[:, None] == predicted)[pairs]
    if min(kin.sum(), (~kin).sum()) < 6:
        return False
    # Two images that are each right with probability p agree at least p² of the time, and seldom over p.
    telling = agree[kin].mean() - agree[~kin].mean()
    return bool(telling > 0.25 and (predicted == truth).mean() < 0.6 * telling)


def telling_mistake(truth: NDArray[np.int64], predicted: NDArray[np.int64]) -> tuple[int, int] | None:
    """If the order looks wrong: a class, and the answer that it usually gets."""
    ring, wrong = traded(truth, predicted), predicted != truth
    if not ring and not misordered(truth, predicted):
        return None
    label = ring[0] if ring else int(np.bincount(truth[wrong]).argmax())
    return label, int(np.bincount(predicted[wrong & (truth == label)]).argmax())
