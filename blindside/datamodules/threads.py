"""Doing something to each of many files, in threads where that helps."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Seconds for an item. Quicker ones wait for no disk, and threads would double their cost.
QUICK = 50e-6
TRIAL, CHUNK = 32, 256


def threaded(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. Threads take over once the items prove slow."""
    results: list[R] = []
    slow_trials = 0
    while len(results) < len(items) and slow_trials < 3:  # fewer may only have lost their core
        start = time.perf_counter()
        results += map(function, items[len(results) : len(results) + TRIAL])
        slow_trials = slow_trials + 1 if time.perf_counter() - start > QUICK * TRIAL else 0
    # In chunks, because a future for each of a million files would take gigabytes.
    chunks = [items[start : start + CHUNK] for start in range(len(results), len(items), CHUNK)]
    with ThreadPoolExecutor() as pool:
        for done in pool.map(lambda chunk: [function(item) for item in chunk], chunks):
            results += done
    return results
