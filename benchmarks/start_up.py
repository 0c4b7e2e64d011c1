"""How long the commands that need no torch take to answer."""

import subprocess
import sys
import timeit
from functools import partial


def main() -> None:
    for words in ("--help", "--version", "configs", "audit --help"):
        command = [sys.executable, "-m", "blindside", *words.split()]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        print(f"blindside {words:14}{max(timeit.repeat(run, number=1, repeat=5)):.2f} s, the slowest of 5")


if __name__ == "__main__":
    main()
