"""The kinds of result: what each is made of, and so what a user can correct in it."""

from dataclasses import dataclass
from typing import Literal

Part = Literal["mask", "pose", "calipers"]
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

    @property
    def mask_files(self) -> tuple[str, ...]:
        if "mask" not in self.parts:
            return ()
        return f"{self.mask_stem}.nii.gz", f"{self.mask_stem}.seg.nrrd"

    @property
    def editable_files(self) -> tuple[str, ...]:
        """The outputs, besides `result.json`, whose edits are corrections."""
        return (*self.mask_files, TRANSFORM) if "pose" in self.parts else self.mask_files

    @property
    def caliper_fields(self) -> tuple[str, ...]:
        if "calipers" not in self.parts:
            return ()
        return f"bpd_ends_{self.caliper_unit}", f"ofd_ends_{self.caliper_unit}"

    @property
    def editable_fields(self) -> tuple[str, ...]:
        """The fields of `result.json` whose edits are corrections."""
        return ("scan_to_brain", *self.caliper_fields) if "pose" in self.parts else self.caliper_fields


BRAIN = Kind("brain", ("mask", "pose", "calipers"), mask_stem="brain_mask", structure="brain")
HEAD = Kind("head", ("calipers",), caliper_unit="px")
PLACENTA = Kind("placenta", ("mask",), structure="placenta")
LABELS = Kind("labels", ("mask",))
CONVERTED = Kind("convert")
KINDS = {kind.name: kind for kind in (BRAIN, HEAD, PLACENTA, LABELS, CONVERTED)}
