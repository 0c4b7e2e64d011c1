"""Checkpoints in the layout of CGNC's release, filled by the rule behind its reference outputs."""

import csv
import math
from pathlib import Path

import numpy as np
import torch

with (Path(__file__).parent / "models" / "cgnc_tensors.tsv").open() as table:
    CGNC_SHAPES = {
        row["key"]: tuple(int(side) for side in row["shape"].split("x") if side)
        for row in csv.DictReader(table, delimiter="\t")
    }


def unit(vector):
    return vector / np.linalg.norm(vector)


def fill(shapes, random):
    state = {}
    for key, shape in shapes.items():
        if key.endswith("num_batches_tracked"):
            state[key] = torch.tensor(0)
            continue
        if key == "alf_layer.weight":
            line = np.exp([-0.5, 0, -0.5])
            value = np.broadcast_to(np.outer(line, line) / line.sum() ** 2, shape)
        else:
            value = random.standard_normal(shape)
            if key.endswith(("weight_u", "weight_v")):
                value = unit(value)
            elif len(shape) > 1:
                value = 1.1 * value / math.sqrt(math.prod(shape[1:]))
            else:
                value = 1 + 0.2 * np.tanh(value) if key.endswith(("running_var", ".weight")) else 0.1 * value
        state[key] = torch.tensor(value.copy(), dtype=torch.float32)
    if "snlinear.weight_u" in state:
        state["snlinear.weight_u"] = torch.nn.functional.normalize(
            state["snlinear.weight_orig"] @ state["snlinear.weight_v"], dim=0
        )
    return state
