"""One run of `fit` or `test`, as the demo, the grids and the audit describe it."""

import hashlib
import json
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from blindside import configs
from blindside.core.settings import OPERATIONAL, flatten, leaves, read_yaml
from blindside.core.spec import ModelSpec
from blindside.errors import InputError
from blindside.runs.folder import RunDir

Command = Literal["fit", "test"]

# A run may be resumed with these changed, but a grid gives it another name.
_PART_OF_NAME = ("run_dir", "ckpt_path", "import", "trainer.devices", "trainer.num_nodes")
# These are text, even where they look like a number or a weight file.
_TEXT = ("model.method", "data.root")


@dataclass(frozen=True, eq=False)
class Job:
    """One run of `fit` or `test`. `blindside.runner.jobs.run_job` runs it.

    Attributes:
        command: `fit` or `test`.
        configs: Config files. Each overrides those before it, as with `-c`.
        settings: Values by dotted name, such as `model.optimizer.lr`, which override the configs. A `Job`
            among them stands for its weight file.
        label: What it does, for people to read.
        stage: The name of its folder. Without one, the folder is `runs/` and its `name`.
    """

    command: Command
    configs: tuple[Path, ...]
    settings: dict[str, Any]
    label: str = ""
    stage: str | None = None

    @cached_property
    def effective(self) -> dict[str, Any]:
        """The configs' values with the settings over them, by dotted name."""
        stacked = [pair for path in self.configs for pair in config_options(path).items()]
        return dict(stacked) | self.settings

    @cached_property
    def name(self) -> str:
        """The configs' names, and a hash of the settings, the weight files and the parents' names."""
        computed = {
            key: value if key in _TEXT else _identity(_number(value))
            for key, value in self.effective.items()
            if key.startswith(_PART_OF_NAME) or not key.startswith(OPERATIONAL)
        }
        digest = hashlib.sha256(json.dumps(computed, sort_keys=True, default=str).encode()).hexdigest()
        words = "-".join([self.command, *(path.stem for path in self.configs)])
        return f"{re.sub(r'[^A-Za-z0-9]+', '-', words)[:80]}-{digest[:12]}"

    @property
    def parents(self) -> list["Job"]:
        """The jobs whose weight files it needs."""
        return [value for value in leaves(self.settings) if isinstance(value, Job)]

    def folder(self, out: Path) -> Path:
        """Its run folder. `out` is the folder of the whole demo, grid or audit."""
        return out / self.stage if self.stage else out / "runs" / self.name

    def product(self, out: Path) -> Path:
        """The file that it writes last."""
        run = RunDir(self.folder(out))
        return run.weights if self.command == "fit" else run.results

    def finished(self, out: Path) -> bool:
        """Whether it has written its weights, or results that are whole."""
        return is_finished(self.command, RunDir(self.folder(out)))

    def config(self, out: Path) -> dict[str, Any]:
        """All that it needs to run, as plain data: its files under `config`, its settings and `run_dir`."""

        def path(value: object) -> str:
            return str(value.product(out) if isinstance(value, Job) else value)

        config = {"config": self.configs, **self.settings, "run_dir": self.folder(out)}
        return json.loads(json.dumps(config, default=path))

    def command_line(self, out: Path) -> str:
        """The shell command that does the same."""
        words = ["blindside", self.command]
        for path in self.configs:
            words += ["-c", configs.short_name(path)]
        for key, value in self.config(out).items():
            if key != "config":
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                words.append(f"--{key}={text}")
        return shlex.join(words)


def is_finished(command: Command, run: RunDir) -> bool:
    """Whether a run has nothing left to do. Damaged results have to be made again."""
    if command == "fit":
        return run.weights.is_file()
    if not run.results.is_file():
        return False
    from blindside.runs.reader import has_whole_results  # pandas would slow down every command's help

    return has_whole_results(run)


def config_options(path: Path) -> dict[str, Any]:
    """A config's values, by dotted name. A SPEC with its description is one value."""
    return dict(_read_options(path, path.stat().st_mtime_ns))


@cache
def _read_options(path: Path, _modified: int) -> dict[str, Any]:
    return flatten(read_yaml(path), whole=["spec"])


def _number(value: Any) -> Any:
    """The parser reads 0.001, 1e-3 and "0.001" alike, though PyYAML leaves the last two as text."""
    if isinstance(value, str | int) and not isinstance(value, bool):
        with suppress(ValueError):
            return float(value)
    return value


def _identity(value: Any) -> Any:
    """The value, with each job replaced by its name, and each weight file's path by a hash of the file."""
    if isinstance(value, Job):
        return value.name
    if isinstance(value, dict):
        return {key: _identity(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_identity(inner) for inner in value]
    if isinstance(value, str) and ModelSpec(value).kind == "hf":
        files = sorted(Path(ModelSpec(value).name).expanduser().glob("*.*"))  # none for a Hub id
        return [_digest(one.resolve(), one.stat().st_mtime_ns) for one in files if one.is_file()] or value
    if not isinstance(value, str) or (file := ModelSpec(value).file) is None:
        return value
    if not file.is_file():
        raise InputError(f"weight file not found: {file}")
    return ModelSpec(value).with_file(_digest(file.resolve(), file.stat().st_mtime_ns)).spec


@cache
def _digest(path: Path, _modified: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
