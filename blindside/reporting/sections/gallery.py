"""Clean images, perturbations and adversarial images, with what each victim made of them."""

import base64
import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from blindside.records import WORST_CASE
from blindside.reporting.content import Example, Gallery, Prediction, Section
from blindside.reporting.examples import stretched
from blindside.reporting.rates import grouped
from blindside.reporting.runs import NOISE, Row, reading
from blindside.reporting.study import Cell, Scene, Study, headline

# These keep the page small enough to send by mail.
ATTACKS, IMAGES, LOSSLESS_SIDE = 12, 4, 128
CRAFTING = ("attack", "method", "surrogate", "generator", "eps", "target")


def section(study: Study, scene: Scene) -> Section:
    galleries = list(islice(_galleries(scene), max(2, ATTACKS // len(study.scenes))))
    text = (
        "The images were chosen before the attack, not for its success. Perturbations are stretched to the "
        "full range, with grey for no change."
    )
    if int(scene.images.size or 0) > LOSSLESS_SIDE:
        text += " The pictures are compressed for this page."
    return Section("Examples", text, galleries=galleries)


def _galleries(scene: Scene) -> Iterator[Gallery]:
    """Black-box attacks first, the strongest in front. A test keeps images only for its first budget."""
    victims = {row: cell for cell in scene.cells if not cell.defense for row in cell.copies}
    main = {cell for goal in scene.goals().values() for cell in headline(goal)}
    attacks = [
        sorted((cell for cell in cells if not cell.defense), key=lambda cell: cell not in main)
        for goal in scene.goals().values()
        for cells in reversed(grouped(goal, lambda cell: cell.attack).values())
        if cells[0].kind != NOISE
    ]
    for cells in sorted(attacks, key=lambda cells: not any(cell.is_transfer for cell in cells)):
        rows = [row for cell in cells for row in cell.copies]
        found = (_from_arrays(scene, row, victims) or _from_sheet(row, victims[row]) for row in rows)
        yield from islice(filter(None, found), 1)


def _from_arrays(scene: Scene, row: Row, cells: dict[Row, Cell]) -> Gallery | None:
    path = row.run.folder / "gallery.npz"
    if not path.is_file():
        return None
    with reading(path), np.load(path) as saved:
        entries = [row.run.rows[number] for number in saved["rows"]]
        entry = next((index for index, one in enumerate(entries) if _same_images(one, row)), None)
        if entry is None:
            return None
        scored = [one for one in row.run.rows if one in cells and _same_images(one, entries[entry])]
        indices, clean, adversarial = saved["indices"], saved["clean"], saved["adversarial"][entry]
        chosen = np.linspace(0, len(indices) - 1, min(IMAGES, len(indices))).round().astype(int)
        names = _class_names(scene, row)
        examples = [
            Example(
                *scene.files[int(indices[at])],
                [
                    _picture(pixels)
                    for pixels in (clean[at], stretched(clean[at], adversarial[at]), adversarial[at])
                ],
                [_prediction(one, cells[one], indices[at], names) for one in scored],
            )
            for at in chosen
        ]
    return Gallery(_title(row, cells[row]), examples)


def _from_sheet(row: Row, cell: Cell) -> Gallery | None:
    """A test's `examples.png` shows its first row. A folder that joins several tests does not say which."""
    path = row.run.folder / "examples.png"
    if not path.is_file() or row is not row.run.rows[0] or "victims" not in row.run.config["model"]:
        return None
    with reading(path), Image.open(path) as sheet:
        return Gallery(_title(row, cell), sheet=_encode(sheet.convert("RGB"), lossless=False))


def _same_images(one: Row, other: Row) -> bool:
    # A worst case is put together for one victim, so its images are not those of another's.
    columns = (*CRAFTING, "victim") if one["attack"] == WORST_CASE else CRAFTING
    return all(one[column] == other[column] for column in columns)


def _title(row: Row, cell: Cell) -> str:
    return f"{cell.attack} at {row.eps}/255" + f", aimed at {row.target_name}" * cell.targeted


def _class_names(scene: Scene, row: Row) -> dict[int, str]:
    labels = [] if row.labels is None else row.labels.tolist()
    names = {label: name for label, (_, name) in zip(labels, scene.files, strict=False)}
    return names if row.target is None else names | {row.target: row.target_name}


def _prediction(row: Row, cell: Cell, index: int, names: dict[int, str]) -> Prediction:
    names = names | dict(enumerate(row.run.facts.classes.get(row["victim"], ())))
    before, after = int(row.clean[index]), int(row.adversarial[index])
    if row.target is not None:
        fooled = after == row.target and before != after
    else:
        fooled = before != after and (row.labels is None or before == row.labels[index])
    victim = cell.victim + " (white-box)" * cell.white_box
    return Prediction(
        victim, names.get(before, f"class {before}"), names.get(after, f"class {after}"), fooled
    )


def _picture(pixels: NDArray[np.uint8]) -> str:
    image = Image.fromarray(pixels.transpose(1, 2, 0))
    return _encode(image, lossless=max(image.size) <= LOSSLESS_SIDE)


def _encode(image: Image.Image, lossless: bool) -> str:
    stream, kind = io.BytesIO(), "png" if lossless else "jpeg"
    image.save(stream, kind, quality=88, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
