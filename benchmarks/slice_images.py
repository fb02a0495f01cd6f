"""The slice method's network on real 2D images that its training never saw.

python -m benchmarks.slice_images HC18 FETAL_PLANES [--model MODEL]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.head_accuracy import dice
from sonofetal import Volume, growth
from sonofetal.brain.predict import open_brain_model
from sonofetal.brain.slices import stacks
from sonofetal.brain.slices.tasks import Facing, Stack
from sonofetal.datasets.public_sets import PublicImage, for_slices
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.masks import main_regions
from sonofetal.head import views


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
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    slices(*for_slices(*given.folders, held_out=True), given.model)
