"""EuroSAT's RGB edition (Helber et al., 2019)."""

from collections.abc import Sequence

from torchvision import datasets

from blindside.datamodules.catalog import Catalog
from blindside.datamodules.datasets.benchmark import Benchmark
from blindside.datamodules.images import walk
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.tables import letters
from blindside.errors import InputError

# CoOp's names, under the word by which every copy's spelling can be told.
_NAMES = {
    "annual": "Annual Crop Land",
    "forest": "Forest",
    "vegetation": "Herbaceous Vegetation Land",
    "highway": "Highway or Road",
    "industrial": "Industrial Buildings",
    "pasture": "Pasture Land",
    "permanent": "Permanent Crop Land",
    "residential": "Residential Buildings",
    "river": "River",
    "lake": "Sea or Lake",
}
CLASSES = tuple(_NAMES.values())


class EuroSAT(Benchmark):
    title = "EuroSAT"
    folders = r"eurosat(rgb|dataset)?"
    images = ("2750",)
    count = 10

    def official(self, dataset: DatasetFolder) -> Catalog | None:
        """The official layout is plain class folders, but the multispectral edition has the same ones."""
        for folder in (
            self.image_folder(dataset),
            dataset.folder / "EuroSAT_MS",
            dataset.folder / "EuroSATallBands",
        ):
            if (folder / "Forest").is_dir():
                if next(walk(folder / "Forest"), "").lower().endswith(".tif"):
                    raise InputError(
                        f"{folder} is EuroSAT's 13-band edition; use the RGB one, which has JPEGs"
                    )
                break
        return None

    def listed(self, dataset: DatasetFolder) -> Sequence[str]:
        return CLASSES

    def spell(self, name: str) -> str:
        matches = [readable for word, readable in _NAMES.items() if word in letters(name)]
        return matches[0] if len(matches) == 1 else name

    def order(self, names: Sequence[str]) -> Sequence[str]:
        return CLASSES


SOURCE = EuroSAT().source(
    "eurosat",
    tree="eurosat/2750/AnnualCrop/AnnualCrop_1.jpg",
    origin="https://zenodo.org/records/7711810 (EuroSAT_RGB.zip)",
    download=datasets.EuroSAT,
)
