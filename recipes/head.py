"""Rebuild the shipped head model: python -m recipes.head HC18 FETAL_PLANES PROFILES LABEL_MAPS RESNET WORK

RESNET is `model.safetensors` of timm/resnet18.a1_in1k. The five models of the cross-validation appear in
WORK/head-0 to head-4, and the one that ships in WORK/head. Running it again resumes, and `--folds` lets
several processes share the work.
"""

import argparse
from pathlib import Path

import sonofetal
from recipes.brain import label_maps
from sonofetal import Model
from sonofetal.cli.console import progress_bars
from sonofetal.datasets import public_sets
from sonofetal.datasets.labelled import find_dataset
from sonofetal.head.tracing import PLANE_TRACER
from sonofetal.models.description import DESCRIPTION_FILE
from sonofetal.training.core import loop
from sonofetal.training.core.model_folder import start_network, write_model
from sonofetal.training.head.pictures import real_pictures, simulated_pictures
from sonofetal.training.head.train import Steps, train_head, train_plane_tracer

FOLDS = 5


def public_images(hc18: Path, fetal_planes: Path, profiles: Path) -> list[public_sets.PublicImage]:
    return public_sets.hc18(hc18) + public_sets.fetal_planes(fetal_planes) + public_sets.profiles(profiles)


def combine(models: list[Model], planes: Model, real_images: int, output: Path) -> Model:
    """The first model's locator and judge, with the tracers of all and the one for planes."""
    sources = {name: (models[0], name) for name in ("locator", "judge")}
    sources |= {f"tracer-{fold}": (model, "tracer") for fold, model in enumerate(models)}
    sources[PLANE_TRACER] = (planes, PLANE_TRACER)
    networks = {}
    for name, (model, own_name) in sources.items():
        entry = model.description.networks[own_name]
        networks[name] = (
            start_network(own_name, entry.design, model, 0),
            loop.State(entry.steps, 0, entry.loss),
        )
    real, simulated = models[0].description.training_data
    return write_model(output, "head", networks, [real.model_copy(update={"scans": real_images}), simulated])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", type=Path, nargs=6)
    parser.add_argument("--folds", type=int, nargs="+", default=range(FOLDS))
    given = parser.parse_args()
    *sets, labels, resnet, work = given.paths
    images = public_images(*sets)
    folders = [work / f"head-{fold}" for fold in range(FOLDS)]
    with progress_bars() as progress:
        scans = sonofetal.simulate_brain(
            work / "planes-scans",
            600,
            seed=21,
            anatomy=label_maps(labels, held_out=False),
            voxels=128,
            drawn_share=0.12,
            headless_share=0.08,
            progress=progress,
        )
        simulated = simulated_pictures(find_dataset(scans), 0)
        for fold in given.folds:
            if not (folders[fold] / DESCRIPTION_FILE).exists():
                real = real_pictures([image for image in images if image.fold(FOLDS) != fold])
                train_head(
                    real, simulated, resnet, folders[fold], steps=Steps(), seed=fold, progress=progress
                )
        if all((folder / DESCRIPTION_FILE).exists() for folder in folders):
            models, planes = [Model(folder) for folder in folders], work / "planes"
            if not (planes / DESCRIPTION_FILE).exists():
                real = real_pictures([image for image in images if image.hc_mm])
                train_plane_tracer(real, simulated, models[0], planes, steps=Steps(), progress=progress)
            combine(models, Model(planes), len(images), work / "head")
