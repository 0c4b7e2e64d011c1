import hashlib
import json
import shutil
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.resources import files

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import yaml
from scipy.io import savemat
from torchvision.datasets import Food101

from blindside.core.classes import imagenet_classes, imagenet_wnids
from blindside.datamodules.catalog import stem
from blindside.datamodules.datasets import SOURCES
from blindside.datamodules.layouts import coop
from blindside.errors import InputError

FLOWERS = {"image_00001": (76, "passion flower"), "image_00002": (1, "hard-leaved pocket orchid")}
FLOWERS["image_00003"] = (9, "globe thistle")
FLOWERS_COOP = {
    "train": [["image_00003.jpg", 9, "globe thistle"]],
    "val": [["image_00002.jpg", 1, "hard-leaved pocket orchid"]],
    "test": [["image_00001.jpg", 76, "passion flower"]],
}


def padded(names, count):
    """A whole class list, in which the given names sort first."""
    return [*names, *(f"zz {index}" for index in range(count - len(names)))]


@pytest.mark.parametrize("name", SOURCES)
def test_every_dataset_has_a_config_and_says_what_it_expects(tree, name):
    config = files("blindside") / f"configs/data/{name}.yaml"
    assert yaml.safe_load(config.read_text()) == {"data": {"dataset": name}}
    with pytest.raises(InputError, match=r"there is no folder .*: expected "):
        tree.open(name).setup("test")


@pytest.mark.parametrize("name", sorted(SOURCES.keys() - {"folder"}))
def test_other_data_under_the_root_is_not_taken_for_the_dataset(tree, name):
    tree.images("holiday/2020/a.jpg", "work/scans/b.jpg")
    with pytest.raises(InputError, match=r"expected .*; get it from"):
        tree.labels(name)


@pytest.fixture
def flowers(tree):
    tree.images(*(f"flowers-102/jpg/{name}.jpg" for name in FLOWERS))
    savemat(tree.path("flowers-102/imagelabels.mat"), {"labels": np.uint8([[77, 2, 10]])})
    savemat(tree.path("flowers-102/setid.mat"), {"trnid": [[1]], "valid": [[2]], "tstid": [[3]]})
    return tree


def test_flowers_has_the_same_labels_in_every_layout(flowers):
    flowers.images(*(f"b/flower_data/train/{label + 1}/{name}.jpg" for name, (label, _) in FLOWERS.items()))
    rows = [(f"{name}.jpg", place) for place, name in enumerate(sorted(FLOWERS, reverse=True))]
    flowers.parquet("c/data/test-00000-of-00001.parquet", rows, ["10", "2", "77"])
    roots = ("", "flowers-102", "b", "c")
    assert [flowers.labels("flowers102", root) for root in roots] == [FLOWERS] * 4
    selections = [flowers.open("flowers102", root).select("all") for root in roots]
    assert len({(one.fingerprint, one.image_ids.tobytes()) for one in selections}) == 1
    assert all(torch.equal(selections[0][index][0], selections[3][index][0]) for index in range(3))


def test_coops_split_is_preferred_and_its_leak_into_the_official_one_shows(flowers):
    with pytest.raises(InputError, match="needs a split_zhou"):
        flowers.labels("flowers102", split_scheme="coop")
    flowers.coop("flowers-102/split_zhou_OxfordFlowers.json", **FLOWERS_COOP)
    theirs, official = flowers.open("flowers102"), flowers.open("flowers102", split_scheme="official")
    assert (theirs.scored.name, official.scored.name) == (
        "flowers102/coop-unverified/test",
        "flowers102/official/test",
    )
    assert theirs.scored.image_ids == official.training.image_ids != official.scored.image_ids


def test_a_published_split_is_recognised_after_reformatting(flowers, monkeypatch):
    digest = hashlib.sha256(json.dumps(FLOWERS_COOP, sort_keys=True).encode()).hexdigest()[:16]
    monkeypatch.setattr(coop, "_PUBLISHED_ROWS", {digest})
    flowers.text("split_zhou_OxfordFlowers.json", "\ufeff" + json.dumps(FLOWERS_COOP, indent=4))
    assert flowers.open("flowers102").scored.name == "flowers102/coop/test"


def test_coops_split_applies_to_class_folders(tree):
    tree.images(*(f"train/{label + 1}/{name}.jpg" for name, (label, _) in FLOWERS.items()))
    tree.coop("split_zhou_OxfordFlowers.json", **FLOWERS_COOP)
    assert list(tree.open("flowers102").scored.keys) == ["train/77/image_00001.jpg"]
    tree.path("train/77").rename(tree.path("train/78"))
    with pytest.raises(InputError, match=r"image_00001\.jpg in the class 'passion flower', but"):
        tree.labels("flowers102")


@pytest.mark.parametrize("file", ["imagelabels.mat", "setid.mat", "split_zhou_OxfordFlowers.json"])
def test_a_damaged_index_file_is_named(flowers, file):
    flowers.text(f"flowers-102/{file}", '{"train": [')
    with pytest.raises(InputError, match=f"cannot read .*{file}"):
        flowers.labels("flowers102")


def test_two_copies_under_one_root_are_ambiguous(flowers):
    flowers.images("oxford_flowers/1/a.jpg")
    with pytest.raises(InputError, match="could both be the dataset"):
        flowers.labels("flowers102")


def test_pets_sorts_cats_and_dogs_together(tree):
    expected = {
        "Abyssinian_1": (0, "abyssinian"),
        "basset_hound_7": (1, "basset hound"),
        "Bengal_2": (2, "bengal"),
    }
    tree.images(*(f"oxford-iiit-pet/images/{name}.jpg" for name in [*expected, "Bengal_99"]))
    tree.text("oxford-iiit-pet/annotations/trainval.txt", "Bengal_2 3 1 2\r\nAbyssinian_1 1 1 1\r\n")
    tree.text("oxford-iiit-pet/annotations/test.txt", "basset_hound_7 2 2 1\n")
    assert tree.labels("pets") == expected
    tree.text("oxford-iiit-pet/annotations/list.txt", "#Image\nAbyssinian_1 1\nBengal_2 3\nbasset_hound_7 2")
    tree.text("oxford-iiit-pet/annotations/test.txt", "Bengal_99 3 1 2\n")
    assert tree.labels("pets", split="test") == {"Bengal_99": (2, "bengal")}


def test_pets_without_annotations_needs_every_breed(tree):
    breeds = [f"{first}{second}" for first in "aB" for second in "abcdefghijklmnopqrs"][:37]
    tree.images(*(f"flat/images/{breed}_1.jpg" for breed in breeds), "folders/Bengal/1.jpg")
    assert tree.labels("pets", "flat")["Ba_1"] == (19, "ba")
    with pytest.raises(InputError, match="1 classes, not 37"):
        tree.labels("pets", "folders")


def annotations(*rows):
    return {"annotations": np.array(list(rows), dtype=[("fname", "O"), ("class", "O")][: len(rows[0])])}


def test_cars_needs_test_labels_from_one_of_two_files(tree):
    tree.images("cars_train/cars_train/00001.jpg", "cars_test/cars_test/00001.jpg")
    savemat(
        tree.path("devkit/cars_meta.mat"), {"class_names": np.array(["Z 2012", "Ram C/V 2012"], dtype="O")}
    )
    savemat(tree.path("devkit/cars_train_annos.mat"), annotations(("00001.jpg", 1)))
    savemat(tree.path("devkit/cars_test_annos.mat"), annotations(("00001.jpg",)))
    with pytest.raises(InputError, match=r"lacking cars_test_annos_withlabels\.mat"):
        tree.open("cars").setup("test")
    savemat(tree.path("cars_test_annos_withlabels.mat"), annotations(("00001.jpg", 2)))
    rows = {
        "train": [["cars_train/00001.jpg", 0, "2012 Z"]],
        "test": [["cars_test/00001.jpg", 1, "2012 Ram C/V"]],
    }
    tree.coop("split_zhou_StanfordCars.json", **rows)
    for scheme in ("official", "coop"):
        assert tree.labels("cars", split="test", split_scheme=scheme) == {"00001": (1, "2012 Ram C/V")}
        assert tree.open("cars", split_scheme=scheme).scored.faults() == []


def test_cars_class_folders_take_the_official_order(tree):
    tree.images(
        *(f"train/Make {index:03d} 2012/{index}.jpg" for index in range(195)), "train/Ram C/V 2012/r.jpg"
    )
    labels = tree.labels("cars")
    assert sorted(label for label, _ in labels.values()) == list(range(196))
    # The first real name in alphabetical order, the 1991 Volkswagen Golf, has the label 190.
    assert labels["0"] == (190, "2012 Make 000")
    assert labels["r"][1] == "2012 Ram C/V"


def food(tree, home="food-101"):
    tree.images(f"{home}/images/cheese_plate/1.jpg", f"{home}/images/cheesecake/2.jpg")
    tree.text(f"{home}/meta/train.txt", "cheese_plate/1\n")
    tree.text(f"{home}/meta/test.txt", "cheesecake/2\n")


def test_food_from_the_hub_is_put_in_the_official_order(tree):
    food(tree, "kaggle/food-101/food-101")
    names = padded(["cheesecake", "cheese_plate"], 101)
    tree.parquet("hub/data/validation-00000-of-00001.parquet", [("2.jpg", 0), ("1.jpg", 1)], names)
    expected = {"1": (0, "cheese plate"), "2": (1, "cheesecake")}
    assert tree.labels("food101", "kaggle") == tree.labels("food101", "hub", "test") == expected
    tree.parquet("hub/data/train-00000-of-00001.parquet", [(f"t{n}.jpg", 0) for n in range(5)], names)
    data = tree.open("food101", "hub")
    assert (len(data.training), len(data.validation), data.scored.name) == (4, 1, "food101/parquet/test")


def test_parquet_without_file_names_loads_each_rows_own_image(tree):
    rows = [(f"{index}.jpg", index % 2) for index in range(5)]
    tree.parquet(
        "data/test-00000-of-00001.parquet", rows, padded(["abbey", "church outdoor"], 397), named=False
    )
    tree.parquet("data/contrast-00000-of-00001.parquet", rows, ["other"])
    tree.images(*(f"files/{name}" for name, _ in rows))
    scored = tree.open("sun397").scored
    assert scored.labels.tolist() == [0, 1, 0, 1, 0]
    assert scored.image_ids.tolist() == tree.open("folder", "files").select("all").image_ids.tolist()


@pytest.mark.parametrize(
    ("name", "label", "message"),
    [("test-00000-of-00002", 0, "1 of the 2 test shards"), ("test-00000-of-00001", 397, "has the label 397")],
)
def test_faulty_parquet_is_refused(tree, name, label, message):
    tree.parquet(f"{name}.parquet", [("a.jpg", label)], padded(["abbey"], 397))
    with pytest.raises(InputError, match=message):
        tree.labels("sun397")


def test_sun_has_classes_at_two_depths(tree):
    abbey, church = "a/abbey/sun_a.jpg", "c/church/outdoor/sun_c.jpg"
    tree.images(f"sun397/SUN397/{abbey}", f"sun397/SUN397/{church}")
    tree.text("sun397/SUN397/ClassName.txt", "/a/abbey\n/c/church/outdoor\n")
    expected = {"sun_a": (0, "abbey"), "sun_c": (1, "church outdoor")}
    assert tree.labels("sun397") == expected
    tree.text("sun397/Training_01.txt", f"/{abbey}\n")
    tree.text("sun397/Testing_01.txt", f"/{church}\n")
    assert tree.labels("sun397") == expected
    assert list(tree.open("sun397").scored.keys) == [church]
    tree.coop(
        "sun397/split_zhou_SUN397.json", train=[[church, 1, "outdoor church"]], test=[[abbey, 0, "abbey"]]
    )
    assert tree.labels("sun397") == expected
    assert list(tree.open("sun397").scored.keys) == [abbey]


def test_sun_is_in_the_order_of_its_paths(tree):
    paths = ["f/forest/broadleaf", "f/forest_path", "j/jail/indoor", "j/jail_cell"]
    tree.images(*(f"{path}/{label}.jpg" for label, path in enumerate(paths)))
    tree.text("ClassName.txt", "\n".join(f"/{path}" for path in paths))
    assert [label for label, _ in tree.labels("sun397").values()] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "image", "index", "line"),
    [
        ("pets", "images/Bengal_1.jpg", "annotations/test.txt", "Bengal_1 1 1 1"),
        ("food101", "images/pho/1.jpg", "meta/test.txt", "pho/1"),
        ("sun397", "a/abbey/sun_a.jpg", "Testing_01.txt", "/a/abbey/sun_a.jpg"),
        ("ucf101", "YoYo/v_YoYo_g01_c01.jpg", "testlist01.txt", "YoYo/v_YoYo_g01_c01.avi"),
    ],
)
def test_a_copy_of_the_test_split_alone_is_scored_whole(tree, name, image, index, line):
    tree.images(image)
    tree.text(index, line)
    tree.text("classInd.txt", "1 YoYo")
    assert (tree.open(name).scored.name, list(tree.labels(name))) == (f"{name}/official/test", [stem(image)])


def test_coops_split_applies_to_a_copy_without_training_images(tree):
    tree.images("Test/Z 2012/00001.jpg")
    train = [[f"cars_train/0000{number}.jpg", 0, "2012 Z"] for number in (1, 2)]
    tree.coop("split_zhou_StanfordCars.json", train=train, test=[["cars_test/00001.jpg", 0, "2012 Z"]])
    assert list(tree.open("cars").scored.keys) == ["Test/Z 2012/00001.jpg"]
    with pytest.raises(InputError, match="no train split"):
        tree.open("cars").setup("fit")
    tree.images("train/Z 2012/00002.jpg")
    with pytest.raises(InputError, match=r"cars_train/00001\.jpg .* has no such"):
        tree.labels("cars")


def test_a_class_count_that_is_not_the_datasets_is_refused(tree):
    tree.parquet("hub/data/test-00000-of-00001.parquet", [("a.jpg", 0)], padded([], 37))
    with pytest.raises(InputError, match="37 classes, not 196"):
        tree.labels("cars", "hub")
    tree.text("hub/classes.txt", "\n".join(["All the breeds", *padded([], 37)]))
    with pytest.raises(InputError, match="lists 38 classes"):
        tree.labels("pets", "hub")


def test_parquet_labels_may_be_text(tree):
    names = padded(["beagle", "Bengal"], 37)
    images = [{"bytes": b"", "path": f"{name}.jpg"} for name in names]
    pq.write_table(pa.table({"image": images, "label": names}), tree.path("data/train-0-of-1-ec.parquet"))
    assert tree.labels("pets")["Bengal"] == (1, "bengal")


def test_parquet_without_an_image_column_says_so(tree):
    names = padded([], 37)
    pq.write_table(pa.table({"img": names, "label": names}), tree.path("data/train-0-of-1.parquet"))
    with pytest.raises(InputError, match="no column called `image`: it has img, label"):
        tree.labels("pets")


def test_eurosat_is_rgb_only(tree):
    tree.images("a/eurosat/2750/SeaLake/s.jpg", "a/eurosat/2750/Forest/f.jpg", "b/EuroSAT_MS/Forest/f.tif")
    assert tree.labels("eurosat", "a") == {"f": (1, "Forest"), "s": (9, "Sea or Lake")}
    with pytest.raises(InputError, match="13-band"):
        tree.labels("eurosat", "b")


def write_video(path, levels):
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=25, width=32, height=32)
        for level in levels:
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), level, dtype=np.uint8), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def test_ucf_videos_give_their_middle_frames(tree):
    clips = ["HammerThrow/v_HammerThrow_g01_c01.avi", "Hammering/v_Hammering_g08_c01.avi"]
    for clip in clips:
        write_video(tree.path(f"ucf101/UCF-101/{clip}"), [0, 60, 120, 180, 240])
    tree.text("ucf101/ucfTrainTestlist/classInd.txt", "1 Hammering\r\n2 HammerThrow\r\n")
    tree.text("ucf101/ucfTrainTestlist/testlist01.txt", f"{clips[0]}\r\n")
    tree.text("ucf101/ucfTrainTestlist/trainlist01.txt", f"{clips[1]} 1\r\n")
    data = tree.open("ucf101")
    image, label, _ = data.scored[0]
    assert (data.scored.name, data.classes, label) == (
        "ucf101/official/test",
        ("hammering", "hammer throw"),
        1,
    )
    assert image.mean().item() * 255 == pytest.approx(120, abs=5)
    tree.text(f"ucf101/UCF-101/{clips[0]}", "damaged")
    with pytest.raises(InputError, match=r"v_HammerThrow_g01_c01\.avi as a video"):
        data.setup("test")


def test_a_seeded_ucf_split_keeps_a_videos_clips_together(tree):
    clips = (f"v_YoYo_g{group:02d}_c{clip:02d}.jpg" for group in range(10) for clip in range(4))
    tree.images(*(f"UCF-101-midframes/Yo_Yo/{clip}" for clip in clips))
    tree.text("classes.txt", "\n".join(padded(["YoYo"], 101)))
    groups = [
        {name[:10] for name in tree.labels("ucf101", split=split)} for split in ("train", "val", "test")
    ]
    assert [len(names) for names in groups] == [5, 2, 3]


VAL = {"ILSVRC2012_val_00000001": (65, "sea snake"), "ILSVRC2012_val_00000002": (970, "alp")}


@pytest.mark.parametrize("labels", ["kaggle", "caffe", "devkit"])
def test_imagenets_flat_validation_folder(tree, labels):
    first, second = VAL
    base = "ILSVRC/Data/CLS-LOC"
    tree.images(
        f"{base}/train/n01443537/a.JPEG", f"{base}/test/t.JPEG", *(f"{base}/val/{n}.JPEG" for n in VAL)
    )
    with pytest.raises(InputError, match="is flat"):
        tree.labels("imagenet")
    if labels == "kaggle":
        rows = f"{second},n09193705 1 2 3 4\n{first},n01751748 1 2 3 4 n01751748 5 6 7 8"
        tree.text("LOC_val_solution.csv", f"ImageId,PredictionString\n{rows}")
    elif labels == "caffe":
        tree.text("val.txt", f"{first}.JPEG 65\n{second}.JPEG 970\n")
    else:
        synsets = np.array([(490, "n01751748"), (361, "n09193705")], [("ILSVRC2012_ID", "O"), ("WNID", "O")])
        savemat(tree.path("ILSVRC2012_devkit_t12/data/meta.mat"), {"synsets": synsets})
        tree.text("ILSVRC2012_devkit_t12/data/ILSVRC2012_validation_ground_truth.txt", "490\n361\n")
    assert tree.labels("imagenet", split="test") == VAL
    assert tree.labels("imagenet", split="train") == {"a": (1, "goldfish")}
    tree.images(f"{base}/val/extra.JPEG")
    with pytest.raises(InputError, match=r"no row for .*extra"):
        tree.labels("imagenet")


def test_imagenet_has_one_fingerprint_in_folders_and_from_the_hub(tree):
    ids = {name: imagenet_wnids()[label] for name, (label, _) in VAL.items()}
    tree.images(*(f"a/imagenet/images/val/{wnid}/{name}.JPEG" for name, wnid in ids.items()))
    rows = [(f"{name}_{wnid}.JPEG", VAL[name][0]) for name, wnid in ids.items()]
    tree.images(*(f"b/val/{file}" for file, _ in rows))
    lemmas = [f"{name}, other lemma" for name in imagenet_classes()]
    tree.parquet("c/data/validation-00000-of-00001.parquet", rows, lemmas)
    tree.parquet("c/data/test-00000-of-00001.parquet", [("t.JPEG", -1)], lemmas)
    tree.parquet("d/data/validation-00000-of-00001.parquet", rows, sorted(lemmas))
    assert tree.labels("imagenet", "a", "test") == VAL
    assert len({tree.open("imagenet", root).scored.fingerprint for root in "abc"}) == 1
    with pytest.raises(InputError, match="in its order"):
        tree.labels("imagenet", "d")


def test_imagenet_is_scored_while_its_training_set_is_incomplete(tree):
    tree.images("a/imagenet/val/n01443537/v.JPEG", "a/imagenet/train/n01443537/t.JPEG", "a/images/logo.png")
    tree.text("a/imagenet/train/n01440764.tar", "")
    for shard in ("validation-00000-of-00001", "train-00000-of-00294"):
        tree.parquet(f"b/{shard}.parquet", [("v.JPEG", 1)], imagenet_wnids())
    for root, message in {"a": "still packed", "b": "1 of the 294 train shards"}.items():
        assert tree.labels("imagenet", root, "test") == {"v": (1, "goldfish")}
        with pytest.raises(InputError, match=message):
            tree.labels("imagenet", root, "train")


def test_imagenets_numbered_folders_must_count_from_zero(tree):
    tree.images("val/2/b.JPEG", "val/150/c.JPEG")
    with pytest.raises(InputError, match="not the WordNet id"):
        tree.labels("imagenet")
    tree.images("val/0/a.JPEG")
    assert [label for label, _ in tree.labels("imagenet").values()] == [0, 2, 150]


def test_nips_labels_count_from_one_and_the_list_is_every_split(tree):
    tree.images("nips2017/images/ab.png", "nips2017/images/0e1.png")
    tree.text("nips2017/images.csv", 'ImageId,Author,TrueLabel\nab,"Doe, J",151\n0e1,x,2\n')
    for split in ("train", "val", "test"):
        assert tree.labels("nips2017", split=split) == {"ab": (150, "sea lion"), "0e1": (1, "goldfish")}
    assert not torch.equal(*(tree.open("nips2017", framing=style).scored[0][0] for style in (None, "mfclip")))
    assert torch.equal(*(tree.open("nips2017", framing=style).scored[0][0] for style in (None, "cgnc")))
    tree.text("nips2017/images.csv", "ImageId,TrueLabel\nab,0\n")
    with pytest.raises(InputError, match="line 2: the label '0' is not a whole number from 1 to 1000"):
        tree.labels("nips2017")


@pytest.mark.parametrize(
    ("name", "train", "test", "ignored"),
    [
        ("coco", "coco/train2017/1.jpg", "coco/val2017/2.jpg", "coco/train2014/3.jpg"),
        ("coco", "images/train2014/dummy/1.jpg", "images/val2014/2.jpg", "annotations/3.png"),
        ("comics", "Train/X/1.jpg", "validation/X/2.jpg", ".cache/3.jpg"),
        ("comics", "comics/train/X [2016] (a)/1.jpg", "comics/test/X [2016] (a)/2.jpg", "other/3.jpg"),
    ],
)
def test_unlabelled_sources(tree, name, train, test, ignored):
    tree.images(train, test, ignored)
    data = tree.open(name)
    assert [part.folder / key for part in (data.training, data.scored) for key in part.keys] == [
        tree.root / train,
        tree.root / test,
    ]
    assert (data.classes, data.scored.labels.tolist()) == ((), [-1])


def test_downloading_is_opt_in_checked_and_done_once(tree, monkeypatch):
    food(tree, "served/food-101")
    tree.images("new/another_dataset/a.jpg")
    with tarfile.open(archive := tree.path("served/food.tar.gz"), "w:gz") as tar:
        tar.add(tree.root / "served/food-101", "food-101")
        for split, entry in {"train": "cheese_plate/1", "test": "cheesecake/2"}.items():
            tree.text("index.json", json.dumps({entry.split("/")[0]: [entry]}))
            tar.add(tree.root / "index.json", f"food-101/meta/{split}.json")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=archive.parent))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(Food101, "_URL", f"http://127.0.0.1:{server.server_port}/food.tar.gz")
    try:
        with pytest.raises(InputError, match=r"or set `download=True`"):
            tree.labels("food101", "new")
        with pytest.raises(InputError, match=r"cannot download food101: .*corrupted"):
            tree.labels("food101", "new", download=True)
        monkeypatch.setattr(Food101, "_MD5", hashlib.md5(archive.read_bytes()).hexdigest())
        assert tree.labels("food101", "new", "test", download=True) == {"2": (1, "cheesecake")}
        shutil.rmtree(archive.parent)
        tree.path("new/food.tar.gz").unlink()
        assert len(tree.labels("food101", "new", download=True)) == 2
    finally:
        server.shutdown()
        server.server_close()
