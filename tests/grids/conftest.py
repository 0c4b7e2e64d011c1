import pytest
import yaml

from blindside.grids import Plan, read_grid

BASE = {"datasets": "folder", "surrogates": "timm:resnet18.a1_in1k", "attacks": "mim", "victims": "clip:RN50"}


@pytest.fixture
def grid_file(tmp_path):
    """`grid_file(**keys)` writes a one-job grid with those keys changed."""

    def write(**keys):
        (tmp_path / "grid.yaml").write_text(yaml.safe_dump(BASE | keys, sort_keys=False), encoding="utf-8")
        return str(tmp_path / "grid.yaml")

    return write


@pytest.fixture
def plan(grid_file, tmp_path):
    return lambda **keys: Plan(read_grid(grid_file(**keys)), data=tmp_path)
