"""Whether bf16 changes the science: a surrogate's input gradients, and what a generator trained in it does.

Where the CPU has no bf16 instructions, products are taken in float32 from the bf16 values and rounded back,
which is the arithmetic of those instructions. torch's own stand-in would take days.
"""

import argparse
import contextlib
import csv
import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from benchmarks.race import DEVICE, PRECISION
from blindside.core.precision import autocast
from blindside.datamodules import ImageDataModule
from blindside.models import load_classifier
from blindside.objectives import CrossEntropy, Goal
from blindside.runner import lightning_cli

PRODUCTS = ("convolution", "convolution_backward", "mm", "addmm", "bmm", "baddbmm")


class EmulatedBf16(TorchDispatchMode):
    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operator.overloadpacket.__name__ not in PRODUCTS or args[0].dtype != torch.bfloat16:
            return operator(*args, **kwargs or {})
        result = operator(*tree_map_only(Tensor, Tensor.float, args), **kwargs or {})
        return tree_map_only(Tensor, Tensor.bfloat16, result)


def compare_gradients(spec: str, root: str) -> None:
    data = ImageDataModule("flowers102", root, 96, test_split="val", test_limit=32)
    images, labels, _ = (one.to(DEVICE) for one in torch.utils.data.default_collate(list(data.scored)))
    surrogate = load_classifier(spec, data.classes, fold=True).align(data.classes, 96).to(DEVICE)

    def gradient(point: Tensor, precision: str) -> Tensor:
        point = point.clone().requires_grad_()
        with autocast(DEVICE, precision):
            loss = CrossEntropy().bind(surrogate, images, Goal(labels))(point).sum()
        return torch.autograd.grad(loss, point)[0].flatten(1).double()

    exact, jittered = gradient(images, "32-true"), images + torch.randn_like(images).sign() / 255
    others = {"bf16": gradient(images, "bf16-mixed"), "one level of noise": gradient(jittered, "32-true")}
    for name, other in others.items():
        cosine = F.cosine_similarity(exact, other, eps=1e-30).mean()
        print(f"{spec}: the input gradient has cosine {cosine:.3f} with itself under {name}", flush=True)


def compare_generators(args: argparse.Namespace) -> None:
    for seed in range(args.seeds):
        for precision in ("32-true", "bf16-mixed"):
            run = args.out / f"{precision}-{seed}"
            shared = ["-c", "data/flowers102", f"--data.root={args.data}", f"--seed_everything={seed}"]
            shared += [f"--trainer.precision={precision}", "--trainer.enable_progress_bar=false"]
            fit = ["fit", "-c", "recipes/small/mfclip-generator", f"--model.surrogate={args.surrogates[0]}"]
            fit += ["--trainer.max_epochs=-1", f"--trainer.max_steps={args.steps}", "--data.val_limit=0"]
            test = ["test", "-c", "attacks/generator", f"--model.generator={run / 'weights.safetensors'}"]
            test += [f"--model.victims={json.dumps(args.victims)}", "--data.test_split=val"]
            with contextlib.redirect_stdout(None):
                lightning_cli.run([*fit, *shared, f"--run_dir={run}"])
                lightning_cli.run([*test, *shared, "--data.test_limit=500", f"--run_dir={run / 'test'}"])
            with (run / "test" / "results.csv").open() as stream:
                for row in csv.DictReader(stream):
                    print(
                        precision,
                        "seed {seed}: {attack} costs {victim} {accuracy_drop}".format(**row),
                        flush=True,
                    )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--data", required=True, metavar="DIR", help="Flowers102")
    options.add_argument("--surrogates", required=True, nargs="+", metavar="SPEC")
    options.add_argument(
        "--victims", nargs="+", metavar="SPEC", help="also train against the first surrogate"
    )
    options.add_argument("--steps", type=int, default=200)
    options.add_argument("--seeds", type=int, default=1)
    options.add_argument("--out", type=Path, default=Path("runs/precision"))
    args = options.parse_args()
    with EmulatedBf16() if PRECISION == "32-true" else contextlib.nullcontext():
        for spec in args.surrogates:
            compare_gradients(spec, args.data)
        if args.victims:
            compare_generators(args)


if __name__ == "__main__":
    main()
