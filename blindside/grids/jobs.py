"""One run of `fit` or `test`, named by what it computes."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from blindside.core.settings import OPERATIONAL, flatten, leaves, read_yaml
from blindside.errors import InputError

# A run may be resumed with these changed, but they are part of the names of the folders that grids have made.
_NAMED = ("run_dir", "ckpt_path", "import", "trainer.devices", "trainer.num_nodes")


@dataclass(frozen=True, eq=False)
class Job:
    """`settings` are options by dotted name. A `Job` among their values stands for its weight file."""

    command: Literal["fit", "test"]
    configs: tuple[Path, ...]
    settings: dict[str, Any]
    label: str

    @cached_property
    def effective(self) -> dict[str, Any]:
        """The configs' values with the settings over them."""
        stacked = [pair for path in self.configs for pair in config_options(path).items()]
        return dict(stacked) | self.settings

    @cached_property
    def name(self) -> str:
        """The configs' names, and a hash of the settings, the weight files and the parents' names."""
        science = {
            key: value if key in ("model.method", "data.root") else _identity(_number(value))
            for key, value in self.effective.items()
            if key.startswith(_NAMED) or not key.startswith(OPERATIONAL)
        }
        digest = hashlib.sha256(json.dumps(science, sort_keys=True, default=str).encode()).hexdigest()
        words = "-".join([self.command, *(path.stem for path in self.configs)])
        return f"{re.sub(r'[^A-Za-z0-9]+', '-', words)[:80]}-{digest[:12]}"

    @property
    def parents(self) -> list["Job"]:
        return [value for value in leaves(self.settings) if isinstance(value, Job)]

    def folder(self, out: Path) -> Path:
        return out / "runs" / self.name

    def product(self, out: Path) -> Path:
        """The file that the job writes last, and atomically."""
        return self.folder(out) / ("weights.safetensors" if self.command == "fit" else "results.csv")

    def finished(self, out: Path) -> bool:
        return self.product(out).is_file()

    def arguments(self, out: Path) -> list[str]:
        """What follows `blindside` on the command line."""

        def text(value: Any) -> str:
            if isinstance(value, Job):
                return str(value.product(out))
            if isinstance(value, list | dict | bool | None):
                return json.dumps(value, default=text, ensure_ascii=False)
            return str(value)

        configs = [word for path in self.configs for word in ("-c", str(path))]
        settings = self.settings | {"run_dir": self.folder(out)}
        return [self.command, *configs, *(f"--{key}={text(value)}" for key, value in settings.items())]


def config_options(path: Path) -> dict[str, Any]:
    """A config's values, by dotted name."""
    return dict(_config(path, path.stat().st_mtime_ns))


def split_spec(spec: str) -> tuple[str, Path | None]:
    """A SPEC as the text before its weight file, and that file if it names one."""
    if match := re.fullmatch(r"((?:(?:timm|torchvision|clip):[^@]*|mta|ags)@)(.+)", spec, re.DOTALL):
        return match[1], Path(match[2]).expanduser()
    if spec.lower().endswith((".safetensors", ".pt2", ".onnx")):
        return "", Path(spec).expanduser()
    return spec, None


def _number(value: Any) -> Any:
    """The parser reads 0.001, 1e-3 and "0.001" alike, though PyYAML leaves the last two as text."""
    if isinstance(value, str | int) and not isinstance(value, bool):
        with suppress(ValueError):
            return float(value)
    return value


def _identity(value: Any) -> Any:
    if isinstance(value, Job):
        return value.name
    if isinstance(value, dict):
        return {key: _identity(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_identity(inner) for inner in value]
    prefix, file = split_spec(value) if isinstance(value, str) else (value, None)
    if file is None:
        return value
    if not file.is_file():
        raise InputError(f"weight file not found: {file}")
    return prefix + _digest(file.resolve(), file.stat().st_mtime_ns)


@cache
def _digest(path: Path, _modified: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def _config(path: Path, _modified: int) -> list[tuple[str, Any]]:
    return list(flatten(read_yaml(path), whole=["spec"]).items())
