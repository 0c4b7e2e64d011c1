"""What a grid file may say."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from blindside.core.budget import levels, parse_eps
from blindside.core.settings import flatten
from blindside.core.spec import Channels, Dtype, Layout, ModelSpec, Scores
from blindside.errors import InputError

T = TypeVar("T")
Axis = Literal[
    "datasets", "surrogates", "attacks", "steps", "variants", "victims", "defenses", "budgets", "targets"
]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]

# Options of `fit` and `test` that come from the grid's own keys.
PLANNED = {
    "config": "a definition's recipe or config",
    "run_dir": "--out",
    "seed_everything": "seeds",
    "data.root": "--data",
    "model.victims": "victims",
    "model.defenses": "defenses",
    "model.targets": "targets",
    "model.method": "attacks",
    "model.score_at": "steps",
    "trainer.devices": "--gpus-per-job",
}


def _dotted(settings: dict[str, Any]) -> dict[str, Any]:
    flat = flatten(settings, whole=["class_path", "spec"], unnamed=[])
    for name, key in PLANNED.items():
        if any(given == name or given.startswith(f"{name}.") for given in flat):
            raise ValueError(f"{name} is set by the grid: use {key}")
    return flat


def _budget(text: str) -> str:
    try:
        return f"{levels(parse_eps(text))}/255"
    except InputError as error:
        raise ValueError(error.message) from None


def _distinct(values: list[T]) -> list[T]:
    if repeated := [value for value in values if values.count(value) > 1]:
        raise ValueError(f"{repeated[0]} is listed twice")
    return values


def _listed(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _spread(value: Any) -> Any:
    """`{count: 50, of: 1000}` is 50 evenly spaced class indices."""
    match value:
        case {"count": int(count), "of": int(classes)}:
            return [number * classes // count for number in range(count)]
    return value


Settings = Annotated[dict[str, Any], AfterValidator(_dotted)]
Several = Annotated[list[T], BeforeValidator(_listed), AfterValidator(_distinct)]
Targets = Annotated[Several[int | str], BeforeValidator(_spread)]


class StrictSchema(BaseModel):
    """A section of a grid file, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    def _require_one(self, *keys: str) -> Self:
        if sum(bool(getattr(self, key)) for key in keys) != 1 and not getattr(self, "missing", None):
            raise ValueError(f"give exactly one of {', '.join(keys)}")
        return self


class DatasetDefinition(StrictSchema):
    config: str | None = None
    label: str | None = None
    root: Path | None = None
    train_on: str | None = None
    fit: Settings = {}
    test: Settings = {}


class ModelDefinition(StrictSchema):
    spec: str | None = None
    recipe: str | None = None
    ensemble: Several[str] = []
    fit: Settings = {}
    seed: Seed | None = None
    classes: list[str] | Literal["imagenet"] | None = None
    size: int | list[int] | None = None
    mean: float | list[float] | None = None
    std: float | list[float] | None = None
    channels: Channels | None = None
    layout: Layout | None = None
    dtype: Dtype | None = None
    output: int | str | None = None
    scores: Scores | None = None
    randomized: bool | None = None
    prefix: str | None = None
    labels: Literal["dataset", "predicted", "published"] | None = None
    source: str | None = None
    missing: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_spec(cls, value: Any) -> Any:
        return {"spec": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.fit or self.seed is not None) and not self.recipe:
            raise ValueError("fit and seed need a recipe")
        if self.description and not self.spec:
            raise ValueError(f"{', '.join(self.description)} can only describe a spec")
        return self._require_one("spec", "recipe", "ensemble")

    @property
    def description(self) -> dict[str, Any]:
        """What the weights do not say."""
        settings = {field.name for field in fields(ModelSpec)} - {"spec", "source"}
        return self.model_dump(include=settings, exclude_none=True)


class AttackDefinition(StrictSchema):
    config: str | None = None
    recipe: str | None = None
    generator: str | None = None
    surrogate: str | None = None
    per_target: bool = False
    start_from: str | None = None
    setup_steps: Annotated[int, Field(ge=0)] = 0
    fit: Settings = {}
    test: Settings = {}
    source: str | None = None
    missing: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.fit or self.per_target or self.start_from) and not self.recipe:
            raise ValueError("fit, per_target and start_from need a recipe")
        return self._require_one("config", "recipe", "generator")


class DefenseDefinition(StrictSchema):
    class_path: str
    init_args: dict[str, Any] = {}


class Variant(StrictSchema):
    fit: Settings = {}
    test: Settings = {}
    targets: Targets = []


class Definitions(StrictSchema):
    datasets: dict[str, DatasetDefinition] = {}
    models: dict[str, ModelDefinition] = {}
    attacks: dict[str, AttackDefinition] = {}
    defenses: dict[str, DefenseDefinition] = {}


class Grid(StrictSchema):
    """A whole grid: its axes, its definitions and its table. docs/grids.md explains each key."""

    datasets: Several[str] = Field(min_length=1)
    surrogates: Several[str] = []
    attacks: Several[str] = Field(min_length=1)
    victims: Several[str] = Field(min_length=1)
    defenses: Several[str] = Field(["none"], min_length=1)
    budgets: Several[Annotated[str, AfterValidator(_budget)]] = Field(["16/255"], min_length=1)
    seeds: Several[Seed] = Field([0], min_length=1)
    targets: Targets = []
    steps: Several[Annotated[int, Field(gt=0, strict=True)]] = []
    variants: dict[str, Variant] = {}
    fit: Settings = {}
    test: Settings = {}
    define: Definitions = Definitions()
    also: Several[str] = []

    title: str | None = None
    source: str | None = None
    metric: (
        Literal["accuracy_drop", "targeted_success", "adversarial_accuracy", "clean_accuracy", "fooling_rate"]
        | None
    ) = None
    rows: Several[Axis] = []
    columns: Several[Axis] = Field(["victims"], min_length=1)
    average: bool = False
    chart: Literal["line", "bar"] | None = None
    x_label: str | None = None
    quoted: Path | None = None
    notes: Annotated[list[str], BeforeValidator(_listed)] = []
