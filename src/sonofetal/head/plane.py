"""Name the plane of a 2D image, and take the lengths that belong to it."""

from dataclasses import replace

import numpy as np

from sonofetal.flags import Flag
from sonofetal.geometry import filters
from sonofetal.head import views
from sonofetal.head.calipers import Reading, open_caliper_model, read_section
from sonofetal.head.lengths import HC_PLANES, LENGTHS_OF, Lengths
from sonofetal.head.measure import HeadMeasurement
from sonofetal.models.runtime import Runner


def with_plane(
    head: HeadMeasurement, plane: str | None = None, model: Runner | None = None
) -> HeadMeasurement:
    """`plane` is the user's word for it, in place of the network's."""
    reading = read_image(head, model or open_caliper_model())
    flags = []
    if plane is None:
        plane = max(reading.planes, key=reading.planes.__getitem__)
        if plane == "other":
            flags.append(Flag.review("other_plane", "this seems to be no standard plane; check the picture"))
    if plane not in HC_PLANES:
        flags.append(Flag("not_an_hc_plane"))
    ends_mm = {name: next((one.ends_mm for one in reading.sound(name)), None) for name in LENGTHS_OF[plane]}
    if plane == "transthalamic":  # Its image was taken for the skull, so a missing cavum is not worth a flag.
        ends_mm = {name: ends for name, ends in ends_mm.items() if ends is not None}
    return replace(
        head, plane=plane, lengths=Lengths.of_placed(ends_mm), raised_flags=(*head.raised_flags, *flags)
    )


def read_image(head: HeadMeasurement, model: Runner) -> Reading:
    """The probe is taken to be at the top of the image, so the first atrium is the lower one."""
    across = head.skull.axes[0]
    with filters.one_thread():
        prepared = views.bright_boned(views.prepare_image(head.image), head.skull)
        return read_section(model, prepared, head.skull, across * np.copysign(1, across[1]))
