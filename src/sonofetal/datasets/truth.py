"""What is known of a labelled scan besides its label: its pose file."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from sonofetal.errors import ScanError
from sonofetal.geometry import transforms

POSE_RULE = "It needs `scan_to_brain`: a rigid 4x4 matrix, as nested lists, without mirroring or scale."


class Truth(BaseModel):
    """True measurements, such as `hc_mm`, are further fields. A brain's `result.json` is such a file too."""

    model_config = ConfigDict(extra="allow")

    scan_to_brain: list[tuple[float, float, float, float]] | None = None
    pose_is_predicted: bool = False
    """The pose is a model's own, so no pose is to be scored against it."""
    simulated: bool = False
    age_weeks: float | None = None
    anatomy: str | None = None
    site: str | None = None
    eyes_mm: list[tuple[float, float, float]] | None = None
    """The centres of the eyes that the scan shows, in its own frame. None says that nobody looked."""
    skull_wall_mm: float | None = None
    planes: dict[str, tuple[float, float, float, float]] | None = None
    """Each standard plane's equation in the scan's frame."""
    calipers_mm: dict[str, list[tuple[float, float, float]]] = {}
    """The two ends of each length inside the brain, in the scan's frame."""

    @model_validator(mode="before")
    @classmethod
    def _without_estimates(cls, fields: Any) -> Any:
        """Whoever uses a result as a pose file vouches for its pose, and not for what we measured from it."""
        if not isinstance(fields, dict) or "fingerprint" not in fields:
            return fields
        kept = ["scan_to_brain", "simulated", "eyes_mm"]
        if fields.get("age_source") == "given":
            kept.append("age_weeks")
        is_predicted = "pose" not in fields.get("corrected", ())
        return {name: fields[name] for name in kept if name in fields} | {"pose_is_predicted": is_predicted}

    def size(self, measure: str) -> float | None:
        value = (self.model_extra or {}).get(measure)
        return float(value) if isinstance(value, int | float) else None

    @property
    def headless(self) -> bool:
        """A `scan_to_brain` that is given as null says that the scan has no head."""
        return "scan_to_brain" in self.model_fields_set and self.scan_to_brain is None

    @property
    def eyes(self) -> np.ndarray | None:
        """`eyes_mm` as an array of shape (n, 3)."""
        return None if self.eyes_mm is None and not self.headless else np.reshape(self.eyes_mm or [], (-1, 3))

    @property
    def group(self) -> str | None:
        """The placenta's site, or the folder of the label map that a simulated head came from."""
        return self.site or (self.anatomy and self.anatomy.partition("/")[0])


def read_truth(path: Path) -> Truth:
    try:
        truth = Truth.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ScanError(f"{path.name}: cannot be read ({error.strerror}). Check the path.") from None
    except (ValidationError, UnicodeDecodeError):
        raise ScanError(f"{path.name}: not a pose file in UTF-8 JSON. {POSE_RULE}") from None
    if truth.scan_to_brain is not None and not transforms.is_rigid(np.array(truth.scan_to_brain)):
        raise ScanError(f"{path.name}: not a rotation and shift. {POSE_RULE}")
    return truth
