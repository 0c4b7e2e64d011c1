"""Timing contenders in turn, each in a process of its own, so that a machine's drift touches all alike."""

import argparse
import itertools
import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection

import torch

from blindside.core import memory
from blindside.core.precision import device_type, fastest_precision

# A contender calls this before each repetition of its work. It returns when that one's turn has come.
Turn = Callable[[], None]
Contender = Callable[[Turn], None]

DEVICE = "cuda" if device_type() == "cuda" else "cpu"
PRECISION = fastest_precision(DEVICE)
# Repetitions in a turn. On a GPU they hide the wait at its end, when the host has no step in hand.
REPEATS = 20 if DEVICE == "cuda" else 1


@dataclass(frozen=True)
class Result:
    seconds: list[float]
    peak_bytes: int  # allocated on a GPU; otherwise the process's resident size, libraries included

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def parser(description: str | None, rounds: int = 3) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--rounds", type=int, default=rounds, help="timed repetitions (default: %(default)s)"
    )
    options.add_argument("--json", action="store_true", help="end with the figures as one line of JSON")
    return options


def race(
    contenders: Mapping[str, Contender], rounds: int, warm_up: int = 1, repeats: int = REPEATS
) -> dict[str, Result]:
    context, lines, processes = multiprocessing.get_context("spawn"), {}, []
    try:
        for name, contender in contenders.items():
            lines[name], theirs = context.Pipe()
            processes.append(context.Process(target=_serve, args=(contender, theirs, repeats)))
            processes[-1].start()
            theirs.close()
        for line in lines.values():
            line.recv()  # it is ready, and idle
        laps: dict[str, list[tuple[float, int]]] = {name: [] for name in lines}
        for _ in range(warm_up + rounds):
            for name, line in lines.items():
                line.send("go")
                laps[name].append(line.recv())
                print(f"{name}: {laps[name][-1][0]:.3g} s", file=sys.stderr, flush=True)
    except EOFError:
        raise SystemExit("a contender failed; its error is above") from None
    finally:
        for process in processes:
            process.kill()
            process.join()
    return {name: Result([lap[0] for lap in own[warm_up:]], own[-1][1]) for name, own in laps.items()}


def _serve(contender: Contender, line: Connection, repeats: int) -> None:
    start, calls = 0.0, itertools.count()
    torch.backends.cudnn.benchmark = True  # as `fit` sets it

    def turn() -> None:
        nonlocal start
        if next(calls) % repeats:
            return
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        peak = torch.cuda.max_memory_allocated() if DEVICE == "cuda" else memory.peak_bytes()
        line.send(((time.perf_counter() - start) / repeats, peak))
        line.recv()
        start = time.perf_counter()

    contender(turn)


def compare(title: str, results: Mapping[str, Result], images: int) -> dict[str, float]:
    """Print a table. The first contender is the baseline, and the figures returned are the second's."""
    baseline, ours, *_ = results.values()
    print(f"\n{title}\n{'':20}{'images/s':>10}{'seconds':>26}{'peak GB':>9}{'speed-up':>10}")
    for name, one in results.items():
        seconds = f"{one.median:.3g} ({min(one.seconds):.3g}-{max(one.seconds):.3g})"
        figures = f"{one.peak_bytes / 1e9:9.2f}{baseline.median / one.median:10.2f}"
        print(f"{name:20}{images / one.median:10.3f}{seconds:>26}{figures}", flush=True)
    return {
        "speedup": baseline.median / ours.median,
        "memory_ratio": ours.peak_bytes / (baseline.peak_bytes or float("nan")),
        "images_per_second": images / ours.median,
    }


def finish(figures: Mapping[str, object], as_json: bool) -> None:
    name = torch.cuda.get_device_name() if DEVICE == "cuda" else torch.cpu.get_capabilities().get("cpu_name")
    print(f"\n{name}, {torch.get_num_threads()} threads, torch {torch.__version__}, {PRECISION} by default")
    if PRECISION == "32-true":
        print("This CPU has no bf16 instructions, so the default falls back to float32.")
    if as_json:
        print(json.dumps({"device": name, "precision": PRECISION, **figures}))
