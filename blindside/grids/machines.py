"""Where jobs run: this machine's cores and GPUs, or SLURM."""

import getpass
import hashlib
import os
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blindside.errors import InputError, first_line


@dataclass(frozen=True)
class Machine:
    """Runs `jobs` at once, each with `threads` cores and `gpus` GPUs."""

    jobs: int
    threads: int
    gpus: int

    @property
    def settings(self) -> dict[str, Any]:
        """Left alone, each job would start loaders for all of the machine's cores."""
        if not self.gpus:
            return {"trainer.accelerator": "cpu", "data.workers": 0}
        workers = max(0, min(8, self.threads // self.gpus - 1))
        return {"trainer.devices": self.gpus, "data.workers": workers}

    @property
    def slots(self) -> list[str]:
        """Each concurrent job's CUDA_VISIBLE_DEVICES, unless a scheduler deals them out."""
        return []

    @property
    def resources(self) -> dict[str, Any]:
        """Of Snakemake's rule."""
        return {}

    def workdir(self, out: Path) -> Path:
        return out / ".grid" / "snakemake"

    def flags(self, out: Path) -> list[str]:
        """For Snakemake's command line."""
        return [f"--cores={self.jobs * self.threads}", "--quiet=all"]

    def clear(self, out: Path) -> None:
        """Deal with what a killed grid left running. On one machine, the jobs' locks do that."""

    def prepare(self, workdir: Path) -> None:
        """Set up what Snakemake needs, in its empty folder."""


@dataclass(frozen=True)
class Local(Machine):
    devices: tuple[str, ...]

    @classmethod
    def sharing(cls, cores: int, devices: list[str], gpus: int, jobs: int | None, waiting: int) -> "Local":
        """Deal the cores and `devices` out to at most `jobs` of the `waiting` jobs, with `gpus` each."""
        gpus = gpus if devices else 0
        if gpus > len(devices):
            raise InputError(f"--gpus-per-job is {gpus}, and there are only {len(devices)} GPUs")
        room = min(cores, len(devices) // gpus if gpus else cores)
        if jobs and jobs > room:
            raise InputError(f"--jobs {jobs} would share a core or a GPU: there is room for {room}")
        jobs = min(jobs or (room if gpus else min(room, 4)), waiting)  # a CPU job takes 1 to 3 GB
        return cls(jobs, cores // jobs, gpus, tuple(devices))

    @property
    def slots(self) -> list[str]:
        return [",".join(self.devices[n * self.gpus : (n + 1) * self.gpus]) for n in range(self.jobs)]


@dataclass(frozen=True)
class Slurm(Machine):
    partition: str | None = None
    account: str | None = None
    minutes: int | None = None
    memory_gb: int | None = None

    def __post_init__(self) -> None:
        if not shutil.which("sbatch"):
            raise InputError("--slurm needs sbatch, which is not on the PATH: run this on a login node")

    @property
    def resources(self) -> dict[str, Any]:
        asked = {"slurm_partition": self.partition, "slurm_account": self.account}
        named = {key: value for key, value in asked.items() if value}
        counted = {key: value for key, value in {"runtime": self.minutes, "gpu": self.gpus}.items() if value}
        # Snakemake's default of 1 GB would kill every job; 0 leaves it to the cluster. `--gpus` alone may
        # spread over nodes.
        return named | counted | {"mem_mb": 1024 * (self.memory_gb or 0), "nodes": 1}

    def workdir(self, out: Path) -> Path:
        """The plugin hands its folder's path to two shells unquoted, and sbatch reads a % as a pattern."""
        if shlex.quote(str(out)) == str(out) and not {"%", os.pathsep} & set(str(out)):
            return super().workdir(out)
        return Path.home() / ".cache" / "blindside" / "grids" / _tag(out)

    def flags(self, out: Path) -> list[str]:
        # The plugin picks sacct if it is installed, and then waits for ever on a cluster with no accounting.
        probe = ["sacct", "-X", "--noheader", "--clusters=all", f"--name={_tag(out)}"]
        has_accounting = shutil.which("sacct") and not subprocess.run(probe, capture_output=True).returncode
        return [
            "--executor=slurm",
            f"--jobs={self.jobs}",
            f"--slurm-jobname-prefix={_tag(out)}",
            f"--slurm-status-command={'sacct' if has_accounting else 'squeue'}",
            "--slurm-init-seconds-before-status-checks=10",
            "--slurm-requeue",  # the plugin leaves a preempted job to SLURM
            "--latency-wait=60",
            *("--quiet", "host", "reason"),  # quiet rules would also hide why sbatch refused a job
        ]

    def clear(self, out: Path) -> None:
        """Cancel a killed grid's jobs, which nothing watches any more. They save, and are submitted again."""
        if left := self._queued(out):
            print(f"Cancelling the SLURM jobs of an earlier launch: {' '.join(left)}", flush=True)
            _slurm("scancel", "--quiet", *left)
            while self._queued(out):
                time.sleep(2)

    def prepare(self, workdir: Path) -> None:
        """Inside a job, the plugin drops SLURM_CONF before it calls srun, which then finds no cluster."""
        if (conf := os.environ.get("SLURM_CONF")) and (srun := shutil.which("srun")):
            (folder := workdir / "bin").mkdir()
            script = f'#!/bin/sh\nSLURM_CONF={shlex.quote(conf)} exec {shlex.quote(srun)} "$@"\n'
            (folder / "srun").write_text(script, encoding="utf-8")
            (folder / "srun").chmod(0o755)
            os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"

    def _queued(self, out: Path) -> list[str]:
        lines = _slurm("squeue", "--noheader", f"--user={getpass.getuser()}", "--format=%i %j").splitlines()
        return [line.split()[0] for line in lines if f" {_tag(out)}_" in line]


def _tag(out: Path) -> str:
    """What the names of a folder's SLURM jobs begin with."""
    return f"blindside-{hashlib.sha256(bytes(out)).hexdigest()[:10]}"


def _slurm(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"{command[0]} failed: {first_line(OSError(done.stderr))}")
    return done.stdout
