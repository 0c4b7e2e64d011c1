import pytest

from blindside import configs, datamodules
from blindside.core.settings import read_yaml
from blindside.datamodules import FolderDataModule, ImageDataModule
from blindside.datamodules.named import NamedDataModule


def test_each_packaged_data_config_has_an_exported_class(tmp_path):
    exported = [getattr(datamodules, name) for name in datamodules.__all__]
    named = {one(tmp_path).dataset: one for one in exported if issubclass(one, NamedDataModule)}
    packaged = [read_yaml(configs.locate(name)) for name in configs.names() if name.startswith("data/")]
    assert packaged == [{"data": {"dataset": name}} for name in sorted(named)]
    assert all(one.__name__.lower() == f"{name}datamodule" for name, one in named.items())


@pytest.mark.parametrize("spelt", [str, lambda path: path])
def test_options_pass_on(tree, spelt):
    tree.classes(cat=10, dog=10)
    options = {"image_size": 8, "test_limit": 3, "split_seed": 2}
    named, plain = (
        FolderDataModule(spelt(tree.root), **options),
        ImageDataModule("folder", tree.root, **options),
    )
    assert (named.scored.name, named.scored.content_hash) == (plain.scored.name, plain.scored.content_hash)
    assert named.scored[0][0].shape == (3, 8, 8)
