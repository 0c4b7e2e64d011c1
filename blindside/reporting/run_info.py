"""What a run folder says about itself, beside its results."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self
from zipfile import BadZipFile

from pydantic import BaseModel, ValidationError

from blindside.core.settings import read_yaml
from blindside.errors import InputError, first_line
from blindside.runs.folder import RunDir
from blindside.runs.gallery import read_clean_images


class JsonFile(BaseModel, coerce_numbers_to_str=True):
    """The entries of a JSON file that the report uses. A file that does not exist has the defaults."""

    newest_format: ClassVar[int] = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        with reading(path):
            content = dict(json.loads(path.read_bytes())) if path.is_file() else {}
            if content.get("format", 1) not in range(1, cls.newest_format + 1):
                raise InputError(f"{path} has format {content['format']}: upgrade Blindside to read it")
            return cls.model_validate(content)


class Hardware(BaseModel):
    cpu: str | None = None
    gpu: str | None = None
    processes: int = 1

    def __str__(self) -> str:
        device = self.gpu or self.cpu or ""
        return f"{device}, {self.processes} processes" if self.processes > 1 else device


class RunFacts(JsonFile):
    """`run.json`. `parents` are the hashes of the weights that a fit began with; `classes` are by victim."""

    versions: dict[str, object] = {}
    hardware: Hardware = Hardware()
    seconds: float | None = None
    weights_hash: str = ""
    parents: list[str] = []
    classes: dict[str, list[str]] = {}


class AuditTerms(JsonFile):
    """What `audit.json` adds to the verdict. Format 1 had only the first three.

    Attributes:
        minutes: The time for which the number of images was chosen, if it was.
        names: The user's names for the victims, by SPEC.
        held_out: The number of images on which clean accuracy is measured.
        clean_correct: How many of those each victim gets right, by SPEC.
    """

    newest_format: ClassVar[int] = 2

    threat_model: list[str] = []
    notes: list[str] = []
    min_accuracy: float | None = None
    minutes: float | None = None
    names: dict[str, str] = {}
    held_out: int = 0
    clean_correct: dict[str, int] = {}


@dataclass(eq=False)
class RunInfo:
    """A folder written by `fit`, `test`, `demo` or `audit`, and its name in the report."""

    files: RunDir
    name: str

    def __post_init__(self) -> None:
        self.facts, self.audit = RunFacts.read(self.files.card), AuditTerms.read(self.files.journal)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The configuration of a fit, whose product the results name only by its hash."""
        return read_yaml(self.files.config) if self.files.config.is_file() else {}

    @cached_property
    def clean_pictures(self) -> dict[int, int]:
        """A hash of each of the gallery's clean images, by its position among the scored ones."""
        with reading(self.files.gallery):
            return {at: hash(image.tobytes()) for at, image in read_clean_images(self.files).items()}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file makes its parser raise into one line that names it."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"cannot read {path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
    except KeyError as error:
        raise InputError(f"cannot read {path}: an entry is missing ({first_line(error)})") from error
    except (OSError, EOFError, ValueError, TypeError, IndexError, BadZipFile) as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from error
