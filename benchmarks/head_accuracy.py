"""The head model's cross-validation on real images: each is given to the model that never saw its woman.

python -m benchmarks.head_accuracy HC18 FETAL_PLANES PROFILES WORK [--plot PICTURE] [--only TABLE]

WORK is that of `recipes.head`.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import sonofetal
from benchmarks.spoiled_images import SPOILERS
from recipes.head import FOLDS, public_images
from sonofetal import HeadMeasurement, Model, ScanError, Volume, growth
from sonofetal.cli.console import show_table
from sonofetal.datasets.public_sets import NO_HEAD, OTHER_VIEW, PublicImage
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import resample
from sonofetal.head import views
from sonofetal.io.image import flat_grid
from sonofetal.metrics.agreement import limits_of_agreement
from sonofetal.metrics.overlap import overlap

TRIMESTERS = {
    "all": (0, np.inf),
    "first": (0, growth.hc_mm(14)),
    "second": (growth.hc_mm(14), growth.hc_mm(28)),
    "third": (growth.hc_mm(28), np.inf),
}
"""HC18 gives no ages, so its images are grouped by the median HC at 14 and 28 weeks."""
RESOLUTIONS = {
    "as given": lambda image: image,
    "doubled": lambda image: resample(image, image.grid.resized((*2 * np.array(image.grid.shape[:2]), 1))),
}
STATUSES = ("ok", "review", "refused")
SPOILED_IMAGES = 120
WRONG_SHARE = 0.06


def measured(image: Volume, model: Model) -> HeadMeasurement | None:
    try:
        return sonofetal.measure_head(image, model=model)
    except ScanError:
        return None


def status(head: HeadMeasurement | None) -> str:
    """Most of the images have no pixel size, so a doubt about their size does not count."""
    if head is None:
        return "refused"
    return "review" if set(head.flags) - {"implausible_hc"} else "ok"


def counts(heads: list[HeadMeasurement | None]) -> list[int]:
    found = Counter(map(status, heads))
    return [len(heads), *(found[name] for name in STATUSES)]


def dice(found: Ellipse | None, one: PublicImage) -> float:
    grid = one.load().grid
    return (
        overlap(*(views.filled(skull, grid) > 0.5 for skull in (found, one.skull())))["dice"] if found else 0
    )


def accuracy(images: list[PublicImage], models: list[Model], plot: Path | None) -> None:
    drawn = [one for one in images if one.hc_mm]
    rows = [("real, HC18", "", "images", *STATUSES, "MAE, mm", "bias", "limits", "Dice")]
    for resolution, change in RESOLUTIONS.items():
        found = {one: measured(change(one.load()), models[one.fold(FOLDS)]) for one in drawn}
        groups = {
            name: [one for one in drawn if low <= one.hc_mm < high]
            for name, (low, high) in TRIMESTERS.items()
        }
        groups["folds 2-4"] = [one for one in drawn if one.fold(FOLDS) >= 2]
        for name, members in groups.items():
            pairs = np.array([(found[one].hc_mm, one.hc_mm) for one in members if found[one]]).T
            limits = limits_of_agreement(*pairs)
            mean_dice = ""
            if resolution == "as given":
                mean_dice = f"{np.mean([dice(found[one].skull, one) for one in members if found[one]]):.3f}"
            rows.append(
                (
                    *(resolution, name, *counts([found[one] for one in members])),
                    f"{np.abs(np.subtract(*pairs)).mean():.2f}",
                    f"{limits['bias']:+.2f}",
                    f"{limits['lower']:+.1f} to {limits['upper']:+.1f}",
                    mean_dice,
                )
            )
            if plot and len(rows) == 2:
                bland_altman(pairs, limits, plot)
    show_table(rows)


def what_it_shows(images: list[PublicImage], models: list[Model]) -> None:
    groups: dict[str, list[HeadMeasurement | None]] = {}
    for one in images:
        if not one.hc_mm:
            kind = {NO_HEAD: "no head", OTHER_VIEW: "other views"}.get(one.plane, "axial heads")
            head = measured(one.load(), models[one.fold(FOLDS)])
            groups.setdefault(f"{one.path.parent.name}: {kind}", []).append(head)
    show_table([("real", "images", *STATUSES), *((name, *counts(heads)) for name, heads in groups.items())])


def spoiled(images: list[PublicImage], models: list[Model], seed: int) -> None:
    drawn = [one for one in images if one.hc_mm]
    rows = [("real, HC18, spoiled", "images", *STATUSES, "ok yet over 6% off")]
    for number, spoil in enumerate(SPOILERS):
        rng = np.random.default_rng([seed, number])
        heads, wrong = [], 0
        for index in rng.permutation(len(drawn))[:SPOILED_IMAGES]:
            one = drawn[index]
            outline_px = one.skull().points_mm(np.arange(120) * np.pi / 60) / one.pixel_mm
            grey = spoil(one.load().array[..., 0].T.astype(np.uint8), outline_px, rng).T[..., None]
            head = measured(Volume(grey, flat_grid(grey.shape, [one.pixel_mm] * 2)), models[one.fold(FOLDS)])
            heads.append(head)
            wrong += status(head) == "ok" and abs(head.hc_mm / one.hc_mm - 1) > WRONG_SHARE
        rows.append((spoil.__name__.replace("_", " "), *counts(heads), wrong))
    show_table(rows)


def bland_altman(pairs: np.ndarray, limits: dict[str, float], path: Path) -> None:
    figure = Figure((6, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(pairs.mean(axis=0), np.subtract(*pairs), ".", markersize=3, color="#33546e")
    for name, value in limits.items():
        axes.axhline(value, color="#c2571a", linestyle="-" if name == "bias" else "--", linewidth=1)
    axes.set(
        xlabel="Mean of both, mm",
        ylabel="Ours less the sonographer's, mm",
        title="HC on HC18, cross-validated (real)",
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs=4)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--only", choices=("accuracy", "views", "spoiled"))
    given = parser.parse_args()
    *sets, work = given.folders
    public = public_images(*sets)
    fold_models = [Model(work / f"head-{fold}") for fold in range(FOLDS)]
    if given.only in (None, "accuracy"):
        accuracy(public, fold_models, given.plot)
    if given.only in (None, "views"):
        what_it_shows(public, fold_models)
    if given.only in (None, "spoiled"):
        spoiled(public, fold_models, seed=1)
