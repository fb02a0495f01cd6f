"""A placenta model folder: networks, atlases and the forest."""

from dataclasses import dataclass
from functools import lru_cache

from pydantic import ValidationError

from sonofetal.errors import UsageError
from sonofetal.fusion.atlas import Atlas
from sonofetal.io.loadsave import FilePath, load
from sonofetal.models.description import DESCRIPTION_FILE
from sonofetal.models.runtime import SHIPPED, Model, open_model
from sonofetal.placenta.forest import Forest
from sonofetal.placenta.settings import Settings
from sonofetal.placenta.stages import by_structure

IMAGE_FILE, LABEL_FILE = "atlases/{:03d}.nii.gz", "atlases/{:03d}-label.nii.gz"


@dataclass(frozen=True, eq=False)
class Parts:
    settings: Settings
    atlases: list[tuple[Atlas, ...]]
    forests: list[Forest]
    """Both by structure."""


def forest_files(settings: Settings) -> list[str]:
    return ["forest.npz", *(f"forest-{value}.npz" for value in range(2, len(settings.segments) + 1))]


def open_placenta_model(model: Model | FilePath | None) -> Model:
    """A model, a folder, or "starter" for the shipped one."""
    if model is None:
        raise UsageError(
            "the placenta needs `model=`, and there are two choices.\n"
            "  1. Your own: "
            "`sonofetal train placenta DATASET -o MODEL` makes one from a few dozen labelled scans.\n"
            '  2. `model="starter"`: trained on simulated scans alone and never tested on a real one, '
            "so each of its results is marked for review."
        )
    return open_model(SHIPPED / "starter" if model == "starter" else model, "placenta")


def is_starter(model: Model) -> bool:
    """By content, so that a copy of the folder is known too."""
    return bool(model.description.settings.get("starter"))


@lru_cache(maxsize=1)
def parts_of(model: Model) -> Parts:
    try:
        settings = Settings.model_validate(model.description.settings)
    except ValidationError:
        raise model.damaged(DESCRIPTION_FILE) from None
    count = sum(IMAGE_FILE.format(n) in model.description.files for n in range(len(model.description.files)))
    if not count or not set(forest_files(settings)) <= set(model.description.files) or not settings.seen:
        raise model.damaged(DESCRIPTION_FILE)
    atlases = [
        Atlas(
            f"{n:03d}", load(model.folder / IMAGE_FILE.format(n)), load(model.folder / LABEL_FILE.format(n))
        )
        for n in range(count)
    ]
    apart = zip(*(by_structure(atlas, len(settings.segments)) for atlas in atlases), strict=True)
    return Parts(settings, list(apart), [Forest.load(model.folder / name) for name in forest_files(settings)])
