"""The kinds of result: what each is made of, and so what a user can correct in it."""

from dataclasses import dataclass
from typing import Literal

from sonofetal.head.lengths import LENGTHS

Part = Literal["mask", "pose", "calipers", "structures", "lengths", "planes", "strokes"]
MESH = "mesh.ply"
STRUCTURE_FILES = ("labels.nii.gz", "labels.seg.nrrd")
DRAWN_FILES: dict[Part, str] = {"mask": "mask.seg.nrrd", "structures": STRUCTURE_FILES[1]}
"""What we call a correction that we save for the user."""
ALIGNED = "aligned.nii.gz"
TRANSFORM = "scan_to_brain.tfm"
STACK_FILE = "slices.npz"


@dataclass(frozen=True)
class Kind:
    name: str
    parts: tuple[Part, ...] = ()
    mask_stem: str = "mask"
    structure: str | None = None
    """The name of its one segment; None if it keeps all of a label's."""
    caliper_unit: Literal["px", "mm"] = "mm"
    """Column and row of a 2D image, or RAS millimetres of a 3D scan."""

    def parts_within(self, part: Part) -> tuple[Part, ...]:
        """Those whose corrections a drawing of `part` takes over. A placenta is one of its structures."""
        return ("mask", "structures") if self.structure == "placenta" else (part,)

    @property
    def mask_files(self) -> tuple[str, ...]:
        if "mask" not in self.parts:
            return ()
        return f"{self.mask_stem}.nii.gz", f"{self.mask_stem}.seg.nrrd"

    @property
    def editable_files(self) -> tuple[str, ...]:
        """The outputs, besides `result.json`, whose edits are corrections."""
        pose = (TRANSFORM,) if "pose" in self.parts else ()
        return *self.mask_files, *pose, *(STRUCTURE_FILES if "structures" in self.parts else ())

    @property
    def caliper_fields(self) -> tuple[str, ...]:
        if "calipers" not in self.parts:
            return ()
        return f"bpd_ends_{self.caliper_unit}", f"ofd_ends_{self.caliper_unit}"

    @property
    def ends_fields(self) -> dict[str, str]:
        """By each length inside the brain, the field that has its two ends."""
        return {name: f"{name}_ends_{self.caliper_unit}" for name in LENGTHS if "lengths" in self.parts}

    @property
    def length_fields(self) -> tuple[str, ...]:
        """With a 2D image's plane, which decides what is measured."""
        return *self.ends_fields.values(), *(("plane",) if self.caliper_unit == "px" else ())

    @property
    def editable_fields(self) -> tuple[str, ...]:
        """The fields of `result.json` whose edits are corrections."""
        return (
            *(("scan_to_brain",) if "pose" in self.parts else ()),
            *self.caliper_fields,
            *self.length_fields,
        )


BRAIN = Kind(
    "brain",
    ("mask", "pose", "calipers", "structures", "lengths", "planes", "strokes"),
    mask_stem="brain_mask",
    structure="brain",
)
HEAD = Kind("head", ("calipers", "lengths"), caliper_unit="px")
PLACENTA = Kind("placenta", ("mask", "structures", "strokes"), structure="placenta")
LABELS = Kind("labels", ("mask", "strokes"))
CONVERTED = Kind("convert")
KINDS = {kind.name: kind for kind in (BRAIN, HEAD, PLACENTA, LABELS, CONVERTED)}
