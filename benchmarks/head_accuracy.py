"""The 2D models on real images that training never saw.

python -m benchmarks.head_accuracy head HC18 FETAL_PLANES [--model MODEL] [--plot PICTURE]
python -m benchmarks.head_accuracy slices HC18 FETAL_PLANES [--model MODEL]
"""

import argparse
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import sonofetal
from sonofetal import ScanError, Volume, growth
from sonofetal.brain.predict import open_brain_model
from sonofetal.brain.slices import stacks
from sonofetal.brain.slices.tasks import Facing, Stack
from sonofetal.cli.console import show_table
from sonofetal.datasets.public_sets import PublicImage, fetal_planes, hc18
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.masks import main_regions
from sonofetal.geometry.resample import coarsen, resample
from sonofetal.head import views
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
    "halved": lambda image: coarsen(image, 2 * image.grid.spacing_mm[0]),
    "0.6 mm": lambda image: coarsen(image, 0.6),
}


def measured(image: Volume, model: Path | None) -> sonofetal.HeadMeasurement | None:
    try:
        return sonofetal.measure_head(image, model=model)
    except ScanError:
        return None


def dice(found: Ellipse | None, one: PublicImage) -> float:
    grid = one.load().grid
    return (
        overlap(*(views.filled(skull, grid) > 0.5 for skull in (found, one.skull())))["dice"] if found else 0
    )


def head(images: list[PublicImage], others: list[PublicImage], model: Path | None, plot: Path | None) -> None:
    rows = [("real, HC18", "trimester", "images", "review", "refused", "MAE, mm", "bias", "limits", "Dice")]
    for resolution, change in RESOLUTIONS.items():
        found = [(one, measured(change(one.load()), model)) for one in images]
        for name, (low, high) in list(TRIMESTERS.items())[: None if resolution == "as given" else 1]:
            members = [(one, ours) for one, ours in found if low <= one.hc_mm < high]
            pairs = np.array([(ours.hc_mm, one.hc_mm) for one, ours in members if ours]).T
            limits = limits_of_agreement(*pairs)
            rows.append(
                (
                    *(resolution, name, len(members)),
                    sum(ours.status == "review" for _, ours in members if ours),
                    len(members) - len(pairs.T),
                    f"{np.abs(np.subtract(*pairs)).mean():.2f}",
                    f"{limits['bias']:+.2f}",
                    f"{limits['lower']:+.1f} to {limits['upper']:+.1f}",
                    f"{np.mean([dice(ours.skull, one) for one, ours in members if ours]):.3f}"
                    if resolution == "as given"
                    else "",
                )
            )
            if plot and len(rows) == 2:
                bland_altman(pairs, limits, plot)
    show_table(rows)
    for name, is_head in (("brain", True), ("abdomen, thorax and femur", False)):
        found = [measured(one.load(), model) for one in others if one.is_head == is_head]
        # These images have no pixel size, so a doubt about their size does not count.
        statuses = Counter(
            "refused" if not one else "review" if set(one.flags) - {"implausible_hc"} else "ok"
            for one in found
        )
        print(f"real, FETAL_PLANES_DB, {name}: {dict(statuses)}")


def bland_altman(pairs: np.ndarray, limits: dict[str, float], path: Path) -> None:
    figure = Figure((6, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(pairs.mean(axis=0), np.subtract(*pairs), ".", color="#33546e")
    for name, value in limits.items():
        axes.axhline(value, color="#c2571a", linestyle="-" if name == "bias" else "--", linewidth=1)
    axes.set(
        xlabel="Mean of both, mm",
        ylabel="Ours less the sonographer's, mm",
        title="HC on held-out HC18 images (real)",
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def slices(images: list[PublicImage], others: list[PublicImage], model: Path | None) -> None:
    network = open_brain_model(model, "slices")
    shape = network.designs[stacks.NETWORK].shape

    def look(one: PublicImage, mirror: int) -> tuple[Ellipse | None, bool]:
        """The outer skull, and whether it faces forward.

        The network expects a head to fill a third of its view or more, so it starts from whichever shows the
        most skull: the whole image, or one of nine windows of half its size. Two closer views follow.
        """
        image = views.prepare_image(one.load())

        def ask(centre: np.ndarray, length: float) -> Stack:
            return stacks.ask(
                network, views.cut(image, shape, centre, np.diag([mirror, 1]) * length / shape[0])
            )

        middle, extent = image.grid.centre_mm[:2], image.grid.extent_mm[:2]
        length = max(extent * (1, 4 / 3))
        windows = [(middle + extent * shift, length / 2) for shift in product((-0.2, 0, 0.2), repeat=2)]
        starts = (ask(*window) for window in ((middle, length), *windows))
        stack = max(starts, key=lambda start: (start.answers["skull"] ** 4).sum() * start.grid.voxel_ml)
        for closer in (True, True, False):
            if (blob := main_regions(Volume(stack.answers["skull"], stack.grid))) is None:
                return None, False
            inner = Ellipse.of_region(blob)
            stack = ask(inner.centre_mm, 2.9 * inner.radii_mm[1]) if closer else stack
        facing = stack.answers["facing"][0]
        return inner.grown(inner.radii_mm.mean() * growth.WALL_SHARE / (1 - growth.WALL_SHARE)), facing[
            Facing.FORWARD
        ] > facing[Facing.BACKWARD]

    found = [(one, *look(one, 1)) for one in images]
    print(
        f"real, HC18: skull Dice {np.mean([dice(skull, one) for one, skull, _ in found]):.4f} "
        f"on {len(found)} images"
    )
    agree = [bool(skull) and forward != look(one, -1)[1] for one, skull, forward in found if one.hc_mm > 140]
    print(
        f"real, HC18: front or back follows a mirror flip in {sum(agree)} of {len(agree)} with HC over 140 mm"
    )
    for name, is_head in (("brain", True), ("abdomen, thorax and femur", False)):
        skulls = [look(one, 1)[0] is not None for one in others if one.is_head == is_head]
        print(f"real, FETAL_PLANES_DB, {name}: a skull in {sum(skulls)} of {len(skulls)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("which", choices=("head", "slices"))
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    sets = hc18(given.folders[0], held_out=True), fetal_planes(given.folders[1], held_out=True)
    if given.which == "head":
        head(*sets, given.model, given.plot)
    else:
        slices(*sets, given.model)
