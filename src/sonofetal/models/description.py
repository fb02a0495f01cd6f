"""The `model.json` of a model folder."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

FORMAT_VERSION = 1
DESCRIPTION_FILE = "model.json"


class Design(BaseModel):
    """A network's input and architecture."""

    model_config = ConfigDict(frozen=True)

    shape: tuple[int, int, int]
    voxel: PositiveFloat
    """The input's voxel, in units of the size of the pose that it is cut at."""
    widths: tuple[int, ...]
    """Channels at each level; the first works at half the input's resolution."""
    segments: bool
    judges: bool


class Network(BaseModel):
    """One trained network, stored as `<name>.onnx`."""

    design: Design
    sha256: str
    steps: int
    loss: float
    """The running mean of the training loss at the last step."""


class TrainingData(BaseModel):
    kind: Literal["simulated", "real", "mixed"]
    scans: int
    seed: int


class Description(BaseModel):
    format_version: int = FORMAT_VERSION
    task: str
    sonofetal_version: str
    networks: dict[str, Network]
    training_data: list[TrainingData]
    """One entry for the first training, and one for each fine-tuning since."""
    scores: dict[str, float] = Field(default_factory=dict)
    """Each name starts with `real` or `simulated`."""
